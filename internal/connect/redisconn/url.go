// Package redisconn connects to the Redis that a URL describes, and reads the
// settings that decide whether it can be trusted with locks and ledgers.
//
//	redis://[[user]:password@]host[:port][/database]
//	redis://sentinel1,sentinel2,sentinel3[/database]?master=NAME
//	redis://node1,node2?cluster=true
//
// The scheme rediss adds TLS. Further parameters are sentinel_username,
// sentinel_password, tls_ca, tls_cert, tls_key and tls_server_name.
//
// No error of this package quotes a password, or any part of a URL into which
// a badly escaped one could have spilled.
package redisconn

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/ticketlock/ticketlock/internal/connect"
)

// Parse returns the options that a URL stands for. It reads the TLS files that
// the URL names, and does not use the network.
func Parse(rawURL string) (*redis.UniversalOptions, error) {
	opts, err := parse(rawURL)
	if err != nil {
		return nil, fmt.Errorf("bad Redis URL: %w", err)
	}
	return opts, nil
}

func parse(rawURL string) (*redis.UniversalOptions, error) {
	u, err := connect.Parse(rawURL, "redis", "rediss", "master", "cluster", "sentinel_username", "sentinel_password")
	if err != nil {
		return nil, err
	}
	opts := &redis.UniversalOptions{
		Username:         u.User,
		Password:         u.Password,
		TLSConfig:        u.TLS,
		MasterName:       u.Query.Get("master"),
		SentinelUsername: u.Query.Get("sentinel_username"),
		SentinelPassword: u.Query.Get("sentinel_password"),
	}
	if opts.IsClusterMode, err = strconv.ParseBool(cmp.Or(u.Query.Get("cluster"), "false")); err != nil {
		return nil, errors.New("cluster must be true or false")
	}
	if opts.DB, err = strconv.Atoi(cmp.Or(strings.Trim(u.Path, "/"), "0")); err != nil || opts.DB < 0 {
		return nil, errors.New("the path must be a database number, such as /0")
	}
	defaultPort := "6379"
	if opts.MasterName != "" {
		defaultPort = "26379"
	}
	if opts.Addrs, err = connect.Addresses(u.Hosts, defaultPort); err != nil {
		return nil, err
	}
	return opts, checkTopology(opts)
}

func checkTopology(opts *redis.UniversalOptions) error {
	sentinel := opts.MasterName != ""
	switch {
	case sentinel && opts.IsClusterMode:
		return errors.New("master is for Sentinel and cluster for Redis Cluster; give only one")
	case !sentinel && !opts.IsClusterMode && len(opts.Addrs) > 1:
		return errors.New("several servers need master=NAME for Sentinel, or cluster=true")
	case !sentinel && opts.SentinelUsername+opts.SentinelPassword != "":
		return errors.New("sentinel_username and sentinel_password need master=NAME")
	case opts.IsClusterMode && opts.DB != 0:
		return errors.New("a cluster has only database 0")
	}
	return nil
}
