package sql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

const leasedClaims = "ticketlock_claims c JOIN ticketlock_leases l ON l.id = c.lease"

// entry is a claim whose lease has a row.
type entry struct {
	name, id, shape string
	serial          int64
	lease           leaseRow
	joined          int64 // by the database's clock
	broken          bool
	note            []byte
	instance        int64 // of the server that listed it
}

func (e entry) claim() driver.Claim {
	return driver.Claim{Key: e.id, Shape: driver.ParseShape(e.shape), Unconfirmed: e.lease.lapsed()}
}

// claimsOf lists a queue as package driver wants it.
func claimsOf(queue []entry, paused bool) []driver.Claim {
	claims := make([]driver.Claim, 0, len(queue))
	if paused {
		claims = append(claims, driver.PauseClaim())
	}
	for _, e := range queue {
		claims = append(claims, e.claim())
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

// entries lists the claims that meet a condition, first to last.
func (s *session) entries(ctx context.Context, notes, condition string) ([]entry, error) {
	query := fmt.Sprintf("SELECT c.name, c.id, c.shape, c.serial, c.lease, l.expires, %s, c.joined, c.broken, %s, %s FROM %s WHERE %s",
		s.now, notes, s.instance, leasedClaims, condition)
	queue, err := collect(ctx, s, query, func(e *entry) []any {
		return []any{&e.name, &e.id, &e.shape, &e.serial, &e.lease.id, &e.lease.expires, &e.lease.now, &e.joined, &e.broken, &e.note, &e.instance}
	})
	sortQueue(queue)
	return queue, err
}

// listing is the claims of one queue or several.
type listing struct {
	entries []entry
	paused  bool
	recheck time.Duration // how soon their leases should be read again
}

// list is [session.entries] for a client that takes part: it first ends the leases
// that it knows to be dead, and afterwards times those that it saw.
func (l *lease) list(ctx context.Context, s *session, notes, condition string) (listing, error) {
	if err := l.endDeadLeases(ctx, s); err != nil {
		return listing{}, err
	}
	known, err := l.refreshPause(ctx, s, l.server.Load())
	if err != nil {
		return listing{}, err
	}
	entries, err := s.entries(ctx, notes, condition)
	if err != nil {
		return listing{}, err
	}
	if len(entries) > 0 && entries[0].instance != known.instance {
		if err := l.checkServer(ctx, s); err != nil {
			return listing{}, err
		}
		return l.list(ctx, s, notes, condition)
	}
	leases := make([]leaseRow, len(entries))
	for i, e := range entries {
		leases[i] = e.lease
	}
	return listing{entries, known.paused, l.observe(leases...)}, nil
}

func (l *lease) readListing(ctx context.Context, notes, condition string) (found listing, err error) {
	err = l.read(ctx, func(ctx context.Context, s *session) error {
		found, err = l.list(ctx, s, notes, condition)
		return err
	})
	if err != nil {
		return listing{}, err
	}
	return found, nil
}

func (l *lease) Ahead(ctx context.Context, name, id string) ([]driver.Claim, error) {
	condition := l.backend.dialect.named(name)
	if id == "" {
		found, err := l.readListing(ctx, withoutNotes, condition)
		return claimsOf(found.entries, found.paused), err
	}
	if !isID(id) {
		return nil, driver.ErrGone
	}
	if l.isAnnouncedFirst(id) {
		return nil, nil
	}
	found, err := l.readListing(ctx, withoutNotes, fmt.Sprintf(
		"%s AND c.serial <= (SELECT serial FROM ticketlock_claims WHERE stripe = %d AND id = '%s')", condition, stripeOf(name), id))
	if err != nil {
		return nil, err
	}
	place := placeOf(found.entries, id)
	if place < 0 {
		return nil, driver.ErrGone
	}
	return claimsOf(found.entries[:place], found.paused), nil
}

// isAnnouncedFirst reports whether a release has already told us all that [lease.readListing]
// would. It cannot tell that a pause is over, or that a synchronous standby has the release.
func (l *lease) isAnnouncedFirst(id string) bool {
	known := l.server.Load()
	return !known.paused && !known.synchronous && l.watches.takeHead(head{id, strconv.FormatInt(known.instance, 10)})
}
