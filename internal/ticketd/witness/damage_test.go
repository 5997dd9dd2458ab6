package witness

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/sqlledger"
)

// A damagedStore cannot read one ledger.
type damagedStore struct {
	ledger.Store
	damaged string
}

func (s damagedStore) Head(ctx context.Context, name string) (ledger.Mark, error) {
	if name == s.damaged {
		return ledger.Mark{}, ledger.ErrDamaged
	}
	return s.Store.Head(ctx, name)
}

func (s damagedStore) Read(ctx context.Context, name string, after ledger.Mark, maxBytes int) (ledger.Page, error) {
	if name == s.damaged {
		return ledger.Page{}, ledger.ErrDamaged
	}
	return s.Store.Read(ctx, name, after, maxBytes)
}

func TestADamagedLedgerIsStillWitnessedAfterARestart(t *testing.T) {
	succeed := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	store, err := sqlledger.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "ledger.db"))
	succeed(err)
	defer store.Close()
	succeed(catalogue.Open(store).Register(t.Context(), "show", 1))
	name, path := catalogue.Listing{Name: "show", Number: 1}.Ledger(), filepath.Join(t.TempDir(), "witness")
	err = store.Commit(t.Context(), ledger.Write{Ledger: name, Entries: []ledger.Entry{{ID: ledger.NewID(), Payload: []byte("defined")}}})
	succeed(err)
	start := func(store ledger.Store, noted ledger.Mark) {
		keeper := NewKeeper(store, Places{File: path}, time.Minute)
		w, err := keeper.Open(t.Context(), catalogue.Open(store), nil)
		succeed(err)
		w.Note(name, noted)
		succeed(keeper.Save())
	}
	start(store, ledger.Mark{Position: 2, ID: ledger.NewID()}) // an order that the mended ledger will lack
	start(damagedStore{store, name}, ledger.Mark{})
	if err := Check(t.Context(), store, path); !errors.Is(err, ledger.ErrDiverged) {
		t.Fatalf("the check of the older copy gave %v", err)
	}
}
