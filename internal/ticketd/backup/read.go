package backup

import (
	"context"
	"encoding/binary"
	"io"
	"slices"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// Verify reads a whole backup and checks every byte. It returns the named sales, or all.
func Verify(ctx context.Context, r io.Reader, names []string, progress Progress) ([]Sale, error) {
	sales, err := scan(ctx, r, func(at Sale, _ ledger.Entry) error {
		progress.report(at.Name, Checked, at.Head.Position, 0)
		return nil
	})
	if err != nil || len(names) == 0 {
		return sales, err
	}
	sales = slices.DeleteFunc(sales, func(s Sale) bool { return s.Deleted })
	return pick(sales, names, "the backup", func(s Sale) string { return s.Name })
}

// A visitor is given each entry of a backup, and its sale with Head at that entry.
type visitor func(Sale, ledger.Entry) error

func rescan(ctx context.Context, file io.ReadSeeker, visit visitor) error {
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	_, err := scan(ctx, file, visit)
	return err
}

func scan(ctx context.Context, r io.Reader, visit visitor) ([]Sale, error) {
	in, err := newFrameReader(r)
	if err != nil {
		return nil, err
	}
	var sales []Sale
	for {
		kind, body, err := in.read()
		switch {
		case err != nil:
			return nil, err
		case kind == endFrame:
			return sales, in.finish()
		case kind == lossFrame && len(sales) == 0:
			continue
		case kind != saleFrame || len(body) <= 4:
			return nil, in.damaged()
		}
		sale := Sale{Listing: catalogue.Listing{Number: int(binary.BigEndian.Uint32(body)), Name: string(body[4:])}}
		if kept, err := scanSale(ctx, in, &sale, visit); err != nil {
			return nil, err
		} else if kept {
			sales = append(sales, sale)
		}
	}
}

func scanSale(ctx context.Context, in *frameReader, sale *Sale, visit visitor) (kept bool, err error) {
	for ctx.Err() == nil {
		kind, body, err := in.read()
		switch {
		case err != nil:
			return false, err
		case kind == entryFrame && len(body) >= idSize:
			sale.Head = ledger.Mark{Position: sale.Head.Position + 1, ID: ledger.ID(body)}
			if err := visit(*sale, ledger.Entry{ID: sale.Head.ID, Payload: body[idSize:]}); err != nil {
				return false, err
			}
		case kind == completeFrame && len(body) == 8 && sale.Head.Position > 0:
			sale.Deadline = ledger.FromMillis(int64(binary.BigEndian.Uint64(body)))
			return true, nil
		case kind == completeFrame && len(body) == 0 && sale.Head.Position > 0:
			sale.deadlineUnknown = true
			return true, nil
		case kind == archivedFrame:
			sale.Archived, sale.Head = true, ledger.Mark{}
			return true, nil
		case kind == deletedFrame:
			sale.Deleted, sale.Head = true, ledger.Mark{}
			return true, nil
		case kind == omittedFrame:
			return false, nil
		default:
			return false, in.damaged()
		}
	}
	return false, ctx.Err()
}
