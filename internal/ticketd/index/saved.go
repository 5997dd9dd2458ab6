package index

import (
	"bytes"
	"compress/flate"
	"context"
	"encoding/gob"
	"errors"
	"slices"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// savedFormat changes with the meaning of any saved field. A copy in another format is not used.
const savedFormat = 1

// entryCost is what it takes to fetch an entry, as so many bytes of payload.
const entryCost = 1 << 10

// A savedIndex is stored as a gob, compressed.
type savedIndex struct {
	Format int
	Lines  []*sale.Line
	Cards  []savedCard
}

type savedCard struct {
	Ledger  string
	Mark    ledger.Mark
	Outline sale.Outline // without its Line
	Line    int          // indexes Lines
}

// Open returns the index of a catalogue that has been read, given the last entry
// of each ledger. It reads only the saved copy. The cards that this lacks, or all
// if it cannot be had, are behind.
func Open(ctx context.Context, store ledger.Store, timeout time.Duration, sales *catalogue.Catalogue, head func(ledger string) ledger.Mark) *Index {
	x := &Index{
		store: store, timeout: timeout, catalogue: sales,
		cards: map[string]*Card{}, behind: map[*Card]int64{}, lines: map[lineKey][]*line{}, stations: map[string]*station{},
	}
	for _, listing := range sales.InStore() {
		name := listing.Ledger()
		if last := head(name); last.Position > 0 {
			x.behind[x.card(name)] = last.Position
		}
	}
	if len(x.cards) == 0 {
		return x
	}
	saved, _ := readSaved(ctx, store, timeout) // the ledgers will do instead
	for _, s := range saved {
		card := x.cards[s.Ledger]
		if card == nil {
			continue
		}
		if x.set(card, &State{Outline: s.Outline, Mark: s.Mark}); s.Mark == head(s.Ledger) {
			delete(x.behind, card)
		}
	}
	return x
}

// readSaved returns the cards with their lines, and none of a copy that it cannot decode.
func readSaved(ctx context.Context, store ledger.Store, timeout time.Duration) ([]savedCard, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var saved savedIndex
	snapshot, err := store.Snapshot(ctx, catalogue.Ledger)
	if err != nil || gob.NewDecoder(flate.NewReader(bytes.NewReader(snapshot.Data))).Decode(&saved) != nil || saved.Format != savedFormat {
		return nil, err
	}
	cards := slices.DeleteFunc(saved.Cards, func(s savedCard) bool { return s.Line < 0 || s.Line >= len(saved.Lines) })
	for i, s := range cards {
		cards[i].Outline.Line = saved.Lines[s.Line]
	}
	return cards, nil
}

// Unsaved estimates the bytes of ledgers that a Save would spare the next Open and CatchUp.
func (x *Index) Unsaved() int64 { return x.unsaved.Load() }

// Save replaces the copy in the store.
func (x *Index) Save(ctx context.Context) error {
	unsaved := x.unsaved.Load()
	var data bytes.Buffer
	compressed, _ := flate.NewWriter(&data, flate.BestSpeed) // the level is valid
	if err := errors.Join(gob.NewEncoder(compressed).Encode(x.toSave()), compressed.Close()); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, x.timeout)
	defer cancel()
	err := x.store.SaveSnapshot(ctx, catalogue.Ledger, ledger.Snapshot{At: x.catalogue.Head(), Data: data.Bytes()})
	if err == nil {
		x.unsaved.Add(-unsaved)
	}
	return err
}

func (x *Index) toSave() savedIndex {
	saved, numbers := savedIndex{Format: savedFormat}, map[*sale.Line]int{}
	for _, row := range x.rows(false) { // by name, which compresses best
		if row.card == nil {
			continue
		}
		state := row.card.State()
		if state.Line == nil {
			continue
		}
		if _, known := numbers[state.Line]; !known {
			numbers[state.Line], saved.Lines = len(saved.Lines), append(saved.Lines, state.Line)
		}
		card := savedCard{Ledger: row.card.ledger, Mark: state.Mark, Outline: state.Outline, Line: numbers[state.Line]}
		card.Outline.Line = nil
		saved.Cards = append(saved.Cards, card)
	}
	return saved
}
