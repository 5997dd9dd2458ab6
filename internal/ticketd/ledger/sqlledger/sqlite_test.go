package sqlledger

import (
	"bytes"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/ledgertest"
)

// onDisk counts a text in the database and its write-ahead log. Closing a file
// drops this process's locks on it, which matters only if there is another.
func onDisk(t *testing.T, path, text string) (n int) {
	for _, file := range []string{path, path + "-wal"} {
		content, err := os.ReadFile(file)
		clustertest.Check(t, err)
		n += bytes.Count(content, []byte(text))
	}
	return n
}

func fileSize(t *testing.T, path string) int64 {
	info, err := os.Stat(path)
	clustertest.Check(t, err)
	return info.Size()
}

// The ledgers' entries share pages, so that deleting one's would move those of the others.
func TestSQLiteKeepsNoTraceOfARemovedLedger(t *testing.T) {
	path, random := filepath.Join(t.TempDir(), "ledger.db"), rand.New(rand.NewPCG(1, 2))
	s, err := sqliteAt(path)()
	clustertest.Check(t, err)
	heads := make([]ledger.Mark, 20)
	buyer := func(i int) string { return fmt.Sprintf("<buyer %d>", i) }
	for range 150 {
		var writes []ledger.Write
		for _, i := range random.Perm(len(heads)) {
			size := []int{1, 3, 8, 30, 600}[random.IntN(5)]
			writes = append(writes, ledgertest.To(fmt.Sprint(i), heads[i], strings.Repeat(buyer(i), size)))
			heads[i] = writes[len(writes)-1].Last()
		}
		err := s.Commit(t.Context(), writes...)
		clustertest.Check(t, err)
	}
	for i, head := range heads {
		if i == 12 { // most rows are blank by now
			full := fileSize(t, path)
			clustertest.Check(t, s.Close())
			if s = sqliteAt(path).must(t); fileSize(t, path) > full/2 {
				t.Errorf("the file of %d bytes still has %d after a new start", full, fileSize(t, path))
			}
		}
		before := onDisk(t, path, buyer(i))
		err := s.Commit(t.Context(), ledger.Write{Ledger: fmt.Sprint(i), After: head, Remove: true})
		clustertest.Check(t, err)
		if after := onDisk(t, path, buyer(i)); before == 0 || after > 0 {
			t.Errorf("%s was in the files %d times, and still is %d times", buyer(i), before, after)
		}
	}
}

func TestMigrationErasesWhatFormat1Removed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ledger.db")
	db, err := sql.Open("sqlite", path)
	clustertest.Check(t, err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), `PRAGMA journal_mode = WAL;`+sqliteFormat1+`;
		INSERT INTO ticketd_entries VALUES ('a', 1, '', 0, '`+strings.Repeat("<buyer>", 10_000)+`'); DELETE FROM ticketd_entries`)
	clustertest.Check(t, err)
	before := onDisk(t, path, "<buyer>")
	sqliteAt(path).must(t)
	if after := onDisk(t, path, "<buyer>"); before == 0 || after > 0 {
		t.Errorf("the buyer was in the files %d times, and still is %d times", before, after)
	}
}

// A sort would load a thousand payloads to return one.
func TestSQLiteMakesPagesRowByRow(t *testing.T) {
	s := newSQLite(t).must(t)
	for query, args := range map[string][]any{sqlitePage: {"a", 1, 2, 3}, sqliteChanges: {1, 2, 3}} {
		clustertest.Check(t, s.query(t.Context(), "EXPLAIN QUERY PLAN "+query, args, func(r *result) error {
			var unused int
			for step := ""; r.next(&unused, &step); {
				if strings.Contains(step, "TEMP B-TREE") {
					t.Errorf("%s in %s", step, query)
				}
			}
			return nil
		}))
	}
}
