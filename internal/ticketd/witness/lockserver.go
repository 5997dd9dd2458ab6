package witness

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/lock"
)

// registerNames returns where a store's record is on the lock server, which other
// stores may use too. One name finds it when the store has moved to another
// address, and the other when the store has lost even its origin.
func registerNames(address, origin string) []string {
	sum := sha256.Sum256([]byte(address))
	names := []string{fmt.Sprintf("ticketd-witness/at-%x", sum[:12])}
	if origin != "" {
		names = append(names, "ticketd-witness/of-"+origin)
	}
	return names
}

// readRegister returns the zero record if there is none.
func readRegister(ctx context.Context, register *lock.Register) (r record, err error) {
	data, err := register.Get(ctx)
	if err == nil && data != nil {
		err = json.Unmarshal(data, &r)
	}
	return r, err
}

// exchange checks the record that replicas share in a register, and then brings it
// up to date. It fails with ledger.ErrDiverged if the store lacks part of it.
func (w *Witness) exchange(ctx context.Context, register *lock.Register, inTouch bool) error {
	theirs, err := readRegister(ctx, register)
	if err != nil {
		return err
	}
	if !theirs.voidedBy(w.acceptance) {
		if err := w.verify(ctx, theirs.Heads, inTouch); err != nil {
			return err
		}
		if w.coveredBy(theirs) {
			return nil
		}
	}
	data, err := json.Marshal(w.latest())
	if err != nil {
		return err
	}
	return register.Set(ctx, data)
}

// verify checks that the store has another replica's heads, and notes them. A
// replica that has been in touch with the lock server shares its history with the
// others, so it need not ask the store about entries that it has passed. It can
// therefore publish its last orders after the store has failed.
func (w *Witness) verify(ctx context.Context, heads map[string]head, inTouch bool) error {
	heads = maps.Clone(heads)
	maps.DeleteFunc(heads, func(name string, h head) bool {
		known := head(w.Head(name))
		return h == known || inTouch && h.Position < known.Position
	})
	missing, err := w.findMissing(ctx, heads)
	if err != nil {
		return err
	}
	if len(missing) > 0 {
		return ledger.ErrDiverged
	}
	for name, h := range heads {
		if w.Head(name).Position > 0 { // otherwise the sale may be archived
			w.Note(name, ledger.Mark(h))
		}
	}
	return nil
}

// coveredBy reports whether a record has the last entry that w has learned of.
func (w *Witness) coveredBy(r record) bool {
	w.mu.RLock()
	defer w.mu.RUnlock()
	if len(w.recent) == 0 {
		return true
	}
	name := w.recent[len(w.recent)-1]
	return r.Heads[name].Position >= w.heads[name].Position
}
