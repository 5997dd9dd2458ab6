// Package zookeeper is the ZooKeeper backend of package lock.
//
// The name "a/b" is the node /a/b under the root, and a claim is an ephemeral
// sequential child of it, named as Apache Curator names its own. So a mutex, a
// read/write lock or an election can be shared with Java programs, and a mutex
// also with go-zookeeper's Lock and Kazoo.
//
// Each lease has a connection of its own. A *zk.Conn cannot be passed in, because
// it would replace an expired session without telling anyone: set [Config.Dial] instead.
package zookeeper

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/ticketlock/ticketlock/internal/connect"
	"github.com/ticketlock/ticketlock/lock/driver"
)

// Config says how to reach an ensemble. Only Servers is required.
type Config struct {
	// Servers are host or host:port. Host names are looked up for each connection.
	Servers []string
	// Root is the path that all names lie under, such as "/locks". It is created if need be.
	Root string
	// User and Password turn on digest authentication. Nodes are then created
	// with an ACL that admits only this user.
	User, Password string
	// TLS, if set, secures every connection.
	TLS *tls.Config
	// Dial, if set, replaces the TCP dialer.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Backend is an ensemble, for lock.New.
type Backend struct {
	config Config
	acl    []zk.ACL
	// sequenceLimit is where a parent is drained, well before its counter overflows.
	sequenceLimit int64
}

// New checks the configuration. It does not connect.
func New(config Config) (*Backend, error) {
	b := &Backend{config: config, acl: zk.WorldACL(zk.PermAll), sequenceLimit: 1<<31 - 1<<24}
	var err error
	if b.config.Servers, err = connect.Addresses(config.Servers, strconv.Itoa(zk.DefaultPort)); err != nil {
		return nil, fmt.Errorf("zookeeper: %w", err)
	}
	if b.config.Root = strings.TrimSuffix(config.Root, "/"); !legalRoot(b.config.Root) {
		return nil, errors.New("zookeeper: the root must be a legal path of at most 512 bytes, such as /locks")
	}
	switch {
	case (config.User == "") != (config.Password == ""), strings.Contains(config.User, ":"):
		return nil, errors.New("zookeeper: digest authentication needs a user without a colon, and a password")
	case config.User != "":
		b.acl = zk.DigestACL(zk.PermAll, config.User, config.Password)
	}
	if config.Dial == nil {
		b.config.Dial = new(net.Dialer).DialContext
	}
	return b, nil
}

func legalRoot(root string) bool {
	parts := strings.Split(root, "/")
	return parts[0] == "" && len(root) <= driver.MaxName && !strings.ContainsFunc(root, illegal) &&
		!slices.ContainsFunc(parts[1:], func(part string) bool { return part == "" || part == "." || part == ".." })
}

// FromURL is [New] for a URL. Its errors never show the password.
//
//	zk://[user:password@]host[:port][,host[:port]...][/root]
//
// The scheme zks adds TLS, with the parameters tls_ca, tls_cert, tls_key and tls_server_name.
func FromURL(rawURL string) (*Backend, error) {
	u, err := connect.Parse(rawURL, "zk", "zks")
	if err != nil {
		return nil, fmt.Errorf("zookeeper: %w", err)
	}
	return New(Config{Servers: u.Hosts, Root: u.Path, User: u.User, Password: u.Password, TLS: u.TLS})
}

// Open implements [driver.Backend]. The server keeps ttl within 2 to 20 of its ticks.
func (b *Backend) Open(ctx context.Context, ttl time.Duration, owner driver.Owner) (driver.Lease, error) {
	l := newLease(b)
	if err := l.open(ctx, ttl, owner); err != nil {
		return nil, fmt.Errorf("zookeeper: %w", err)
	}
	return l, nil
}

// Close implements [driver.Backend]. Only leases hold resources.
func (b *Backend) Close() error { return nil }
