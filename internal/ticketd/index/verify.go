package index

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/follow"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// Verify returns those of the named sales, or of all, whose saved cards a replica
// would trust although their ledgers say otherwise. It writes nothing.
func Verify(ctx context.Context, store ledger.Store, names []string) ([]string, error) {
	cards, err := readSaved(ctx, store, follow.DefaultTimeout)
	if err != nil {
		return nil, err
	}
	wrong := make([]string, len(cards))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(readsAtOnce)
	for i, card := range cards {
		if name, _ := catalogue.SaleOfLedger(card.Ledger); len(names) == 0 || slices.Contains(names, name) {
			reads.Go(func() error {
				misleads, err := card.misleads(ctx, store)
				if misleads {
					wrong[i] = name
				}
				return err
			})
		}
	}
	err = reads.Wait()
	return slices.DeleteFunc(wrong, func(name string) bool { return name == "" }), err
}

// misleads passes a card whose mark is not in its ledger, since no replica uses
// that, and one whose ledger cannot be read, which is that sale's own fault.
func (c savedCard) misleads(ctx context.Context, store ledger.Store) (bool, error) {
	var outline sale.Outline
	for page, err := range ledger.Pages(ctx, store, c.Ledger, ledger.Mark{}) {
		if errors.Is(err, ledger.ErrDamaged) || errors.Is(err, ledger.ErrDiverged) {
			break
		} else if err != nil {
			return false, err
		}
		for i, e := range page.Entries {
			if outline, err = outline.After(e.Payload); err != nil {
				return false, nil
			}
			if page.After.Position+1+int64(i) == c.Mark.Position {
				return e.ID == c.Mark.ID && !reflect.DeepEqual(outline, c.Outline), nil
			}
		}
	}
	return false, nil
}

// Discard deletes the saved copy. Replicas that start afterwards build the index
// from the ledgers; one that is running may save its own again.
func Discard(ctx context.Context, store ledger.Store) error {
	head, err := store.Head(ctx, catalogue.Ledger)
	if err != nil {
		return err
	}
	return store.SaveSnapshot(ctx, catalogue.Ledger, ledger.Snapshot{At: head})
}
