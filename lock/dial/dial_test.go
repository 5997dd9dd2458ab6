package dial

import (
	"errors"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/lock"
)

const secret = "s3cret"

func badURLs() map[string]string {
	return map[string]string{
		"":                                       "must start with",
		"app:s3cret@host":                        "must start with",
		"consul://app:s3cret@host":               `"consul" is unknown`,
		"etcd://s3cret@host":                     "a password",
		"etcd://app:s3cret@host:0":               "port",
		"etcd://host?tls_ca=ca.pem":              "etcds://",
		"etcd://http://127.0.0.1:1":              "no scheme of its own",
		"etcd://127.0.0.1:1,https://127.0.0.1:2": "no scheme of its own",
		"etcd://host?tll=3s":                     "tls_server_name, ttl, label, strict",
		"mysql://host/db?tll=3s":                 "tls_server_name, ttl, label, strict",
		"redis://host?namspace=a":                "tls_server_name, namespace, max_ttl, ttl, label, strict",
		"memory://host":                          "no address",
		"memory://?tll=3s":                       "no parameters but",
		"memory://?ttl=10":                       "ttl must be a duration",
		"memory://?ttl=1ms":                      "ttl 1ms",
		"memory://?label=100%":                   "label has a stray %",
		"memory://?strict=perhaps":               "true or false",
		"zk://":                                  "host or host:port",
		"zk://app:s3cret@host:99999":             "port",
		"zk://app:s3cret/x@host":                 "%2F",
		"zk://app:x?s3cret@host":                 "%3F",
		"zk://app:x?ttl=s3cret@host":             "ttl must be",
		"zk://s3cret@host":                       "a password",
		"zk://host/a//b":                         "root",
		"zk://app:s3cret@host?session=1":         `unknown parameter "session"`,
		"zk://host?tls_ca=ca.pem":                "zks://",
		"redis://:s3cret@host/first":             "database",
		"postgres://app:s3cret@host:port/db":     "",
		"mysql://app:s3cret@host:port/db?ttl=5s": "",
	}
}

func TestBadURLIsNamedWithoutItsPassword(t *testing.T) {
	for url, want := range badURLs() {
		_, err := Open(t.Context(), url)
		if !errors.Is(err, lock.ErrInvalid) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: error = %v, want ErrInvalid and %q", url, err, want)
		}
	}
}

func TestAbsentServerIsUnavailable(t *testing.T) {
	addr, err := clustertest.New(t).Addr()
	clustertest.Check(t, err)
	for _, url := range []string{"zk://app:s3cret@" + addr, "etcd://app:s3cret@" + addr, "redis://:s3cret@" + addr, "postgres://app:s3cret@" + addr + "/db", "mysql://app:s3cret@" + addr + "/db"} {
		if _, err := Open(t.Context(), url); !errors.Is(err, lock.ErrUnavailable) || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: error = %v, want ErrUnavailable", url, err)
		}
	}
}

func TestParametersOverrideOptions(t *testing.T) {
	locks, err := Open(t.Context(), " Memory://?ttl=3s&label=nightly+job&strict=true\n", lock.WithTTL(time.Minute))
	clustertest.Check(t, err)
	defer locks.Close()
	_, err = locks.Mutex("m").Lock(t.Context())
	clustertest.Check(t, err)
	if claims, _ := locks.Inspect(t.Context(), "m"); locks.TTL() != 3*time.Second || claims[0].Label != "nightly job" {
		t.Errorf("ttl = %v, claims = %+v", locks.TTL(), claims)
	}
}

// FuzzPassword puts any text around a password, escaped or not. It only parses, and connects to nothing.
func FuzzPassword(f *testing.F) {
	for _, around := range []string{"", "/", "?", "#", "@", "%", "?a=", "://", " "} {
		f.Add(around, around)
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		for _, scheme := range []string{"zk", "etcd", "redis", "postgres", "mysql"} {
			rest, _, err := splitOptions(scheme + "://app:" + before + secret + after + "@127.0.0.1/0")
			if err == nil {
				backend, failure := newBackend(rest)
				if err = failure; err == nil {
					err = backend.Close()
				}
			}
			if err != nil && strings.Contains(err.Error(), secret) {
				t.Errorf("%s: %v", scheme, err)
			}
		}
	})
}

func TestOnlyTheEtcdBackendLinksEtcdAndGRPC(t *testing.T) {
	linksEtcd := func(packages ...string) bool {
		linked, err := exec.CommandContext(t.Context(), "go", append([]string{"list", "-deps"}, packages...)...).Output()
		clustertest.Check(t, err)
		return strings.Contains(string(linked), "go.etcd.io/") || strings.Contains(string(linked), "google.golang.org/grpc")
	}
	if linksEtcd("..", "../zookeeper", "../redis", "../sql", "../memory", "../fence", "../lockprom") {
		t.Error("a package other than dial and etcd depends on etcd or gRPC")
	}
	if !linksEtcd("../etcd") {
		t.Error("the check does not see etcd even in its own backend")
	}
}
