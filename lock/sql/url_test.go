package sql_test

import (
	"context"
	"strings"
	"testing"

	locksql "github.com/ticketlock/ticketlock/lock/sql"
)

func TestBadURLNamesTheFaultAndHidesThePassword(t *testing.T) {
	for url, want := range map[string]string{
		"user:hunter2@host/db":                                     "must start with",
		"oracle://user:hunter2@host/db":                            "must start with",
		"postgres://user:12/hunter2@host/db":                       "%2F",
		"postgres://user:12?hunter2@host/db":                       "%3F",
		"postgres://user:a@hunter2@host/db":                        "%40",
		"postgres://user:hunter2%zz@host/db":                       "%25",
		"postgres://user:hunter2@host:port/db":                     "port",
		"postgres://user:hunter2@host/db?sslmode=maybe":            "sslmode",
		"postgres://host/db?password=hunter2&sslmode=maybe":        "sslmode",
		"mysql://user:12#hunter2@host/db":                          "%23",
		"mysql://user:hunter2%zz@host/db":                          "%25",
		"mysql://user:hunter2@tcp(host:3306)/db":                   "host:port",
		"mysql://user:hunter2@host/db?max_ttl=10":                  "with a unit",
		"postgres://user:hunter2@host/db?max_ttl=2h":               "between",
		"mysql://user:hunter2@host":                                "no database",
		"mysql://user:hunter2@/db":                                 "host",
		"mysql://user:hunter2@host:70000/db":                       "port",
		"mysql://user@host/db?password=hunter2":                    `unknown parameter "password"`,
		"mysql://user:hunter2@host/db?tls=maybe":                   "tls must be",
		"mysql://user:hunter2@host/db?tls=true&tls=false":          "once",
		"mysql://user:hunter2@host/db?tls=false&tls_server_name=a": "needs tls=true",
		"mysql://user:hunter2@host/db?tls_ca=absent.pem":           "absent.pem",
		"mysql://user:hunter2@host/db?tls_ca=mysql.sql":            "no PEM",
	} {
		_, err := locksql.FromURL(url)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: error = %v, want one with %q and no password", url, err, want)
		}
	}
}

func TestOtherSpellingsOfAURL(t *testing.T) {
	onBoth(t, func(t *testing.T, d database) {
		spelled := strings.NewReplacer("postgres://", " PostgreSQL://", "mysql://", " MariaDB://", "sslmode", "pool_max_conns=4&sslmode").Replace(string(d))
		ok(t, database(spelled+"\n").client(t).Mutex("name").Do(t.Context(), context.Cause))
	})
}
