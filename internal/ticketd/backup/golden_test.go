package backup

import (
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
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// The files testdata/v1.* hold every kind of event in version 1 of each format,
// as a backup, and in SQLite, PostgreSQL and Redis. Never regenerate them:
// every release must open what the first one wrote.

// goldenTime is the stamp of their last entries.
func goldenTime() time.Time { return time.Date(2027, 1, 2, 9, 0, 0, 0, time.UTC) }

func golden(t *testing.T, name string) []byte {
	content, err := os.ReadFile(filepath.Join("testdata", name))
	clustertest.Check(t, err)
	return content
}

func describe(s shop) string {
	var text strings.Builder
	listings, err := s.Sales(s.t.Context(), "", 10)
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

func wantGolden(t *testing.T, store ledger.Store) {
	s := openShop(t, store, goldenTime)
	if got, want := describe(s), strings.ReplaceAll(string(golden(t, "v1.txt")), "\r", ""); got != want {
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

func TestBackupOfVersion1Opens(t *testing.T) {
	store := newSQLite(t)
	clustertest.Check(t, restore(t, store, golden(t, "v1.backup")))
	wantGolden(t, store)
}

func TestSQLiteStoreOfVersion1Opens(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ledger.db")
	clustertest.Check(t, os.WriteFile(path, golden(t, "v1.db"), 0o600))
	wantGolden(t, openStore(t, "sqlite:"+path))
}

func TestPostgresStoreOfVersion1Opens(t *testing.T) {
	url := clustertest.Database(t, clustertest.SharedPostgres(t))
	conn, err := pgconn.Connect(t.Context(), url)
	clustertest.Check(t, err)
	defer conn.Close(t.Context())
	clustertest.Check(t, conn.Exec(t.Context(), string(golden(t, "v1.sql"))).Close())
	wantGolden(t, openStore(t, url))
}

// The file has Redis's inline commands, which redis-cli reads too.
func TestRedisStoreOfVersion1Opens(t *testing.T) {
	server := clustertest.Redis(t, cluster.RedisOptions{})
	conn, err := net.Dial("tcp", server.Addr)
	clustertest.Check(t, err)
	defer conn.Close()
	_, err = fmt.Fprintf(conn, "%sQUIT\n", golden(t, "v1.redis"))
	clustertest.Check(t, err)
	if replies, err := io.ReadAll(conn); err != nil || strings.Contains(string(replies), "-") {
		t.Fatalf("loading gave %q, %v", replies, err)
	}
	wantGolden(t, openStore(t, server.URL()))
}
