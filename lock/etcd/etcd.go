// Package etcd is the etcd backend of package lock.
//
// The claims on the name "job" are leased keys under "job/", in the order of their
// creation. So are those of etcd's package concurrency and of etcdctl, with which
// a mutex or an election can be shared.
//
// A *clientv3.Client cannot be passed in, because it would go on sending a share
// of its calls to a member that is cut off: set [Config.Dial] instead.
package etcd

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"sync"

	"github.com/ticketlock/ticketlock/internal/connect"
	"github.com/ticketlock/ticketlock/lock/driver"
)

// Config says how to reach a cluster. Only Members is required.
type Config struct {
	// Members are host or host:port.
	Members []string
	// Prefix is put before every key. It is empty or ends with a slash, as "/locks/" does.
	Prefix string
	// User and Password are those of an etcd user who may read and write under Prefix.
	User, Password string
	// TLS, if set, secures every connection.
	TLS *tls.Config
	// Dial, if set, replaces the TCP dialer.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Backend is a cluster, for lock.New. It talks to one member at a time.
type Backend struct {
	config   Config
	monitors sync.WaitGroup

	mu      sync.Mutex
	current *connection // nil until a call needs one
	next    int         // the member to connect to next
}

// New checks the configuration. It does not connect.
func New(config Config) (*Backend, error) {
	var err error
	if config.Members, err = connect.Addresses(config.Members, "2379"); err != nil {
		return nil, fmt.Errorf("etcd: %w", err)
	}
	switch prefix := config.Prefix; {
	case len(prefix) > driver.MaxName, prefix != "" && !strings.HasSuffix(prefix, "/"):
		return nil, fmt.Errorf("etcd: the root or prefix must have at most %d bytes, and a prefix must end with a slash", driver.MaxName)
	case (config.User == "") != (config.Password == ""):
		return nil, errors.New("etcd: authentication needs both a user and a password")
	}
	return &Backend{config: config, next: rand.IntN(len(config.Members))}, nil
}

// FromURL is [New] for a URL. Its errors never show the password.
//
//	etcd://[user:password@]host[:port][,host[:port]...][/root]
//
// The root /locks stands for the prefix "/locks/", and the root // for the prefix "/".
// The scheme etcds adds TLS, with the parameters tls_ca, tls_cert, tls_key and tls_server_name.
func FromURL(rawURL string) (*Backend, error) {
	u, err := connect.Parse(rawURL, "etcd", "etcds")
	if err != nil {
		return nil, fmt.Errorf("etcd: %w", err)
	}
	config := Config{Members: u.Hosts, User: u.User, Password: u.Password, TLS: u.TLS}
	if len(u.Path) > 1 {
		config.Prefix = strings.TrimRight(u.Path, "/") + "/"
	}
	return New(config)
}

// Close implements [driver.Backend].
func (b *Backend) Close() error {
	b.mu.Lock()
	c := b.current
	b.mu.Unlock()
	if c != nil {
		b.drop(c)
	}
	b.monitors.Wait()
	return nil
}
