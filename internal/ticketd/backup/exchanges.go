package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// ledgersAtOnce bounds the pages that are in memory while a store is searched for exchanges.
const ledgersAtOnce = 32

// halves gathers the exchanges that only one of their two sales has recorded so far.
type halves struct {
	restored map[int]bool // only the exchanges of these sales count

	mu       sync.Mutex
	names    map[int]string            // of the sales that have been read whole
	began    map[int]int64             // see sale.Began
	unpaired map[sale.Link]sale.Number // the order whose sale lacks its half
}

func (h *halves) add(number int, position int64, entry []byte) {
	links := sale.Links(number, entry)
	h.mu.Lock()
	defer h.mu.Unlock()
	if position == 1 {
		h.began[number] = sale.Began(entry)
	}
	for _, half := range links {
		if _, seen := h.unpaired[half.Link]; seen {
			delete(h.unpaired, half.Link)
		} else if h.restored[number] || h.restored[half.Other.Sale] {
			h.unpaired[half.Link] = half.Other
		}
	}
}

// A split is an exchange that one sale has and another lacks. Its traveller would have both tickets or neither.
type split struct{ has, lacks string }

func (s split) Error() string {
	return fmt.Sprintf("sale %q has an exchange with sale %q, which lacks it; restore both from one backup, or into an empty store", s.has, s.lacks)
}

type splits map[split]bool

func (all splits) involve(s Sale) bool {
	for one := range all {
		if s.Name == one.has || s.Name == one.lacks {
			return true
		}
	}
	return false
}

func (all splits) refusal() (err error) {
	for _, one := range slices.SortedFunc(maps.Keys(all), func(a, b split) int { return strings.Compare(a.Error(), b.Error()) }) {
		err = errors.Join(err, one)
	}
	return err
}

// findSplits returns the exchanges that a restore would split, by leaving two sales of
// the store at different moments. A sale that is absent or archived sells nothing, so
// it may lack its half. So may one that has only taken the number of an absent sale.
func (r *restorer) findSplits(ctx context.Context, file io.ReadSeeker, restored []Sale) (splits, error) {
	h := &halves{restored: map[int]bool{}, names: map[int]string{}, began: map[int]int64{}, unpaired: map[sale.Link]sale.Number{}}
	for _, s := range restored {
		if s.Refusal() == nil {
			h.restored[s.Number], h.names[s.Number] = true, s.Name
		}
	}
	err := rescan(ctx, file, func(at Sale, e ledger.Entry) error {
		if h.restored[at.Number] {
			h.add(at.Number, at.Head.Position, e.Payload)
		}
		return nil
	})
	if err == nil {
		err = h.addStored(ctx, r.store, r.catalogue.InStore())
	}
	if err != nil {
		return nil, err
	}
	found := splits{}
	for link, order := range h.unpaired {
		has, lacks := h.names[link.Old.Sale+link.New.Sale-order.Sale], h.names[order.Sale]
		if has != "" && lacks != "" && order.Placed >= h.began[order.Sale] {
			found[split{has, lacks}] = true
		}
	}
	return found, nil
}

// addStored reads the sales that the restore leaves as they are. It passes over a
// damaged one, which nobody can sell.
func (h *halves) addStored(ctx context.Context, store ledger.Store, listings []catalogue.Listing) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(ledgersAtOnce)
	for _, l := range listings {
		if h.restored[l.Number] || l.Refusal() != nil {
			continue
		}
		group.Go(func() error {
			for page, err := range ledger.Pages(ctx, store, l.Ledger(), ledger.Mark{}) {
				if errors.Is(err, ledger.ErrDamaged) {
					return nil
				} else if err != nil {
					return err
				}
				for i, e := range page.Entries {
					h.add(l.Number, page.After.Position+1+int64(i), e.Payload)
				}
			}
			h.mu.Lock()
			defer h.mu.Unlock()
			h.names[l.Number] = l.Name
			return nil
		})
	}
	return group.Wait()
}
