package office

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// Snapshots of large sales, and of the index, spare the next replica that starts
// from reading their entries. None is needed for a right answer.
const (
	snapshotInterval = time.Second
	snapshotsAtOnce  = 8
	snapshotsAtStop  = 5 * time.Second // for all of them together

	// A sale with fewer orders replays in a few milliseconds.
	largeSale = 2000
	// A large sale is saved once it has not changed for a snapshotInterval, but no
	// more often than this.
	saleSavedEvery = 10 * time.Second

	indexSavedEvery = 30 * time.Second
	indexUnsaved    = 1 << 20 // see index.Unsaved. Less is read quickly enough
)

// A snapshotState belongs to the goroutine that saves snapshots.
type snapshotState struct {
	seen, saved ledger.Mark // the desk's head at the last look, and at the last save
	savedAt     time.Time
}

// saveQuietSales saves the snapshots of the large sales that have stopped changing.
func (o *Office) saveQuietSales() {
	var quiet []*desk
	for _, d := range o.history.Load().allDesks() {
		head := d.follower.Head()
		if head == d.snapshot.seen && head != d.snapshot.saved && time.Since(d.snapshot.savedAt) > saleSavedEvery {
			quiet = append(quiet, d)
		}
		d.snapshot.seen = head
	}
	o.env.health.snapshots.report(o.env, "saving a sale's snapshot", saveSnapshots(o.env.ctx, quiet))
}

func saveSnapshots(ctx context.Context, desks []*desk) error {
	var saves errgroup.Group
	saves.SetLimit(snapshotsAtOnce)
	for _, d := range desks {
		if snapshot, wanted := d.takeSnapshot(); wanted && ctx.Err() == nil {
			saves.Go(func() error { return d.saveSnapshot(ctx, snapshot) })
		}
	}
	return saves.Wait()
}

func (d *desk) takeSnapshot() (snapshot ledger.Snapshot, wanted bool) {
	if !d.loaded.Load() || d.behind() {
		return snapshot, false
	}
	d.follower.State.RLock()
	defer d.follower.State.RUnlock()
	head := d.follower.Head()
	if head == d.snapshot.saved || d.sale.Len() < largeSale && head.Position <= ledger.MaxEntries {
		d.snapshot.saved = head
		return snapshot, false
	}
	return ledger.Snapshot{At: head, Data: d.sale.Snapshot()}, true
}

func (d *desk) saveSnapshot(ctx context.Context, snapshot ledger.Snapshot) error {
	ctx, cancel := context.WithTimeout(ctx, d.env.options.Patience)
	defer cancel()
	d.snapshot.savedAt = time.Now()
	err := d.env.store.SaveSnapshot(ctx, d.follower.Name(), snapshot)
	if err != nil && !errors.Is(err, ledger.ErrDiverged) { // that means that the ledger is gone
		return err
	}
	d.snapshot.saved = snapshot.At
	return nil
}

// saveIndex leaves the stored copy alone while the index is behind, since it may be the better one.
func (h *history) saveIndex(ctx context.Context) error {
	if h == nil || h.index.Unsaved() < indexUnsaved || h.index.Behind() {
		return nil
	}
	return h.index.Save(ctx)
}

func (o *Office) saveIndex() {
	o.env.health.savedIndex.report(o.env, "saving the index", o.history.Load().saveIndex(o.env.ctx))
}

// leaveSnapshots saves what an office that has stopped has in memory.
func (o *Office) leaveSnapshots() {
	h := o.history.Load()
	ctx, cancel := context.WithTimeout(context.Background(), snapshotsAtStop)
	defer cancel()
	if err := errors.Join(h.saveIndex(ctx), saveSnapshots(ctx, h.allDesks())); err != nil {
		o.env.options.Log.Warn("saving snapshots failed, so the next start will be slower", "error", err)
	}
}
