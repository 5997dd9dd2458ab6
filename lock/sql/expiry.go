package sql

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
	"github.com/ticketlock/ticketlock/lock/internal/expiry"
)

// The database's clock can jump, so it never ends a lease by itself. We delete
// another's lease only when we have seen it go unrenewed for its whole length, as
// package expiry explains. All that this needs is kept in the row's two columns,
// because clients may lack the right to add more.

// leaseID is a lease's length in units of ttlUnit, followed by 32 random bits.
// Earlier releases drew all 63 bits at random, and so are all but sure to have larger ids.
type leaseID int64

const (
	ttlUnit    = 100 * time.Millisecond
	longestTTL = time.Hour
	maxLeaseID = leaseID(longestTTL/ttlUnit+1)<<32 - 1
)

func newLeaseID(ttl time.Duration) leaseID {
	return leaseID((ttl+ttlUnit-1)/ttlUnit)<<32 | leaseID(rand.Uint32())
}

// ttl returns 0 if the id does not tell.
func (id leaseID) ttl() time.Duration {
	if id > maxLeaseID {
		return 0
	}
	return time.Duration(id>>32) * ttlUnit
}

func (id leaseID) literal() string { return fmt.Sprint(int64(id)) }

func (s *session) insertLease(ctx context.Context, ttl time.Duration) (leaseID, error) {
	for {
		id := newLeaseID(ttl)
		inserted, err := s.write(ctx, s.insertNew, "ticketlock_leases (id, expires)", fmt.Sprintf("%d, %s + %d", id, s.now, ttl.Microseconds()+1))
		if inserted || err != nil {
			return id, err
		}
	}
}

// A lease's stamp is the low 40 bits of expires. A client that closes before it
// has finished timing a lapsed lease leaves the rest to the next one, by setting
// expires to -(stamp<<22 | milliseconds left). A renewal overwrites that.
const (
	stampMask     = 1<<40 - 1
	countdownBits = 22
	stampSQL      = "CASE WHEN expires < 0 THEN (-expires) >> 22 ELSE expires & 1099511627775 END"
)

// leaseRow is a lease as a query saw it.
type leaseRow struct {
	id      leaseID
	expires int64
	now     int64 // the database's clock
}

// lapsed reports whether the lease has run out by the database's clock.
func (r leaseRow) lapsed() bool { return r.expires <= r.now }

// length is how long the lease may last after a renewal. It is at least assumed if the id does not tell.
func (r leaseRow) length(assumed time.Duration) time.Duration {
	if ttl := r.id.ttl(); ttl > 0 {
		return ttl
	}
	return max(assumed, time.Duration(min(max(r.expires-r.now, 0), longestTTL.Microseconds()))*time.Microsecond)
}

func (r leaseRow) sighting(assumed time.Duration) expiry.Sighting[leaseID] {
	if r.expires < 0 {
		left := time.Duration(-r.expires&(1<<countdownBits-1)) * time.Millisecond
		return expiry.Sighting[leaseID]{Lease: r.id, Stamp: -r.expires >> countdownBits, Left: left}
	}
	return expiry.Sighting[leaseID]{Lease: r.id, Stamp: r.expires & stampMask, Left: r.length(assumed)}
}

func (s *session) leaseRows(ctx context.Context, condition string) ([]leaseRow, error) {
	return collect(ctx, s, "SELECT id, expires, "+s.now+" FROM ticketlock_leases WHERE "+condition,
		func(r *leaseRow) []any { return []any{&r.id, &r.expires, &r.now} })
}

// observe times other clients' leases, and returns how soon they should be read again.
func (l *lease) observe(rows ...leaseRow) time.Duration {
	soonest := longestTTL
	sightings := make([]expiry.Sighting[leaseID], 0, len(rows))
	for _, r := range rows {
		if r.id != l.id {
			sightings = append(sightings, r.sighting(l.ttl))
			soonest = min(soonest, r.length(l.ttl)/expiry.Checks)
		}
	}
	return min(soonest, max(l.others.Observe(sightings...), 0)+time.Millisecond)
}

// endDeadLeases deletes the leases that we have seen go unrenewed for long enough.
// One of unknown length must also have lapsed.
func (l *lease) endDeadLeases(ctx context.Context, s *session) error {
	due := l.others.TakeDue()
	for some := range slices.Chunk(due, driver.MaxGroup) {
		_, err := s.write(ctx, "DELETE FROM ticketlock_leases WHERE %s AND (id <= %d OR expires <= %s)", unrenewed(some), maxLeaseID, s.now)
		if err != nil {
			l.others.Observe(due...)
			return err
		}
	}
	return nil
}

// unrenewed is the condition that a lease is among these, and still has the stamp that was seen.
func unrenewed(sightings []expiry.Sighting[leaseID]) string {
	ids := list(sightings, func(seen expiry.Sighting[leaseID]) string { return seen.Lease.literal() })
	stamps := byLease(sightings, func(seen expiry.Sighting[leaseID]) int64 { return seen.Stamp })
	return fmt.Sprintf("id IN (%s) AND %s = %s", ids, stampSQL, stamps)
}

// byLease is an expression that has a value of its own for each lease.
func byLease(sightings []expiry.Sighting[leaseID], value func(expiry.Sighting[leaseID]) int64) string {
	var cases strings.Builder
	for _, seen := range sightings {
		fmt.Fprintf(&cases, " WHEN %d THEN %d", seen.Lease, value(seen))
	}
	return "CASE id" + cases.String() + " END"
}

// saveCountdowns stores how far we have come in timing the lapsed leases.
// Otherwise they would never end where no client lives for as long as a lease.
func (l *lease) saveCountdowns(ctx context.Context, s *session, lapsed []leaseRow) error {
	stored := make(map[leaseID]time.Duration, len(lapsed))
	for _, r := range lapsed {
		stored[r.id] = r.sighting(l.ttl).Left
	}
	advanced := slices.DeleteFunc(l.others.All(), func(seen expiry.Sighting[leaseID]) bool {
		return seen.Left+2*time.Millisecond >= stored[seen.Lease]
	})
	for some := range slices.Chunk(advanced, driver.MaxGroup) {
		countdowns := byLease(some, func(seen expiry.Sighting[leaseID]) int64 {
			return -(seen.Stamp<<countdownBits | (seen.Left.Milliseconds() + 1))
		})
		if _, err := s.write(ctx, "UPDATE ticketlock_leases SET expires = %s WHERE %s", countdowns, unrenewed(some)); err != nil {
			return err
		}
	}
	return nil
}
