package backup

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/ledgertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// The files testdata/vN.* hold the same sales in version N of each format: as a
// backup, and in SQLite, PostgreSQL and Redis. Those of version 1 have every
// kind of event that it knew. Those of version 2 add a sale with entries of that
// version, a removed ledger and a snapshot. Never regenerate them: every release
// must open what the earlier ones wrote.

// goldenTime is the stamp of their last entries.
func goldenTime() time.Time { return time.Date(2027, 1, 2, 9, 0, 0, 0, time.UTC) }

func golden(t *testing.T, name string) []byte {
	content, err := os.ReadFile(filepath.Join("testdata", name))
	clustertest.Check(t, err)
	return content
}

func describe(s shop) string {
	var text strings.Builder
	listings, err := catalogue.Open(s.store).Sales(s.t.Context(), "", 10)
	clustertest.Check(s.t, err)
	for _, l := range listings {
		if fmt.Fprintln(&text, "sale", l.Name, l.Number, l.Archived); l.Archived {
			continue
		}
		summary, err := s.Summary(s.t.Context(), l.Name)
		clustertest.Check(s.t, err)
		for _, c := range summary.Availability {
			fmt.Fprintln(&text, " class", c.Name, c.Capacity, c.Available, c.Held, c.Sold, c.Waiting, c.Blocked)
		}
		orders, _, err := s.Orders(s.t.Context(), l.Name, sale.Filter{Limit: 100})
		clustertest.Check(s.t, err)
		for _, o := range orders {
			fmt.Fprintln(&text, " order", o.Number, o.State, o.Buyer, o.Class, o.From, o.To, o.Quantity, o.ExpiresAt)
			for _, t := range o.Tickets {
				fmt.Fprintln(&text, "  ticket", t.ID, t.Car, t.Seat, t.Refunded)
			}
		}
	}
	return text.String()
}

func eachVersion(t *testing.T, test func(t *testing.T, version string)) {
	for _, version := range []string{"v1", "v2"} {
		t.Run(version, func(t *testing.T) { test(t, version) })
	}
}

// wantGoldenStore is given the cursor at which the log of version 2 ended.
func wantGoldenStore(t *testing.T, store ledger.Store, version, end string) {
	if version == "v2" {
		cursor, parseErr := ledger.ParseCursor(end)
		page, logErr := store.Changes(t.Context(), cursor, 0)
		snapshot, err := store.Snapshot(t.Context(), catalogue.Ledger)
		if err := errors.Join(parseErr, logErr, err); err != nil || len(page.Changes) > 0 || string(snapshot.Data) != "snapshot" {
			t.Fatalf("changes after the end %v, snapshot %q, %v", page.Changes, snapshot.Data, err)
		}
	}
	wantGolden(t, store, version)
}

func wantGolden(t *testing.T, store ledger.Store, version string) {
	ledgers := []string{catalogue.Ledger, "sale/00000001/g1", "sale/00000007/演唱会"}
	if version == "v2" {
		ledgers = append(ledgers, "sale/00000008/g2")
	}
	ledgertest.WantLogged(t, store, ledgers...)
	if due, err := store.Deadlines(t.Context(), goldenTime().Add(time.Hour), 10); len(due) != len(ledgers)-1 {
		t.Fatalf("deadlines = %v, %v; want one for each sale", due, err)
	}
	s := openShop(t, store, goldenTime)
	if got, want := describe(s), strings.ReplaceAll(string(golden(t, version+".txt")), "\r", ""); got != want {
		t.Fatalf("the sales read as\n%s\nwant\n%s", got, want)
	}
	retry := &sale.Purchase{Buyer: "李", Class: "second", Quantity: new(3), To: "南京南", Together: true, Key: "first"}
	if number := s.do("g1", retry); number.Sequence != 1 {
		t.Fatalf("a retry of the first order gave %v", number)
	}
	s.do("演唱会", &sale.Purchase{})
	cleanAudit(t, store, "g1")
	cleanAudit(t, store, "演唱会")
}

func TestBackupOfEachVersionOpens(t *testing.T) {
	eachVersion(t, func(t *testing.T, version string) {
		store := newSQLite(t)
		clustertest.Check(t, restore(t, store, golden(t, version+".backup")))
		wantGolden(t, store, version)
	})
}

func TestSQLiteStoreOfEachVersionOpens(t *testing.T) {
	eachVersion(t, func(t *testing.T, version string) {
		path := filepath.Join(t.TempDir(), "ledger.db")
		clustertest.Check(t, os.WriteFile(path, golden(t, version+".db"), 0o600))
		wantGoldenStore(t, openStore(t, "sqlite:"+path), version, "cACRFIbPso-l49A")
	})
}

func TestPostgresStoreOfEachVersionOpens(t *testing.T) {
	eachVersion(t, func(t *testing.T, version string) {
		url := clustertest.Database(t, clustertest.SharedPostgres(t))
		conn, err := pgconn.Connect(t.Context(), url)
		clustertest.Check(t, err)
		defer conn.Close(t.Context())
		clustertest.Check(t, conn.Exec(t.Context(), string(golden(t, version+".sql"))).Close())
		wantGoldenStore(t, openStore(t, url), version, "cACQFkst6QWjymw")
	})
}

// The file has Redis's inline commands, which redis-cli reads too.
func TestRedisStoreOfEachVersionOpens(t *testing.T) {
	eachVersion(t, func(t *testing.T, version string) {
		server := clustertest.Redis(t, cluster.RedisOptions{})
		conn, err := net.Dial("tcp", server.Addr)
		clustertest.Check(t, err)
		defer conn.Close()
		_, err = fmt.Fprintf(conn, "%sQUIT\n", golden(t, version+".redis"))
		clustertest.Check(t, err)
		if replies, err := io.ReadAll(conn); err != nil || strings.Contains(string(replies), "-") {
			t.Fatalf("loading gave %q, %v", replies, err)
		}
		wantGoldenStore(t, openStore(t, server.URL()), version, "cACR0A4j3JmLq-g")
	})
}
