package office

import (
	"sync/atomic"
	"testing"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

func TestAnotherReplicaSellsTheSaleThatTookADeletedName(t *testing.T) {
	s := newScene(t, 1, counted(1))
	one, other := s.start(Options{}), s.start(Options{})
	_, err := one.Define(t.Context(), "reused", counted(1))
	check(t, err)
	old, err := other.Summary(t.Context(), "reused")
	check(t, err)
	_, err = one.Delete(t.Context(), "reused")
	check(t, err)
	_, err = one.Define(t.Context(), "reused", counted(1))
	check(t, err)
	out, err := other.Do(t.Context(), "reused", &sale.Purchase{})
	check(t, err)
	if got := numberOf(out.Order).Sale; got != old.Number+1 {
		t.Errorf("the order is of sale %d, want %d", got, old.Number+1)
	}
	other.changes.doubt.Store(true) // a check of the whole store finds no loss
	_, err = other.Summary(t.Context(), "reused")
	check(t, err)
}

func TestADeletionGoesOnAfterAnotherReplicaBlocksASeat(t *testing.T) {
	s := newScene(t, 2, sale.Definition{Classes: []sale.Class{{Name: "stalls", Cars: []sale.Car{{Name: "1", Seats: 4}}}}})
	var raced atomic.Bool
	defer inject(&s.store.onCommit, func(name string, commit func() error) error {
		if name == showLedger && !raced.Swap(true) {
			s.must(s.offices[1], sale.Block{Car: "1"})
		}
		return commit()
	})()
	if deleted, err := s.offices[0].Delete(t.Context(), show); err != nil || deleted.Seal != 0 || !raced.Load() {
		t.Errorf("deleted %+v: %v", deleted, err)
	}
}

func TestARepeatFinishesAnInterruptedDeletion(t *testing.T) {
	s := newScene(t, 1, counted(1))
	s.must(s.offices[0], sale.Seal{})
	check(t, catalogue.Open(s.store).Delete(t.Context(), catalogue.Listing{Name: show, Number: 1}))
	restarted := s.start(Options{})
	_, err := restarted.Delete(t.Context(), show)
	check(t, err)
	if head, err := s.store.Head(t.Context(), showLedger); head.Position > 0 || err != nil {
		t.Errorf("the store still has %v, %v", head, err)
	}
	_, err = restarted.Delete(t.Context(), show)
	wantCode(t, err, sale.SaleNotFound)
}
