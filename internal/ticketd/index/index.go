// Package index finds sales by their stations, dates, trains and titles, without
// loading them.
//
// It has a card for each sale's ledger, which holds a [sale.Outline] and the mark
// of the last entry that went into it. Cards follow the store's log of changes.
// One that has missed entries is behind, and reads them from its own ledger.
//
// The whole index is saved as the snapshot of the catalogue's ledger, so that a
// replica need not read every ledger when it starts. That copy may be of any age,
// and even of another history: a card is trusted only if its mark is in its ledger.
package index

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

const (
	pageBytes   = 1 << 20
	readsAtOnce = 32
)

// An Index is safe for concurrent use, except that CatchUp must not run beside
// itself. Its answers are as fresh as its catalogue and the changes that it was
// given, unless it is Behind.
type Index struct {
	store     ledger.Store
	timeout   time.Duration // for each answer of the store
	catalogue *catalogue.Catalogue

	mu       sync.RWMutex
	cards    map[string]*Card // by ledger
	behind   map[*Card]int64  // the position that each must reach. Only CatchUp changes their state
	lines    map[lineKey][]*line
	stations map[string]*station // by name
	latest   int64               // no card has ever had a later stamp

	edits                      atomic.Int64 // counts changes to the set of cards, and to their definitions
	unsaved                    atomic.Int64 // see Unsaved
	listed, listedWithArchived atomic.Pointer[listed]
}

// A Card is one sale's part of an index.
type Card struct {
	state  atomic.Pointer[State]
	ledger string
	line   *line // guarded by Index.mu
}

// A State is a card at one moment. It never changes: each entry gives its card a new one.
type State struct {
	sale.Outline
	Mark ledger.Mark
	// Unreadable says that the entry after Mark is damaged, or of a later release.
	Unreadable bool
}

// State returns the card as it is now.
func (c *Card) State() *State { return c.state.Load() }

// Sale returns the name of the card's sale.
func (c *Card) Sale() string {
	name, _ := catalogue.SaleOfLedger(c.ledger)
	return name
}

// A Version changes whenever the result of Find may.
type Version struct{ edits, catalogue int64 }

// Version returns the index's. Call it before the Find that it is to vouch for.
func (x *Index) Version() Version { return Version{x.edits.Load(), x.catalogue.Head().Position} }

// State returns that of a sale's card, or the zero State if it has none.
func (x *Index) State(listing catalogue.Listing) *State {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if card := x.cards[listing.Ledger()]; card != nil {
		return card.State()
	}
	return &State{}
}

// Follow takes the next change of the log. It may be given changes again.
func (x *Index) Follow(c ledger.Change) {
	if _, ofSale := catalogue.SaleOfLedger(c.Ledger); !ofSale {
		return
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	card := x.card(c.Ledger)
	if c.Removed {
		x.set(card, &State{})
		delete(x.cards, c.Ledger)
		delete(x.behind, card)
		x.edits.Add(1)
		return
	}
	state := card.State()
	if _, behind := x.behind[card]; !behind {
		if c.Entry.Position <= state.Mark.Position {
			return
		}
		if c.Entry.Position == state.Mark.Position+1 && c.Payload != nil {
			if next := x.after(state, ledger.Entry{ID: c.Entry.ID, Payload: c.Payload}); !next.Unreadable {
				x.set(card, next)
				return
			}
		}
	}
	x.behind[card] = max(x.behind[card], c.Entry.Position)
}

// card returns a ledger's card, which it adds if there is none. The caller holds mu.
func (x *Index) card(ledger string) *Card {
	card := x.cards[ledger]
	if card == nil {
		card = &Card{ledger: ledger}
		card.state.Store(&State{})
		x.cards[ledger] = card
		x.edits.Add(1)
	}
	return card
}

// after returns the state that follows s and some entries.
func (x *Index) after(s *State, entries ...ledger.Entry) *State {
	next := &State{Outline: s.Outline, Mark: s.Mark}
	for _, entry := range entries {
		outline, err := next.After(entry.Payload)
		if next.Unreadable = err != nil; next.Unreadable {
			break
		}
		next.Outline, next.Mark = outline, ledger.Mark{Position: next.Mark.Position + 1, ID: entry.ID}
		x.unsaved.Add(entryCost + int64(len(entry.Payload)))
	}
	return next
}

// set gives a card a new state. The caller holds mu.
func (x *Index) set(card *Card, next *State) {
	if before := card.State(); next.Line != before.Line {
		x.unfile(card)
		next.Line = x.file(card, next.Line)
		defer x.edits.Add(1)
	}
	x.latest = max(x.latest, next.Stamp)
	card.state.Store(next)
}

// StampedAfter lists by name the readable sales whose last entry is stamped after a moment.
func (x *Index) StampedAfter(moment time.Time) (names []string) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if x.latest <= moment.UnixMilli() {
		return nil
	}
	for _, card := range x.cards {
		if state := card.State(); state.Stamp > moment.UnixMilli() && !state.Unreadable {
			names = append(names, card.Sale())
		}
	}
	slices.Sort(names)
	return names
}

// Behind reports whether some card lacks entries, so that answers must wait for CatchUp.
func (x *Index) Behind() bool {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return len(x.behind) > 0
}

// CatchUp reads the ledgers of the cards that are behind. If it fails, it keeps
// what it has read. A ledger that cannot be read affects only its own card.
func (x *Index) CatchUp(ctx context.Context) error {
	x.mu.RLock()
	cards := slices.Collect(maps.Keys(x.behind))
	x.mu.RUnlock()
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(readsAtOnce)
	for _, card := range cards {
		if ctx.Err() != nil {
			reads.Go(ctx.Err)
			break
		}
		reads.Go(func() error { return x.catchUp(ctx, card) })
	}
	return reads.Wait()
}

func (x *Index) catchUp(ctx context.Context, card *Card) error {
	state := card.State()
	for end := int64(-1); end < 0 || state.Mark.Position < end && !state.Unreadable; {
		switch page, err := x.read(ctx, card.ledger, state.Mark); {
		case errors.Is(err, ledger.ErrDiverged) && state.Mark.Position > 0: // the card is of another history
			state, end = &State{}, -1
		case errors.Is(err, ledger.ErrDamaged):
			state, end = &State{Outline: state.Outline, Mark: state.Mark, Unreadable: true}, 0
		case err != nil:
			return err
		default:
			if state = x.after(state, page.Entries...); end < 0 || page.Head < end {
				end = page.Head
			}
		}
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.cards[card.ledger] != card { // the ledger was removed meanwhile
		return nil
	}
	if x.set(card, state); state.Unreadable || state.Mark.Position >= x.behind[card] {
		delete(x.behind, card)
	}
	return nil
}

func (x *Index) read(ctx context.Context, name string, after ledger.Mark) (ledger.Page, error) {
	ctx, cancel := context.WithTimeout(ctx, x.timeout)
	defer cancel()
	return x.store.Read(ctx, name, after, pageBytes)
}
