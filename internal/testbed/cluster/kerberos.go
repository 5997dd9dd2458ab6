package cluster

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Realm is the realm of every [KDC].
const Realm = "TICKETLOCK.TEST"

// A KDC is MIT's Kerberos server. It listens only on TCP, since a port's UDP twin is its reservation.
type KDC struct {
	*Process
	Conf string // the path of a krb5.conf that leads to it

	site
}

// KDC starts a server that knows these principals. Each has a [KDC.Keytab].
func (c *Cluster) KDC(ctx context.Context, principals ...string) (*KDC, error) {
	server, err := Find("krb5kdc", "krb5-kdc")
	if err != nil {
		return nil, err
	}
	k := new(KDC)
	if k.site, err = c.site("kdc"); err != nil {
		return nil, err
	}
	k.Conf, err = k.write("krb5.conf",
		"[libdefaults]", "default_realm = "+Realm, "udp_preference_limit = 1",
		"dns_lookup_kdc = false", "dns_lookup_realm = false", "dns_canonicalize_hostname = false", "rdns = false",
		"[realms]", Realm+" = {", "kdc = "+k.addr, `kdc_listen = ""`, "kdc_tcp_listen = "+k.addr,
		"database_name = "+filepath.Join(k.dir, "principals"), "key_stash_file = "+filepath.Join(k.dir, "stash"), "}",
		"[logging]", "default = STDERR")
	if err != nil {
		return nil, err
	}
	if err := k.run(ctx, "kdb5_util", "krb5-kdc", "create", "-s", "-P", "master"); err != nil {
		return nil, err
	}
	for _, principal := range principals {
		for _, query := range [][]string{{"addprinc", "-randkey", "+requires_preauth"}, {"ktadd", "-k", k.Keytab(principal)}} {
			if err := k.run(ctx, "kadmin.local", "krb5-admin-server", append(query, principal)...); err != nil {
				return nil, err
			}
		}
	}
	k.Process, err = c.Start(ctx, Command{Path: server, Args: []string{"-n"}, Env: k.env(), Dir: k.dir, Ready: Listening(k.addr)})
	return k, err
}

// Keytab returns the path of a principal's keys.
func (k *KDC) Keytab(principal string) string {
	return filepath.Join(k.dir, strings.ReplaceAll(principal, "/", "-")+".keytab")
}

// Kinit logs a principal in, and returns the path of its credentials cache.
func (k *KDC) Kinit(ctx context.Context, principal string) (string, error) {
	cache := k.Keytab(principal) + ".cache"
	return cache, k.run(ctx, "kinit", "krb5-user", "-k", "-t", k.Keytab(principal), "-c", cache, principal)
}

func (k *KDC) env() []string { return []string{"KRB5_CONFIG=" + k.Conf, "KRB5_KDC_PROFILE=" + k.Conf} }

func (k *KDC) run(ctx context.Context, program, debianPackage string, args ...string) error {
	path, err := Find(program, debianPackage)
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = append(os.Environ(), k.env()...)
	return runToEnd(cmd)
}
