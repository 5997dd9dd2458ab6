// Package zookeeper is the ZooKeeper backend of package lock.
//
// The name "a/b" is the node /a/b under the root, and a claim is an ephemeral
// sequential child of it, named as Apache Curator names its own. So a mutex, a
// read/write lock or an election can be shared with Java programs, and a mutex
// also with go-zookeeper's Lock and Kazoo.
//
// Each lease has a connection of its own, which [Config.Dial] can make.
package zookeeper

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/internal/connect"
	"github.com/ticketlock/ticketlock/internal/zkwire"
	"github.com/ticketlock/ticketlock/internal/zkwire/sasl"
	"github.com/ticketlock/ticketlock/lock/driver"
)

// Config says how to reach an ensemble. Only Servers is required.
type Config struct {
	// Servers are host or host:port. Host names are looked up for each connection.
	Servers []string
	// Root is the path that all names lie under, such as "/locks". It is created if need be.
	Root string
	// User and Password are for the SASL mechanism or, without one, for the digest scheme.
	User, Password string
	// SASL, if set, is how every connection authenticates.
	SASL Mechanism
	// Keytab and Krb5Conf are paths. The second is by default KRB5_CONFIG, or /etc/krb5.conf.
	Keytab, Krb5Conf string
	// KerberosService is the servers' principal. The default is "zookeeper", and
	// one without a slash gets each server's host as it is written in Servers.
	KerberosService string
	// ACL lists as scheme:id who else may use the nodes that we create, such as
	// "sasl:billing". A client that authenticates otherwise admits only itself.
	ACL []string
	// TLS, if set, secures every connection.
	TLS *tls.Config
	// Dial, if set, replaces the TCP dialer.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Backend is an ensemble, for lock.New.
type Backend struct {
	wire     zkwire.Config
	root     string
	acl      []zkwire.Identity
	kerberos *sasl.Kerberos // or nil
	// sequenceLimit is where a parent is drained, well before its counter overflows.
	sequenceLimit int64
}

// New checks the configuration. It does not connect.
func New(config Config) (*Backend, error) {
	b := &Backend{root: strings.TrimSuffix(config.Root, "/"), sequenceLimit: 1<<31 - 1<<24}
	if !legalRoot(b.root) {
		return nil, errors.New("zookeeper: the root must be a legal path of at most 512 bytes, such as /locks")
	}
	servers, err := connect.Addresses(config.Servers, "2181")
	b.wire = zkwire.Config{Servers: servers, TLS: config.TLS, Dial: config.Dial}
	if err := cmp.Or(err, b.setAuth(config)); err != nil {
		return nil, fmt.Errorf("zookeeper: %w", err)
	}
	if config.Dial == nil {
		b.wire.Dial = new(net.Dialer).DialContext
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
// The parameters sasl, keytab, krb5_conf, kerberos_service and acl, a list with commas, are as in [Config].
func FromURL(rawURL string) (*Backend, error) {
	u, err := connect.Parse(rawURL, "zk", "zks", "sasl", "keytab", "krb5_conf", "kerberos_service", "acl")
	if err != nil {
		return nil, fmt.Errorf("zookeeper: %w", err)
	}
	return New(Config{
		Servers: u.Hosts, Root: u.Path, User: u.User, Password: u.Password, TLS: u.TLS, SASL: Mechanism(u.Query.Get("sasl")),
		Keytab: u.Query.Get("keytab"), Krb5Conf: u.Query.Get("krb5_conf"), KerberosService: u.Query.Get("kerberos_service"),
		ACL: strings.FieldsFunc(u.Query.Get("acl"), func(r rune) bool { return r == ',' }),
	})
}

// Open implements [driver.Backend]. The server keeps ttl within 2 to 20 of its ticks.
func (b *Backend) Open(ctx context.Context, ttl time.Duration, owner driver.Owner) (driver.Lease, error) {
	l, err := b.open(ctx, ttl, owner)
	if err != nil {
		return nil, fmt.Errorf("zookeeper: %w", translate(err))
	}
	return l, nil
}

// Close implements [driver.Backend]. It stops renewing Kerberos tickets.
func (b *Backend) Close() error {
	if b.kerberos != nil {
		b.kerberos.Close()
	}
	return nil
}
