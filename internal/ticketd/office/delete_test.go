package office

import (
	"testing"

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
