// Package redisurl connects to the Redis that a URL describes, and reads the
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
package redisurl

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

const escapeHint = "write / ? # @ % in a password as %2F %3F %23 %40 %25"

// Parse returns the options that a URL stands for. It reads the TLS files that
// the URL names, and does not use the network.
func Parse(rawURL string) (*redis.UniversalOptions, error) {
	opts, err := parse(strings.TrimSpace(rawURL))
	if err != nil {
		return nil, fmt.Errorf("bad Redis URL: %w", err)
	}
	return opts, nil
}

func parse(rawURL string) (*redis.UniversalOptions, error) {
	u, hosts, err := split(rawURL)
	if err != nil {
		return nil, err
	}
	query, err := parameters(u.RawQuery)
	if err != nil {
		return nil, err
	}
	opts := &redis.UniversalOptions{
		Username:         u.User.Username(),
		MasterName:       query.Get("master"),
		SentinelUsername: query.Get("sentinel_username"),
		SentinelPassword: query.Get("sentinel_password"),
	}
	opts.Password, _ = u.User.Password()
	if opts.IsClusterMode, err = strconv.ParseBool(cmp.Or(query.Get("cluster"), "false")); err != nil {
		return nil, errors.New("cluster must be true or false")
	}
	if opts.DB, err = strconv.Atoi(cmp.Or(strings.Trim(u.Path, "/"), "0")); err != nil || opts.DB < 0 {
		return nil, errors.New("the path must be a database number, such as /0")
	}
	if opts.Addrs, err = addresses(hosts, opts.MasterName != ""); err != nil {
		return nil, err
	}
	if opts.TLSConfig, err = tlsConfig(u.Scheme, query); err != nil {
		return nil, err
	}
	return opts, checkTopology(opts)
}

// split takes the list of hosts out first, because net/url accepts only one.
func split(rawURL string) (u *url.URL, hosts string, err error) {
	scheme, rest, _ := strings.Cut(rawURL, "://")
	if scheme = strings.ToLower(scheme); scheme != "redis" && scheme != "rediss" {
		return nil, "", errors.New("it must begin with redis:// or rediss://")
	}
	end := strings.IndexAny(rest+"/", "/?#")
	start := strings.LastIndex(rest[:end], "@") + 1
	u, err = url.Parse(scheme + "://" + rest[:start] + "host" + rest[end:])
	if err != nil || strings.ContainsAny(rest[end:], "@#") {
		return nil, "", errors.New("it is malformed; " + escapeHint)
	}
	return u, rest[start:end], nil
}

func parameters(rawQuery string) (url.Values, error) {
	known := []string{"master", "cluster", "sentinel_username", "sentinel_password", "tls_ca", "tls_cert", "tls_key", "tls_server_name"}
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return nil, errors.New("its parameters are malformed; " + escapeHint)
	}
	for name, values := range query {
		switch {
		case len(values) > 1 || values[0] == "":
			return nil, errors.New("each parameter must be given once, as name=value")
		case !slices.Contains(known, name):
			return nil, fmt.Errorf("unknown parameter %q; the known ones are %s", name, strings.Join(known, ", "))
		}
	}
	return query, nil
}

func addresses(hosts string, sentinel bool) ([]string, error) {
	defaultPort := "6379"
	if sentinel {
		defaultPort = "26379"
	}
	var addrs []string
	for host := range strings.SplitSeq(hosts, ",") {
		u, err := url.Parse("//" + strings.TrimSpace(host))
		if err != nil || u.Hostname() == "" {
			return nil, errors.New("each server must be given as host or host:port")
		}
		port := cmp.Or(u.Port(), defaultPort)
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
			return nil, errors.New("a port must be between 1 and 65535")
		}
		addrs = append(addrs, net.JoinHostPort(u.Hostname(), port))
	}
	return addrs, nil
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
