package office

import (
	"context"
	"fmt"
	"sync"

	"github.com/ticketlock/ticketlock/internal/ticketd/follow"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// skimPageBytes is small, because many ledgers are skimmed at once.
const skimPageBytes = 256 << 10

// skims remembers how far each ledger has been skimmed, so that a timetable which
// is applied daily reads only the day's entries. Its zero value is ready to use.
type skims struct {
	mu       sync.Mutex
	byLedger map[string]skimmed
}

type skimmed struct {
	sale.Skim
	at  ledger.Mark
	err error // why an entry could not be read
}

func (s skimmed) with(entry []byte, at ledger.Mark) skimmed {
	if _, err := s.Add(entry); err != nil {
		s.err = fmt.Errorf("%w: %w", follow.ErrUnreadable, err)
	}
	s.at = at
	return s
}

func (s *skims) get(name string) skimmed {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byLedger[name]
}

func (s *skims) keep(name string, known skimmed) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byLedger == nil {
		s.byLedger = map[string]skimmed{}
	}
	s.byLedger[name] = known
}

func (s *skims) forget(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byLedger, name)
}

// skim covers every entry of a sale's ledger that the history knows of.
func (h *history) skim(ctx context.Context, name string) (sale.Skim, error) {
	known := h.skims.get(name)
	for end := h.witness.Head(name); known.at.Position < end.Position; {
		call, cancel := context.WithTimeout(ctx, h.env.options.Patience)
		page, err := h.env.store.Read(call, name, known.at, skimPageBytes)
		if cancel(); err == nil && len(page.Entries) == 0 {
			err = ledger.ErrDiverged
		}
		if err != nil {
			return sale.Skim{}, err
		}
		for _, entry := range page.Entries {
			known = known.with(entry.Payload, page.Last())
		}
		h.skims.keep(name, known)
	}
	return known.Skim, known.err
}
