package zookeeper

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/lock"
)

func file(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// jaas returns the property that gives a JVM its login as "Server" or "Client".
func jaas(t *testing.T, side, login string) string {
	t.Helper()
	return "java.security.auth.login.config=" + file(t, side+" { "+login+"; };")
}

func saslServer(t *testing.T, properties ...string) *cluster.ZooKeeper {
	t.Helper()
	return clustertest.ZooKeeper(t, cluster.ZooKeeperOptions{Properties: properties, Config: []string{
		"authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider", "sessionRequireClientSASLAuth=true",
	}})
}

// refused checks that opening fails at once, with an error that names the cause and shows no secret.
func refused(t *testing.T, url, cause string) {
	t.Helper()
	c, err := lock.New(t.Context(), backend(t, url))
	if err == nil {
		check(t, c.Close())
	}
	if !errors.Is(err, lock.ErrRefused) || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("%s: error = %v, want a refusal about %q", url, err, cause)
	}
}

// shareMutex has Curator and c take turns under a root that c made, before and after c reconnects.
func shareMutex(t *testing.T, c *lock.Client, link *cluster.Link, java peer) {
	t.Helper()
	under := func(command string) <-chan answer { return java(strings.Replace(command, " /", " /root/", 1)) }
	h := take(t, c.Mutex("kept").Lock)
	excludeEachOther(t, c, "before", c.Mutex("before").Lock, under, "mutex")
	link.Reset()
	excludeEachOther(t, c, "after", c.Mutex("after").Lock, under, "mutex")
	check(t, h.Unlock())
}

func TestSASLByDigestMD5(t *testing.T) {
	t.Parallel()
	const module = "org.apache.zookeeper.server.auth.DigestLoginModule required "
	z := saslServer(t, jaas(t, "Server", module+`user_go="s3cret" user_java="beans" user_latin="grüße" user_wide="密码"`))
	link := clustertest.Link(t, z.Addr())
	c := client(t, backend(t, "zk://go:s3cret@"+link.Addr+"/root?sasl=DIGEST-MD5&acl=sasl:java"))
	shareMutex(t, c, link, curator(t, z.Addr(), jaas(t, "Client", module+`username="java" password="beans"`)))

	client(t, backend(t, "zk://latin:gr%C3%BC%C3%9Fe@"+z.Addr()+"?sasl=digest-md5"))
	refused(t, "zk://wide:%E5%AF%86%E7%A0%81@"+z.Addr()+"/root?sasl=digest-md5", "ACL") // the login is good
	refused(t, "zk://go:not-s3cret@"+z.Addr()+"?sasl=digest-md5", "SASL")
	refused(t, z.URL(), "requires SASL")
	refused(t, "zk://go:s3cret@"+clustertest.SharedZooKeeper(t).Addr()+"?sasl=digest-md5", "not set up for SASL")
}

func TestSASLByKerberos(t *testing.T) {
	const service = "zookeeper/localhost"
	kdc, err := clustertest.New(t).KDC(t.Context(), service, "app", "stranger")
	clustertest.Check(t, err)
	login := func(side, principal string) []string {
		return []string{"java.security.krb5.conf=" + kdc.Conf, "zookeeper.server.principal=" + service + "@" + cluster.Realm, jaas(t, side, fmt.Sprintf(
			"com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true keyTab=%q principal=%q", kdc.Keytab(principal), principal))}
	}
	z := saslServer(t, login("Server", service)...)
	link := clustertest.Link(t, z.Addr())
	url := "zk://localhost:" + cluster.Port(link.Addr) + "/root?sasl=kerberos&krb5_conf=" + kdc.Conf
	c := client(t, backend(t, url+"&keytab="+kdc.Keytab("app")))
	shareMutex(t, c, link, curator(t, z.Addr(), login("Client", "app")...))

	cache, err := kdc.Kinit(t.Context(), "app")
	clustertest.Check(t, err)
	t.Setenv("KRB5CCNAME", "FILE:"+cache)
	take(t, client(t, backend(t, url)).Mutex("kinit").Lock)

	refused(t, url+"&kerberos_service=other", "other/localhost")
	refused(t, url+"&keytab="+kdc.Keytab("stranger"), "ACL")
	refused(t, url+"&keytab="+file(t, "\x05\x02\x00\x00\x01\x00s3cret"), "is not a Kerberos keytab")
	t.Setenv("KRB5CCNAME", file(t, ""))
	refused(t, url, "kinit")

	kdc.Kill() // the ticket is still good
	link.Reset()
	check(t, take(t, c.Mutex("no-kdc").Lock).Unlock())
}

func TestBadAuthSettingsAreNamed(t *testing.T) {
	for url, cause := range map[string]string{
		"zk://h?sasl=plain": "sasl must be", "zk://app@h?sasl=digest-md5": "a password", "zk://app@h": "a password",
		"zk://h?keytab=k": "sasl=kerberos", "zk://a:b@h?acl=billing": "scheme:id",
	} {
		if _, err := FromURL(url); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: error = %v, want one about %q", url, err, cause)
		}
	}
}
