// Package redis is the lock backend for Redis 7 or later: a single server,
// Sentinel or Cluster.
//
// All locks of a namespace live in four keys of one hash slot, so that a lease
// and its claims change together and a group of changes is one script call.
//
// A Redis that restarts without having synced every write, or that takes over
// from another, may have forgotten who holds what. The backend notices, ends all
// leases, and grants nothing until the forgotten holders have had to stop: see
// [WithMaxTTL].
//
// The server's clock ends no lease. Other clients do, once they have seen it go
// unrenewed for its whole length.
package redis

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/ticketlock/ticketlock/internal/connect"
	"github.com/ticketlock/ticketlock/internal/connect/redisconn"
)

// DefaultMaxTTL is the default of [WithMaxTTL].
const DefaultMaxTTL = 10 * time.Second

// Backend keeps locks in Redis. Pass it to lock.New.
type Backend struct {
	model     goredis.UniversalClient // says where and how to connect
	ownsModel bool
	namespace string
	maxTTL    time.Duration
}

// Option adjusts a backend.
type Option func(*Backend)

// WithNamespace keeps the locks apart from those of other namespaces, and on a
// cluster in a slot of their own. It takes 1 to 64 letters, digits, dots, dashes
// and underscores. The default is "locks".
func WithNamespace(namespace string) Option { return func(b *Backend) { b.namespace = namespace } }

// WithMaxTTL sets the longest lease on a server that can forget, and so also the
// pause in grants after a restart or a failover. All clients of a namespace must
// agree on it. A server with appendfsync always and no replica grants any length.
func WithMaxTTL(ttl time.Duration) Option { return func(b *Backend) { b.maxTTL = ttl } }

// New returns a backend on the server of a *redis.Client, with or without
// Sentinel, or of a *redis.ClusterClient. It does no I/O.
//
// The backend makes a few connections of its own, with the client's addresses,
// credentials and dialer, so the client's pool, timeouts, retries and hooks do
// not touch the locks. It never closes the client, which must outlive it.
func New(client goredis.UniversalClient, options ...Option) (*Backend, error) {
	if err := checkModel(client); err != nil {
		return nil, err
	}
	b := &Backend{model: client, namespace: "locks", maxTTL: DefaultMaxTTL}
	for _, option := range options {
		option(b)
	}
	switch {
	case !legalNamespace.MatchString(b.namespace):
		return nil, errors.New("namespace must be 1 to 64 letters, digits, dots, dashes and underscores")
	case b.maxTTL < 100*time.Millisecond || b.maxTTL > time.Hour:
		return nil, fmt.Errorf("max_ttl is %v: it must be between 100ms and 1h", b.maxTTL)
	}
	return b, nil
}

var legalNamespace = regexp.MustCompile(`^[\w.-]{1,64}$`)

// FromURL returns a backend for a URL. It does not use the network, and its
// errors never show a password.
//
//	redis://[[user]:password@]host[:port][/database]
//	redis://sentinel1,sentinel2,sentinel3[/database]?master=NAME
//	redis://node1,node2?cluster=true
//
// The scheme rediss adds TLS. The parameters namespace and max_ttl stand for the
// options. The others are sentinel_username, sentinel_password, tls_ca,
// tls_cert, tls_key and tls_server_name.
func FromURL(rawURL string) (*Backend, error) {
	serverURL, options, err := splitOptions(strings.TrimSpace(rawURL))
	if err != nil {
		return nil, err
	}
	client, err := redisconn.Open(serverURL)
	if err != nil {
		return nil, connect.AlsoKnown(err, "namespace", "max_ttl")
	}
	b, err := New(client, options...)
	if err != nil {
		return nil, errors.Join(err, client.Close())
	}
	b.ownsModel = true
	return b, nil
}

func splitOptions(rawURL string) (serverURL string, options []Option, err error) {
	serverURL, query, err := connect.CutRedisLockParams(rawURL)
	if query.Has("namespace") {
		options = append(options, WithNamespace(strings.Join(query["namespace"], ",")))
	}
	if query.Has("max_ttl") {
		ttl, err := time.ParseDuration(strings.Join(query["max_ttl"], ","))
		if err != nil {
			return "", nil, errors.New("max_ttl must be a duration with a unit, such as 10s")
		}
		options = append(options, WithMaxTTL(ttl))
	}
	return serverURL, options, err
}

// Close implements [driver.Backend]. It leaves open a client that was given to [New].
func (b *Backend) Close() error {
	if !b.ownsModel {
		return nil
	}
	if err := b.model.Close(); !errors.Is(err, goredis.ErrClosed) {
		return err
	}
	return nil
}
