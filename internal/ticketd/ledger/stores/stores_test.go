package stores

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/ledgertest"
)

func TestSpellingsOfAURLOpenTheSameStore(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ledgers.db")
	redis, postgres := clustertest.SharedRedis(t), clustertest.SharedPostgres(t)
	for _, urls := range [][]string{
		{"sqlite:" + path, " SQLite://" + path + "\n"},
		{redis.URL(), "REDIS://" + redis.Addr + "/0?ttl=5s&label=a&strict=true"},
		{postgres.URL(), strings.Replace(postgres.URL(), "postgres:", "PostgreSQL:", 1) + "&ttl=5s&max_ttl=5s"},
	} {
		var head ledger.Mark
		for _, url := range urls {
			s, err := Open(t.Context(), url, Options{})
			clustertest.Check(t, err)
			a := ledgertest.To("a", head, url)
			clustertest.Check(t, s.Commit(t.Context(), a))
			clustertest.Check(t, s.Close())
			head = a.Last()
		}
	}
}

func TestRefusalsSayWhatToDo(t *testing.T) {
	careless := clustertest.Redis(t, cluster.RedisOptions{Password: "hunter2", Config: []string{"appendfsync no"}})
	for url, want := range map[string]string{
		"mysql://u:hunter2@127.0.0.1/db":              "sqlite:PATH",
		"sqlite:":                                     "sqlite:PATH",
		careless.URL() + "?namespace=shop":            "belong in --lock",
		careless.URL() + "?max_ttl=2s&label=job@host": "belong in --lock",
		careless.URL():                                "--accept-lost-writes",
	} {
		s, err := Open(t.Context(), url, Options{})
		if s != nil || err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("Open(%q) = %v, %v; want an error with %q and no password", url, s, err, want)
		}
	}
}
