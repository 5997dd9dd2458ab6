package main

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/stores"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
	"github.com/ticketlock/ticketlock/lock/dial"
)

func TestSalesMoveBetweenStoresAndIntoAnArchive(t *testing.T) {
	golden, err := filepath.Abs("../../internal/ticketd/backup/testdata/v1.backup")
	clustertest.Check(t, err)
	redis := clustertest.Redis(t, cluster.RedisOptions{Config: []string{"appendfsync everysec"}}).URL()
	t.Chdir(t.TempDir())

	wantOutput(t, 1, "name the store", "backup", "move.backup")
	wantOutput(t, 1, "name the store", "backup", "move.backup", "--store", "SQLite:typo.db")
	wantOutput(t, 0, "old: sound (number 00000002, archived", "restore", "--check", golden)
	wantOutput(t, 1, `the backup has no sale "g2"`, "restore", "--check", golden, "g2")
	if left, _ := os.ReadDir("."); len(left) > 0 {
		t.Fatalf("commands that wrote nothing left %v", left)
	}
	wantOutput(t, 0, "演唱会: restored (number 00000007, entries 2)", "restore", golden)
	wantOutput(t, 1, "never overwrites", "restore", golden)

	defineClosedSale(t, "sqlite:data/ledger.db", "past")
	wantOutput(t, 1, "not closed", "sale", "archive", "g1", "g1.backup")
	wantOutput(t, 0, "past: archived", "sale", "archive", "past", "past.backup")
	wantOutput(t, 0, "past: restored", "restore", "past.backup", "--data", "archive")

	wantOutput(t, 0, "g1: saved", "backup", "move.backup")
	wantOutput(t, 1, "never replaces", "backup", "move.backup")
	wantOutput(t, 1, "appendfsync is everysec", "restore", "move.backup", "--store", redis)
	wantOutput(t, 0, "g1: restored", "restore", "move.backup", "--store", redis, "--accept-lost-writes")
	wantOutput(t, 0, "g1: clean", "audit", "--store", redis)
}

func TestATypedDataDirectoryNeverLosesToTheStoreOfAVariable(t *testing.T) {
	inEmptyDirectory(t)
	defineClosedSale(t, "sqlite:shared.db", "past")
	t.Setenv("TICKETD_STORE", "sqlite:shared.db")
	wantOutput(t, 0, "past: saved", "backup", "all.backup")
	wantOutput(t, 1, "different stores", "restore", "all.backup", "--data", "copy")
	wantOutput(t, 0, "past: restored", "restore", "all.backup", "--data", "copy", "--store", "")
	for _, command := range []string{"backup new.backup", "audit", "accept-loss", "sale archive past new.backup"} {
		wantOutput(t, 1, "different stores", strings.Fields(command+" --data copy")...)
	}

	t.Setenv("TICKETD_DATA", "replica")
	stop := serveHere(t)
	wantOutput(t, 0, "past", "sale", "pause", "past")
	stop()
	wantOutput(t, 0, "past: clean", "audit")
	wantOutput(t, 0, "past: clean", "audit", "--data", "replica")
}

// A slowReader takes a tenth of a second for each read.
type slowReader struct{ io.Reader }

func (r slowReader) Read(p []byte) (int, error) {
	time.Sleep(100 * time.Millisecond)
	return r.Reader.Read(p)
}

func TestOnlyASlowCheckShowsProgress(t *testing.T) {
	golden, err := os.ReadFile("../../internal/ticketd/backup/testdata/v1.backup")
	clustertest.Check(t, err)
	synctest.Test(t, func(t *testing.T) {
		progressOf := func(file io.Reader) string {
			var stderr strings.Builder
			cmd := restoreCommand()
			cmd.SetContext(t.Context())
			cmd.SetOut(io.Discard)
			cmd.SetErr(&stderr)
			clustertest.Check(t, checkBackup(cmd, file, nil))
			return stderr.String()
		}
		if got := progressOf(bytes.NewReader(golden)); got != "" {
			t.Errorf("a quick check printed %q", got)
		}
		if got := progressOf(slowReader{iotest.OneByteReader(bytes.NewReader(golden))}); !strings.Contains(got, "g1: checked 2 entries\n") {
			t.Errorf("a slow check printed %q", got)
		}
	})
}

func defineClosedSale(t *testing.T, url, name string) {
	store, err := stores.Open(t.Context(), url, stores.Options{})
	clustertest.Check(t, err)
	defer store.Close()
	locks, err := dial.Open(t.Context(), "memory://")
	clustertest.Check(t, err)
	defer locks.Close()
	o := office.New(store, locks, office.Options{})
	defer o.Close()
	_, err = o.Define(t.Context(), name, sale.Definition{ClosesAt: "2020-01-01T00:00:00Z", Classes: []sale.Class{{Name: "general", Stock: new(1)}}})
	clustertest.Check(t, err)
}
