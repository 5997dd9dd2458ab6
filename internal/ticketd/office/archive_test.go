package office

import (
	"sync/atomic"
	"testing"

	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

func (s *scene) archive() {
	check(s, s.offices[0].catalogue.Archive(s.Context(), show))
	s.rewind(0)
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
	wantCode(t, <-defined, SaleArchived)
	s.fails(s.offices[1], SaleArchived, &sale.Purchase{})
}

func TestAChangeThatLandedBeforeTheArchiveIsNotDenied(t *testing.T) {
	s := newScene(t, 2, counted(1))
	var landed atomic.Bool
	inject(&s.store.onAppend, func(name string, call func() error) error {
		if err := call(); name != showLedger || landed.Swap(true) {
			return err
		}
		s.archive()
		return errUnreachable
	})
	s.fails(s.offices[1], OutcomeUnknown, &sale.Purchase{})
}
