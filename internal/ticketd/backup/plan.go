package backup

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// ErrExists means that a sale of the store is in the way of a restore.
var ErrExists = errors.New("restore never overwrites")

// plan returns the sales of which the store lacks all or the end, and those that have
// forked from the backup's, or every reason to refuse. It looks for split exchanges only
// if none has forked, since a fork stops any new restore.
func (r *restorer) plan(ctx context.Context, file io.ReadSeeker, sales []Sale) (missing []Sale, forked []string, refusals error) {
	if err := r.catalogue.Refresh(ctx); err != nil {
		return nil, nil, err
	}
	shorter, retired := map[string]ledger.Mark{}, map[int]bool{}
	for _, l := range r.catalogue.Deleted() {
		retired[l.Number] = true
	}
	for _, s := range sales {
		named, nameTaken := r.catalogue.Named(s.Name)
		numbered, numberTaken := r.catalogue.Numbered(s.Number)
		var err error
		switch {
		case s.Deleted && !numberTaken && !retired[s.Number]:
			missing = append(missing, s)
		case s.Deleted: // the store will not use the number again either
		case retired[s.Number]:
			err = fmt.Errorf("%w: the number of sale %q is that of a sale that was deleted from this store, so restore it into another", ErrExists, s.Name)
		case numberTaken && numbered.Name != s.Name:
			err = fmt.Errorf("%w: sale %q has the number %d, which in the store belongs to sale %q", ErrExists, s.Name, s.Number, numbered.Name)
		case nameTaken && !numberTaken:
			err = fmt.Errorf("%w: the store has another sale named %q", ErrExists, s.Name)
		case s.Archived && named.Restoring:
			missing, err = append(missing, s), r.checkEmpty(ctx, s)
		case !nameTaken:
			missing = append(missing, s)
		case s.Archived: // the store has its name and number
		default:
			var head ledger.Mark
			switch head, err = r.storedHead(ctx, s, named); {
			case errors.Is(err, ledger.ErrDiverged):
				forked, err = append(forked, s.Name), nil
			case err == nil && (head.Position < s.Head.Position || named.Restoring):
				missing, shorter[s.Name] = append(missing, s), head
			}
		}
		refusals = errors.Join(refusals, err)
	}
	forkedEarlier, err := notPrefixes(ctx, file, shorter)
	switch forked, refusals = append(forked, forkedEarlier...), errors.Join(refusals, err); {
	case refusals != nil:
		return nil, nil, errors.Join(refusals, forkError(forked...))
	case len(forked) > 0:
		return missing, forked, nil
	case len(missing) == 0:
		return nil, nil, fmt.Errorf("%w: the store already has every entry of these sales", ErrExists)
	}
	found, err := r.findSplits(ctx, file, missing)
	return missing, nil, errors.Join(found.refusal(), err)
}

func (r *restorer) checkEmpty(ctx context.Context, s Sale) error {
	head, err := r.store.Head(ctx, s.Ledger())
	if head.Position > 0 {
		return strayError{s.Listing}
	}
	return err
}

// storedHead returns the head of the store's sale. It fails if that sale is
// archived, and with [ledger.ErrDiverged] if it is as long as the backup's and yet lacks its last entry.
func (r *restorer) storedHead(ctx context.Context, s Sale, listing catalogue.Listing) (ledger.Mark, error) {
	if listing.Archived {
		return ledger.Mark{}, fmt.Errorf("%w: sale %q is archived in this store, so restore it into another", ErrExists, s.Name)
	}
	head, err := r.store.Head(ctx, s.Ledger())
	if err == nil && head.Position >= s.Head.Position {
		_, err = r.store.Read(ctx, s.Ledger(), s.Head, 1)
	}
	return head, err
}

// notPrefixes returns the names of the backup's sales that do not hold these entries.
func notPrefixes(ctx context.Context, file io.ReadSeeker, heads map[string]ledger.Mark) (names []string, err error) {
	if len(heads) == 0 {
		return nil, nil
	}
	err = rescan(ctx, file, func(at Sale, _ ledger.Entry) error {
		if head := heads[at.Name]; head.Position == at.Head.Position && head != at.Head {
			names = append(names, at.Name)
		}
		return nil
	})
	return names, err
}

func forkError(names ...string) error {
	errs := make([]error, len(names))
	for i, name := range names {
		errs[i] = fmt.Errorf("%w: the store's sale %q has entries that the backup's lacks, and lacks some that it has; restore into an empty store", ErrExists, name)
	}
	return errors.Join(errs...)
}
