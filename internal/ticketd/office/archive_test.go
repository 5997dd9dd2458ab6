package office

import (
	"sync/atomic"
	"testing"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

func (s *scene) archive() {
	store := s.store.database()
	check(s, catalogue.Open(store).Archive(s.Context(), catalogue.Listing{Name: show, Number: 1}))
	head, err := store.Head(s.Context(), showLedger)
	check(s, err)
	err = store.Commit(s.Context(), ledger.Write{Ledger: showLedger, After: head, Remove: true})
	check(s, err)
}

func TestASaleArchivedDuringItsDefinitionDoesNotStartAgain(t *testing.T) {
	s := newScene(t, 2, counted(1))
	s.must(s.offices[0], &sale.Purchase{})
	stalled, release := s.stall(&s.store.onRead, false)
	defined := make(chan error)
	go func() {
		_, err := s.offices[1].Define(t.Context(), show, counted(1))
		defined <- err
	}()
	<-stalled
	s.archive()
	release()
	wantCode(t, <-defined, catalogue.SaleArchived)
	s.fails(s.offices[1], catalogue.SaleArchived, &sale.Purchase{})
}

func TestAChangeThatLandedBeforeTheArchiveIsNotDenied(t *testing.T) {
	s := newScene(t, 2, counted(1))
	var landed atomic.Bool
	inject(&s.store.onCommit, func(name string, call func() error) error {
		if err := call(); name != showLedger || landed.Swap(true) {
			return err
		}
		s.archive()
		return errUnreachable
	})
	s.fails(s.offices[1], OutcomeUnknown, &sale.Purchase{})
}
