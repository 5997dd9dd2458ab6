package zookeeper

import (
	"errors"
	"strings"

	"github.com/ticketlock/ticketlock/internal/zkwire"
	"github.com/ticketlock/ticketlock/internal/zkwire/sasl"
)

// Mechanism is a way to authenticate by SASL.
type Mechanism string

// The mechanisms.
const (
	// DigestMD5 proves User and Password, as Java's DigestLoginModule does.
	DigestMD5 Mechanism = "digest-md5"
	// Kerberos logs in as User with Keytab or Password. With neither, it takes
	// the tickets of kinit from the file in KRB5CCNAME, or the default one.
	Kerberos Mechanism = "kerberos"
)

// setAuth decides how connections authenticate, and whom new nodes admit.
func (b *Backend) setAuth(c Config) error {
	owner, hasLogin := zkwire.Creator(), c.User != "" && c.Password != ""
	switch mechanism := Mechanism(strings.ToLower(string(c.SASL))); {
	case mechanism == Kerberos:
		b.kerberos = sasl.NewKerberos(sasl.KerberosConfig{
			Principal: c.User, Password: c.Password, Keytab: c.Keytab, Krb5Conf: c.Krb5Conf, Service: c.KerberosService,
		})
		b.wire.SASL = b.kerberos
	case c.Keytab+c.Krb5Conf+c.KerberosService != "":
		return errors.New("a keytab and the other Kerberos settings need sasl=kerberos")
	case mechanism == DigestMD5 && hasLogin:
		b.wire.SASL = sasl.DigestMD5{User: c.User, Password: c.Password}
	case mechanism != "":
		return errors.New("sasl must be kerberos, or digest-md5 with a user and a password")
	case hasLogin && !strings.Contains(c.User, ":"):
		b.wire.Digest, owner = c.User+":"+c.Password, zkwire.DigestUser(c.User, c.Password)
	case c.User+c.Password != "":
		return errors.New("digest authentication needs a user without a colon, and a password")
	case len(c.ACL) == 0:
		owner = zkwire.Anyone()
	}
	b.acl = []zkwire.Identity{owner}
	for _, entry := range c.ACL {
		scheme, id, _ := strings.Cut(strings.TrimSpace(entry), ":")
		if scheme == "" || id == "" {
			return errors.New("each entry of acl must be scheme:id, such as sasl:billing or world:anyone")
		}
		b.acl = append(b.acl, zkwire.Identity{Scheme: scheme, ID: id})
	}
	return nil
}
