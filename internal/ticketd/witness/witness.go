package witness

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// maxRecent is how many heads go to the lock server, whose registers are small. A
// store that is put back loses its latest entries, so those are the ones to keep.
const maxRecent = 12

// A Witness is a replica's record in memory, which grows with the store's log of
// changes. It follows one history: when the store no longer fits it, the replica
// gets another from [Keeper.Open]. It is safe for concurrent use.
type Witness struct {
	inspector
	accepted   []string // as in a record
	acceptance string   // the store's last
	losses     int64    // entries in the ledger of losses

	mu    sync.RWMutex
	heads map[string]head
	// unlogged has the heads that the replica knows of, but has not yet seen in the log.
	unlogged map[string]head
	unsaved  map[string]head // since the file was last written
	recent   []string        // the ledgers that grew last, the latest at the end

	origin string
	first  string // the ledger that origin comes from, or "" if it must be read again
}

// Head returns the last entry that is known of a sale's ledger.
func (w *Witness) Head(name string) ledger.Mark {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return ledger.Mark(w.heads[name])
}

// Note records an entry that the replica has itself written to a sale's ledger,
// or read from it.
func (w *Witness) Note(name string, entry ledger.Mark) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.advance(name, head(entry)) {
		w.unlogged[name] = head(entry)
	}
}

// Logged records the next change of the log. It returns false if the store must
// be checked again: the change contradicts what was noted, or is a report or an
// acceptance of a loss.
func (w *Witness) Logged(c ledger.Change) bool {
	if _, ofSale := catalogue.SaleOfLedger(c.Ledger); !ofSale {
		return c.Ledger != lossesLedger || c.Entry.Position <= w.losses
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	switch known := w.heads[c.Ledger]; {
	case c.Removed:
		delete(w.heads, c.Ledger)
		delete(w.unlogged, c.Ledger)
		if c.Ledger == w.first {
			w.first = ""
		}
	case c.Entry.Position == known.Position && c.Entry.ID != known.ID:
		return false
	case c.Entry.Position >= known.Position:
		w.advance(c.Ledger, head(c.Entry))
		delete(w.unlogged, c.Ledger)
	}
	return true
}

// ExpectLogged is called before the log is read to its end. The function that it
// returns reports whether that read showed every entry that had been noted. If
// not, the store has lost an entry before the replica saw it logged.
func (w *Witness) ExpectLogged() (wereLogged func() bool) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	expected := maps.Clone(w.unlogged)
	return func() bool {
		w.mu.RLock()
		defer w.mu.RUnlock()
		for name, h := range expected {
			if w.unlogged[name] == h {
				return false
			}
		}
		return true
	}
}

// advance makes h a ledger's head, unless it or a later entry is known already.
func (w *Witness) advance(name string, h head) bool {
	if h.Position <= w.heads[name].Position {
		return false
	}
	w.heads[name], w.unsaved[name] = h, h
	w.recent = slices.DeleteFunc(w.recent, func(other string) bool { return other == name })
	if w.recent = append(w.recent, name); len(w.recent) > maxRecent {
		w.recent = slices.Delete(w.recent, 0, 1)
	}
	if len(w.heads) == 1 && h.Position == 1 {
		w.origin, w.first = idText(h.ID), name
	} else if name < w.first {
		w.first = "" // until refreshOrigin
	}
	return true
}

// refreshOrigin reads the store's origin again if it may have changed.
func (w *Witness) refreshOrigin(ctx context.Context) error {
	w.mu.RLock()
	first := ""
	if w.first == "" {
		first = firstLedger(w.heads)
	}
	w.mu.RUnlock()
	origin, err := w.readOrigin(ctx, first)
	if origin != "" {
		w.mu.Lock()
		defer w.mu.Unlock()
		if first == firstLedger(w.heads) {
			w.origin, w.first = origin, first
		}
	}
	return err
}

// whole returns the record of all ledgers.
func (w *Witness) whole() record {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return record{w.origin, w.accepted, maps.Clone(w.heads)}
}

// takeUnsaved returns the record of the ledgers that have grown since the last call.
func (w *Witness) takeUnsaved() record {
	w.mu.Lock()
	defer w.mu.Unlock()
	r := record{w.origin, w.accepted, w.unsaved}
	w.unsaved = map[string]head{}
	return r
}

// latest returns the record of the ledgers that grew last.
func (w *Witness) latest() record {
	w.mu.RLock()
	defer w.mu.RUnlock()
	r := record{w.origin, w.accepted, map[string]head{}}
	for _, name := range w.recent {
		if h, exists := w.heads[name]; exists {
			r.Heads[name] = h
		}
	}
	return r
}
