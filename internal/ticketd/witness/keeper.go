package witness

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/lock"
)

// Places says where a replica keeps its record. With the zero value it has one
// only in memory.
type Places struct {
	// File is the path of a file, in a directory that exists.
	File string
	// StoreAddress is set to keep the record on the lock server too, which is of use
	// if that is not the store's own. It is the same on all replicas of the store.
	StoreAddress string
}

// A Keeper checks a store against a replica's records, and keeps those up to
// date. Different methods may run at once, but no method beside itself.
type Keeper struct {
	store   ledger.Store
	timeout time.Duration
	places  Places
	file    file
	current atomic.Pointer[Witness] // from the last Open that succeeded

	// lost is what the last Open found missing. The record that told of it may be
	// out of reach at the next.
	lost record
	// inTouch is the witness that the last Share succeeded for.
	inTouch *Witness
}

// NewKeeper returns a keeper that waits up to timeout for each answer of a server.
func NewKeeper(store ledger.Store, places Places, timeout time.Duration) *Keeper {
	return &Keeper{store: store, timeout: timeout, places: places, file: file{path: places.File}}
}

// Open compares the whole store with every record, and returns a *Loss if it
// lacks anything. Otherwise it returns a witness of the store as it is now. It
// reads the catalogue that it is given. The lock client is nil while its server is away.
func (k *Keeper) Open(ctx context.Context, sales *catalogue.Catalogue, locks *lock.Client) (*Witness, error) {
	in := inspector{k.store, k.timeout, sales}
	records, err := k.ownRecords()
	if err != nil {
		return nil, err
	}
	s, err := in.survey(ctx)
	if err == nil {
		err = s.compare(ctx, slices.Concat(records, k.sharedRecords(ctx, locks, s.origin), []record{k.lost}))
	}
	if err != nil {
		return nil, err
	}
	k.lost = record{Accepted: []string{s.losses.acceptance}, Heads: s.missing}
	if loss := s.loss(); loss != nil {
		if len(s.unreported) > 0 {
			// Should this fail, the store has changed or is away, and the next Open tries again.
			_ = s.losses.add(ctx, lossEntry{Missing: s.unreported})
		}
		return nil, loss
	}
	w := &Witness{
		inspector: in, accepted: acceptances(records, s.losses.acceptance),
		acceptance: s.losses.acceptance, losses: s.losses.Head().Position,
		heads: s.heads, unlogged: map[string]head{}, unsaved: map[string]head{},
		origin: s.origin, first: firstLedger(s.heads),
	}
	s.keepDamaged(records, w.heads)
	k.current.Store(w)
	return w, nil
}

// ownRecords reads the file only at first: from then on, memory knows no less.
func (k *Keeper) ownRecords() ([]record, error) {
	if w := k.current.Load(); w != nil {
		return []record{w.whole()}, nil
	}
	return readFile(k.places.File)
}

// sharedRecords leaves out what the lock server does not give, so that a replica
// can start without it. Share checks that later.
func (k *Keeper) sharedRecords(ctx context.Context, locks *lock.Client, origin string) (records []record) {
	if locks == nil || k.places.StoreAddress == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, k.timeout)
	defer cancel()
	for _, name := range registerNames(k.places.StoreAddress, origin) {
		if r, err := readRegister(ctx, locks.Register(name)); err == nil {
			records = append(records, r)
		}
	}
	return records
}

// acceptances returns record.Accepted for a new witness. It keeps the acceptances
// that the store no longer has: were one to come back, it would excuse nothing new.
func acceptances(records []record, last string) (accepted []string) {
	if len(records) > 0 {
		accepted = slices.Clone(records[len(records)-1].Accepted)
	}
	if last != "" {
		accepted = append(slices.DeleteFunc(accepted, func(id string) bool { return id == last }), last)
	}
	return accepted[max(0, len(accepted)-maxAccepted):]
}

// Save syncs the file, if there is one. It does nothing until Open has succeeded.
func (k *Keeper) Save() error {
	if w := k.current.Load(); w != nil && k.places.File != "" {
		return k.file.save(w)
	}
	return nil
}

// Share checks the record on the lock server and brings it up to date. It fails with
// ledger.ErrDiverged if another replica has seen entries that the store lacks,
// and Open then says which. The lock client is nil while its server is away.
func (k *Keeper) Share(ctx context.Context, locks *lock.Client) error {
	w := k.current.Load()
	if w == nil {
		return nil
	}
	wasInTouch := k.inTouch == w
	k.inTouch = nil
	ctx, cancel := context.WithTimeout(ctx, k.timeout)
	defer cancel()
	switch err := w.refreshOrigin(ctx); {
	case err != nil || k.places.StoreAddress == "":
		return err
	case locks == nil:
		return lock.ErrUnavailable
	}
	for _, name := range registerNames(k.places.StoreAddress, w.latest().Origin) {
		if err := w.exchange(ctx, locks.Register(name), wasInTouch); err != nil {
			return err
		}
	}
	k.inTouch = w
	return nil
}
