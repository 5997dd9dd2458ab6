package sql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

const leasedClaims = "ticketlock_claims c JOIN ticketlock_leases l ON l.id = c.lease"

// entry is a claim whose lease has a row.
type entry struct {
	name, id, shape string
	lease, serial   int64
	left            int64 // microseconds until its lease runs out
	age             int64 // microseconds
	broken          bool
	note            []byte
}

func (e entry) lapsed() bool { return e.left <= 0 }

func (e entry) claim() driver.Claim {
	return driver.Claim{Key: e.id, Shape: driver.ParseShape(e.shape)}
}

func claimsOf(queue []entry) []driver.Claim {
	claims := make([]driver.Claim, len(queue))
	for i, e := range queue {
		claims[i] = e.claim()
	}
	return claims
}

func sortQueue(queue []entry) {
	slices.SortFunc(queue, func(a, b entry) int { return cmp.Compare(a.serial, b.serial) })
}

func placeOf(queue []entry, id string) int {
	return slices.IndexFunc(queue, func(e entry) bool { return e.id == id })
}

// Whether to read the claims' notes, which only operators need.
const (
	withNotes    = "c.note"
	withoutNotes = "NULL"
)

// entries lists the claims that meet a condition, first to last. It leaves out
// no claim on the clock's word: it reaps the leases that ran out, and looks again.
func (s session) entries(ctx context.Context, notes, condition string) ([]entry, error) {
	query := fmt.Sprintf("SELECT c.name, c.id, c.shape, c.lease, c.serial, l.expires - %[1]s, %[1]s - c.joined, c.broken, %s FROM %s WHERE %s",
		s.now, notes, leasedClaims, condition)
	fields := func(e *entry) []any {
		return []any{&e.name, &e.id, &e.shape, &e.lease, &e.serial, &e.left, &e.age, &e.broken, &e.note}
	}
	queue, err := collect(ctx, s, query, fields)
	if lapsed := lapsedLeases(queue); len(lapsed) > 0 && err == nil {
		if err = s.reap(ctx, lapsed); err == nil {
			queue, err = collect(ctx, s, query, fields)
		}
	}
	sortQueue(queue)
	return queue, err
}

func lapsedLeases(queue []entry) (leases []int64) {
	for _, e := range queue {
		if e.lapsed() {
			leases = append(leases, e.lease)
		}
	}
	return leases
}

func (l *lease) entries(ctx context.Context, notes, condition string) ([]entry, error) {
	return ask(ctx, l, func(ctx context.Context, s session) ([]entry, error) { return s.entries(ctx, notes, condition) })
}

func (l *lease) Ahead(ctx context.Context, name, id string) ([]driver.Claim, error) {
	condition := l.backend.dialect.named(name)
	if id == "" {
		queue, err := l.entries(ctx, withoutNotes, condition)
		return claimsOf(queue), err
	}
	if !isID(id) {
		return nil, driver.ErrGone
	}
	queue, err := l.entries(ctx, withoutNotes, fmt.Sprintf(
		"%s AND c.serial <= (SELECT serial FROM ticketlock_claims WHERE stripe = %d AND id = '%s')", condition, stripeOf(name), id))
	if err != nil {
		return nil, err
	}
	place := placeOf(queue, id)
	if place < 0 {
		return nil, driver.ErrGone
	}
	return claimsOf(queue[:place]), nil
}

func (l *lease) Inspect(ctx context.Context, name string) ([]driver.Record, error) {
	queue, err := l.entries(ctx, withNotes, l.backend.dialect.named(name))
	records := make([]driver.Record, len(queue))
	for i, e := range queue {
		age := time.Duration(max(e.age, 0)) * time.Microsecond
		records[i] = driver.Record{Claim: e.claim(), Serial: e.serial, Note: e.note, Age: age, Broken: e.broken}
	}
	return records, err
}

func (l *lease) Names(ctx context.Context, prefix string) ([]string, error) {
	return ask(ctx, l, func(ctx context.Context, s session) ([]string, error) {
		return column[string](ctx, s, fmt.Sprintf("SELECT DISTINCT c.name FROM %s WHERE l.expires > %s AND SUBSTRING(c.name FROM 1 FOR %d) = %s",
			leasedClaims, s.now, len(prefix), s.name(prefix)))
	})
}

func (l *lease) Break(ctx context.Context, name, key string) error {
	if !isID(key) {
		return nil // no claim has such a key
	}
	return l.call(ctx, func(ctx context.Context, s session) error {
		_, err := s.write(ctx, fmt.Sprintf("UPDATE ticketlock_claims c SET broken = TRUE WHERE %s AND c.id = '%s'", s.named(name), key))
		return err
	})
}
