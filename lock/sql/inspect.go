package sql

import (
	"context"
	"fmt"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

func (l *lease) Inspect(ctx context.Context, name string) ([]driver.Record, error) {
	found, err := l.readListing(ctx, withNotes, l.backend.dialect.named(name))
	return found.records(), err
}

// Inspect implements [driver.Lister]. It needs only the right to select.
func (b *Backend) Inspect(ctx context.Context, name string) ([]driver.Record, error) {
	var found listing
	err := b.readWithoutLease(ctx, func(ctx context.Context, s *session) error {
		record, _, err := s.loadHistory(ctx)
		if err != nil {
			return err
		}
		pause, err := s.pauseRow(ctx, record.Pause)
		if err != nil {
			return err
		}
		found.paused = len(pause) > 0
		found.entries, err = s.entries(ctx, withNotes, s.named(name))
		return err
	})
	return found.records(), err
}

func (found listing) records() []driver.Record {
	records := make([]driver.Record, 0, len(found.entries))
	if found.paused {
		records = append(records, driver.Record{
			Claim: driver.PauseClaim(),
			Note:  []byte("the database may have forgotten holders in a failover or a crash"),
		})
	}
	for _, e := range found.entries {
		age := time.Duration(max(e.lease.now-e.joined, 0)) * time.Microsecond
		records = append(records, driver.Record{Claim: e.claim(), Serial: e.serial, Note: e.note, Age: age, Broken: e.broken})
	}
	return records
}

func (l *lease) Names(ctx context.Context, prefix string) (names []string, err error) {
	err = l.read(ctx, func(ctx context.Context, s *session) error {
		names, err = s.names(ctx, prefix)
		return err
	})
	return names, err
}

// Names implements [driver.Lister]. It needs only the right to select.
func (b *Backend) Names(ctx context.Context, prefix string) (names []string, err error) {
	err = b.readWithoutLease(ctx, func(ctx context.Context, s *session) error {
		names, err = s.names(ctx, prefix)
		return err
	})
	return names, err
}

func (s *session) names(ctx context.Context, prefix string) ([]string, error) {
	return column[string](ctx, s, fmt.Sprintf("SELECT DISTINCT c.name FROM %s WHERE l.expires > %s AND SUBSTRING(c.name FROM 1 FOR %d) = %s",
		leasedClaims, s.now, len(prefix), s.name(prefix)))
}

// readWithoutLease runs op on a connection from the pool. A database without the tables has no locks.
func (b *Backend) readWithoutLease(ctx context.Context, op operation) error {
	if b.db == nil {
		return errNoPool()
	}
	return b.limited(ctx, func() error {
		s, err := b.connect(ctx)
		if err != nil {
			return err
		}
		defer s.close()
		if ready, err := s.hasSchema(ctx); !ready {
			return err
		}
		return op(ctx, s)
	})
}

func (l *lease) Break(ctx context.Context, name, key string) error {
	if !isID(key) {
		return nil // no claim has such a key
	}
	return l.call(ctx, func(ctx context.Context, s *session) error {
		_, err := s.write(ctx, "UPDATE ticketlock_claims c SET broken = TRUE WHERE %s AND c.id = '%s'", s.named(name), key)
		return err
	})
}
