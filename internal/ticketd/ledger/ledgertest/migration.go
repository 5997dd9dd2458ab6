package ledgertest

import (
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// OpenTogether opens and closes a store from several replicas at once.
func OpenTogether(t *testing.T, open func() (ledger.Store, error)) {
	t.Helper()
	var group errgroup.Group
	for range 6 {
		group.Go(func() error {
			s, err := open()
			if err != nil {
				return err
			}
			return s.Close()
		})
	}
	(&fixture{T: t}).want(group.Wait(), nil)
}

// WantLogged checks that a copy made from the log alone equals the named
// ledgers, and has no other.
func WantLogged(t *testing.T, store ledger.Store, names ...string) {
	t.Helper()
	f, copies := &fixture{T: t, store: store}, map[string][]string{}
	changes, _ := f.changes(ledger.Cursor{}, 1<<20)
	for _, c := range changes {
		if copies[c.Ledger] = append(copies[c.Ledger], string(c.Payload)); c.Removed {
			delete(copies, c.Ledger)
		}
	}
	for _, name := range names {
		if f.wantPayloads(name, copies[name]...); copies[name] == nil {
			t.Fatalf("the log lacks ledger %q", name)
		}
	}
	if len(copies) != len(names) {
		t.Fatalf("the log has %d ledgers, want %d", len(copies), len(names))
	}
}
