package sasl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/krberror"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/ticketlock/ticketlock/internal/zkwire"
)

// KerberosConfig says who we are. With neither a keytab nor a password, that is
// whoever ran kinit, according to the file that KRB5CCNAME names or the default one.
type KerberosConfig struct {
	Principal string // name or name@REALM; by default the keytab's first
	Password  string
	Keytab    string // a path
	Krb5Conf  string // a path; by default KRB5_CONFIG or /etc/krb5.conf
	Service   string // the servers' principal; by default zookeeper, and /host is added if it has none
}

// Kerberos authenticates with tickets, which it keeps while they are valid, so
// that a session can reconnect while the KDC is away. After a failure it reads
// its files again.
type Kerberos struct {
	config KerberosConfig
	// login holds the client, or nil before a login. Whoever has taken it out may use it.
	login chan *client.Client
}

// NewKerberos reads nothing yet. The result must be closed.
func NewKerberos(config KerberosConfig) *Kerberos {
	k := &Kerberos{config: config, login: make(chan *client.Client, 1)}
	k.login <- nil
	return k
}

// Close forgets the tickets and stops renewing them. If the KDC is being asked,
// that happens when it has answered. A later Authenticate logs in again.
func (k *Kerberos) Close() {
	select {
	case c := <-k.login:
		k.logOut(c)
	default:
		go func() { k.logOut(<-k.login) }()
	}
}

func (k *Kerberos) logOut(c *client.Client) {
	if c != nil {
		c.Destroy()
	}
	k.login <- nil
}

// ticket admits a client to one server.
type ticket struct {
	messages.Ticket
	key    types.EncryptionKey
	client types.PrincipalName
	realm  string
}

// ticketFor returns when ctx ends. The library takes no context, so its request
// then goes on for its own few seconds, and the next call gains from it.
func (k *Kerberos) ticketFor(ctx context.Context, host string) (ticket, error) {
	service := cmp.Or(k.config.Service, "zookeeper")
	if service, _, _ = strings.Cut(service, "@"); !strings.Contains(service, "/") {
		service += "/" + strings.ToLower(host)
	}
	var t ticket
	done := make(chan error, 1)
	for login := k.login; ; login = nil {
		select {
		case c := <-login:
			go func() { done <- k.fetch(c, service, &t) }()
		case err := <-done:
			return t, err
		case <-ctx.Done():
			return ticket{}, errors.New("the Kerberos KDC did not answer in time")
		}
	}
}

// fetch fills in t, and puts the client back.
func (k *Kerberos) fetch(c *client.Client, service string, t *ticket) (err error) {
	if c == nil {
		if c, err = k.config.newClient(); err == nil {
			err = c.Login()
		}
	}
	if err == nil {
		t.client, t.realm = c.Credentials.CName(), c.Credentials.Domain()
		t.Ticket, t.key, err = c.GetServiceTicket(service)
	}
	switch {
	case err == nil:
		k.login <- c
		return nil
	case !strings.Contains(err.Error(), krberror.NetworkingError): // the library keeps only the text of a cause
		err = fmt.Errorf("%w: %w", zkwire.ErrAuthFailed, err)
	case t.realm != "": // the KDC is away, and the tickets for other servers are still good
		k.login <- c
		return fmt.Errorf("get a Kerberos ticket for %s: %w", service, err)
	}
	k.logOut(c)
	return fmt.Errorf("get a Kerberos ticket for %s: %w", service, err)
}

func (c KerberosConfig) newClient() (*client.Client, error) {
	settings, err := config.Load(cmp.Or(c.Krb5Conf, os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf"))
	if _, harmless := errors.AsType[config.UnsupportedDirective](err); err != nil && !harmless {
		return nil, err
	}
	noFAST := client.DisablePAFXFAST(true) // Active Directory does not answer it
	name, realm, _ := strings.Cut(c.Principal, "@")
	realm = cmp.Or(realm, settings.LibDefaults.DefaultRealm)
	switch {
	case c.Keytab != "":
		keys, err := loadSecrets("keytab", c.Keytab, keytab.Load)
		if err != nil {
			return nil, err
		}
		if name == "" && len(keys.Entries) > 0 {
			first := keys.Entries[0].Principal
			name, realm = strings.Join(first.Components, "/"), first.Realm
		}
		return client.NewWithKeytab(name, realm, keys, settings, noFAST), nil
	case c.Password != "":
		return client.NewWithPassword(name, realm, c.Password, settings, noFAST), nil
	}
	path := strings.TrimPrefix(cmp.Or(os.Getenv("KRB5CCNAME"), fmt.Sprint("/tmp/krb5cc_", os.Getuid())), "FILE:")
	cache, err := loadSecrets("credentials cache", path, credentials.LoadCCache)
	if err != nil {
		return nil, fmt.Errorf("%w: give a keytab, or run kinit with a FILE: cache", err)
	}
	return client.NewFromCCache(cache, settings, noFAST)
}

// loadSecrets reads a file of keys. On a damaged one the library may panic, or quote it in its error.
func loadSecrets[T any](what, path string, load func(string) (*T, error)) (file *T, err error) {
	defer func() {
		if _, unreadable := errors.AsType[*fs.PathError](err); recover() != nil || err != nil && !unreadable {
			err = fmt.Errorf("%s is not a Kerberos %s", path, what)
		}
	}()
	return load(path)
}
