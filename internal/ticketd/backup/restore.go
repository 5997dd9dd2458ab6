package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
)

// ErrExists means that a sale of the store is in the way of a restore.
var ErrExists = errors.New("restore never overwrites")

// Restore adds the named sales of a backup, or all, to a store that replicas
// may be using. It returns those that it added, and leaves alone those that the
// store already holds in full.
//
// It writes nothing unless the whole file is sound and no sale is in the way.
// A sale cannot be bought from until its last entry is in place; after an
// interruption, the same call carries on where it stopped.
func Restore(ctx context.Context, store ledger.Store, file io.ReadSeeker, names []string, progress Progress) ([]Sale, error) {
	sales, err := Verify(ctx, file, names, progress)
	if err != nil {
		return nil, err
	}
	if len(sales) == 0 {
		return nil, errors.New("the backup has no sales")
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return nil, fmt.Errorf("a backup is read twice, so it must be a regular file: %w", err)
	}
	r := restorer{store: store, catalogue: office.OpenCatalogue(store), progress: progress, pending: map[string]Sale{}}
	defer r.catalogue.Close()
	if sales, err = r.missing(ctx, sales); err != nil {
		return nil, err
	}
	err = r.restore(ctx, file, sales)
	return r.restored, err
}

type restorer struct {
	store     ledger.Store
	catalogue *office.Catalogue
	progress  Progress

	pending  map[string]Sale
	restored []Sale

	// These belong to the sale that is being read.
	batch ledger.Append
	size  int
}

// missing returns the sales that the store lacks, or every reason to refuse.
func (r *restorer) missing(ctx context.Context, sales []Sale) ([]Sale, error) {
	listings, err := r.catalogue.Sales(ctx, "", math.MaxInt)
	if err != nil {
		return nil, err
	}
	byName, byNumber := map[string]office.Listing{}, map[int]office.Listing{}
	for _, l := range listings {
		byName[l.Name], byNumber[l.Number] = l, l
	}
	var missing []Sale
	var refusals error
	for _, s := range sales {
		named, nameTaken := byName[s.Name]
		numbered, numberTaken := byNumber[s.Number]
		switch {
		case numberTaken && numbered.Name != s.Name:
			err = fmt.Errorf("%w: sale %q has the number %d, which in the store belongs to sale %q", ErrExists, s.Name, s.Number, numbered.Name)
		case nameTaken && !numberTaken:
			err = fmt.Errorf("%w: the store has another sale named %q", ErrExists, s.Name)
		case nameTaken && !named.Restoring:
			err = r.checkHeld(ctx, s, named)
		default:
			err, missing = nil, append(missing, s)
		}
		refusals = errors.Join(refusals, err)
	}
	if refusals == nil && len(missing) == 0 {
		return nil, fmt.Errorf("%w: the store already has every entry of these sales", ErrExists)
	}
	return missing, refusals
}

// checkHeld fails unless the store's sale has all that the backup's has.
func (r *restorer) checkHeld(ctx context.Context, s Sale, listing office.Listing) error {
	if listing.Archived && !s.Archived {
		return fmt.Errorf("%w: sale %q is archived in this store, so restore it into another", ErrExists, s.Name)
	}
	_, err := r.store.Read(ctx, s.Ledger(), s.Head, 1)
	if errors.Is(err, ledger.ErrDiverged) {
		return fmt.Errorf("%w: the store has a sale %q that is older than the backup's, or different", ErrExists, s.Name)
	}
	return err
}

func (r *restorer) restore(ctx context.Context, file io.Reader, sales []Sale) error {
	for _, s := range sales {
		if !s.Archived {
			r.pending[s.Name] = s
		} else if err := r.restoreArchived(ctx, s); err != nil {
			return err
		}
	}
	_, err := scan(ctx, file, func(at Sale, e ledger.Entry) error {
		if s, wanted := r.pending[at.Name]; wanted {
			return r.add(ctx, s, at.Head, e)
		}
		return nil
	})
	if err == nil && len(r.pending) > 0 {
		return errors.New("the backup changed while it was being restored")
	}
	return err
}

func (r *restorer) restoreArchived(ctx context.Context, s Sale) error {
	if err := r.begin(ctx, s); err != nil {
		return err
	}
	if r.batch.After.Position > 0 {
		return otherRestore(s)
	}
	if err := r.catalogue.Archive(ctx, s.Name); err != nil {
		return err
	}
	r.restored = append(r.restored, s)
	return nil
}

// add takes the entries of a sale one by one.
func (r *restorer) add(ctx context.Context, s Sale, at ledger.Mark, e ledger.Entry) error {
	if at.Position == 1 {
		if err := r.begin(ctx, s); err != nil {
			return err
		}
	}
	switch stored := r.batch.Last(); {
	case at.Position > stored.Position:
		if err := r.queue(ctx, s, e); err != nil {
			return err
		}
	case at.Position == stored.Position && at != stored, stored.Position > s.Head.Position:
		return otherRestore(s)
	}
	if at == s.Head {
		return r.finish(ctx, s)
	}
	return nil
}

func otherRestore(s Sale) error {
	return fmt.Errorf("%w: an unfinished restore of sale %q came from another backup; use that one", ErrExists, s.Name)
}

func (r *restorer) begin(ctx context.Context, s Sale) (err error) {
	if err := r.catalogue.Reserve(ctx, s.Name, s.Number); err != nil {
		return err
	}
	r.batch = ledger.Append{}
	r.batch.After, err = r.store.Head(ctx, s.Ledger())
	return err
}

// batchBytes keeps a restore from holding up the sales of a live store.
const batchBytes = 1 << 20

func (r *restorer) queue(ctx context.Context, s Sale, e ledger.Entry) error {
	if len(r.batch.Entries) == ledger.MaxEntries || r.size+len(e.Payload) > batchBytes {
		if err := r.flush(ctx, s); err != nil {
			return err
		}
	}
	r.batch.Entries, r.size = append(r.batch.Entries, e), r.size+len(e.Payload)
	return nil
}

func (r *restorer) flush(ctx context.Context, s Sale) error {
	if len(r.batch.Entries) == 0 {
		return nil
	}
	if err := r.store.Append(ctx, s.Ledger(), r.batch); err != nil {
		return fmt.Errorf("sale %q is partly restored, and stays unavailable until the restore is run again: %w", s.Name, err)
	}
	r.batch, r.size = ledger.Append{After: r.batch.Last()}, 0
	r.progress.report(s.Name, Copied, r.batch.After.Position, s.Head.Position)
	return nil
}

func (r *restorer) finish(ctx context.Context, s Sale) error {
	r.batch.Deadline = s.Deadline
	if err := r.flush(ctx, s); err != nil {
		return err
	}
	// A second restore running at once may have appended only part of our batch.
	if _, err := r.store.Read(ctx, s.Ledger(), s.Head, 1); err != nil {
		return err
	}
	if err := r.catalogue.Register(ctx, s.Name, s.Number); err != nil {
		return err
	}
	delete(r.pending, s.Name)
	r.restored = append(r.restored, s)
	return nil
}
