package sqlledger

import (
	"fmt"
	"testing"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/ledgertest"
)

func (open opener) store() (ledger.Store, error) { return open() }

func TestReplicasMayStartTogether(t *testing.T) {
	eachDatabase(t, func(t *testing.T, empty func(testing.TB) opener) { ledgertest.OpenTogether(t, empty(t).store) })
}

func TestFailedMigrationChangesNothingAndIsDoneOnceByMany(t *testing.T) {
	eachDatabase(t, func(t *testing.T, empty func(testing.TB) opener) {
		open := empty(t)
		s := open.must(t)
		exec := func(statements string) {
			t.Helper()
			_, err := s.reads.ExecContext(t.Context(), statements)
			clustertest.Check(t, err)
		}
		var names []string
		for i := range 20 {
			names = append(names, fmt.Sprint(i))
			err := s.Commit(t.Context(), ledgertest.To(names[i], ledger.Mark{}, names...))
			clustertest.Check(t, err)
		}
		// This is format 1, but for one table, which stops the migration halfway.
		exec(`ALTER TABLE ticketd_heads RENAME TO ticketd_ledgers; DROP TABLE ticketd_log; UPDATE ticketd_schema SET version = 1`)
		if _, postgres := s.engine.(*postgresEngine); postgres {
			exec(`DROP FUNCTION ticketd_commit`)
		}
		_, err := open()
		wantError(t, err, "to version 2")
		exec(`SELECT 1 FROM ticketd_ledgers; DROP TABLE ticketd_snapshots`)

		ledgertest.OpenTogether(t, open.store)
		ledgertest.WantLogged(t, open.must(t), names...)
	})
}

func TestNewerSchemaIsRefused(t *testing.T) {
	eachDatabase(t, func(t *testing.T, empty func(testing.TB) opener) {
		open := empty(t)
		_, err := open.must(t).reads.ExecContext(t.Context(), `UPDATE ticketd_schema SET version = 3`)
		clustertest.Check(t, err)
		_, err = open()
		wantError(t, err, "version 3")
	})
}
