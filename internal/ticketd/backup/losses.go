package backup

import (
	"context"
	"errors"
	"io"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/witness"
)

// saveLosses copies the store's reports of lost orders, and their acceptances.
// Without them, a restored store would sell the seats of those orders again.
func (s *saver) saveLosses(ctx context.Context) error {
	entries, err := witness.ReadLosses(ctx, s.store)
	if errors.Is(err, ledger.ErrDamaged) {
		s.damage, err = errors.Join(s.damage, err), nil
	}
	for _, e := range entries {
		_ = s.out.write(lossFrame, e.ID[:], e.Payload) // the writer keeps any error
	}
	return err
}

func restoreLosses(ctx context.Context, store ledger.Store, file io.ReadSeeker) error {
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	in, err := newFrameReader(file)
	if err != nil {
		return err
	}
	var entries []ledger.Entry
	for {
		switch kind, body, err := in.read(); {
		case err != nil:
			return err
		case kind != lossFrame:
			return witness.RestoreLosses(ctx, store, entries)
		case len(body) < idSize:
			return in.damaged()
		default:
			entries = append(entries, ledger.Entry{ID: ledger.ID(body), Payload: body[idSize:]})
		}
	}
}
