package sql

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// lease is a row of ticketlock_leases. Running out only stops it from being
// renewed: its claims count until the row is deleted. The row's lock decides
// between a deletion and a renewal in flight, so both cannot succeed.
type lease struct {
	backend *Backend
	id      int64
	ttl     time.Duration

	life    context.Context // ends at Close
	end     context.CancelFunc
	workers sync.WaitGroup
	watches *watches

	mu       sync.Mutex
	reserved *sql.Conn // for renewals; nil while one is using it
}

func newLease(b *Backend, ttl time.Duration) *lease {
	l := &lease{backend: b, id: randomID(), ttl: ttl, watches: newWatches()}
	l.life, l.end = context.WithCancel(context.Background())
	return l
}

func randomID() int64 { return 1 + rand.Int64N(math.MaxInt64) }

func (l *lease) open(ctx context.Context) error {
	err := l.onReserved(ctx, func(ctx context.Context, s session) error {
		if err := s.checkServer(ctx); err != nil {
			return err
		}
		if err := s.ensureSchema(ctx); err != nil {
			return err
		}
		_, err := s.write(ctx, fmt.Sprintf("INSERT INTO ticketlock_leases (id, expires) VALUES (%d, %s + %d)", l.id, s.now, l.micros()))
		return err
	})
	if err == nil {
		l.workers.Go(l.poll)
		l.workers.Go(l.listen)
		l.workers.Go(l.tidyRegularly)
	}
	return err
}

func (l *lease) TTL() time.Duration { return l.ttl }

func (l *lease) micros() int64 { return (l.ttl + time.Microsecond - 1).Microseconds() }

func (l *lease) Renew(ctx context.Context) (time.Time, error) {
	sent := time.Now()
	return sent, l.whileOpen(ctx, l.onReserved, func(ctx context.Context, s session) error {
		// It only ever grows, whatever the clock does and however late a renewal lands.
		renewed, err := s.write(ctx, fmt.Sprintf(
			"UPDATE ticketlock_leases SET expires = GREATEST(expires + 1, %[1]s + %[2]d) WHERE id = %[3]d AND expires > %[1]s AND %[4]s",
			s.now, l.micros(), l.id, s.writable))
		if err == nil && !renewed {
			return driver.ErrExpired
		}
		return err
	})
}

// onReserved runs work on the lease's own connection, which a busy pool cannot take away.
func (l *lease) onReserved(ctx context.Context, work func(context.Context, session) error) (err error) {
	conn := l.swapReserved(nil)
	if conn == nil {
		if conn, err = l.backend.db.Conn(ctx); err != nil {
			return l.backend.classify(err)
		}
	}
	if err = work(ctx, session{l.backend.dialect, conn}); err != nil {
		discard(conn)
	} else if spare := l.swapReserved(conn); spare != nil {
		_ = spare.Close()
	}
	return l.backend.classify(err)
}

// swapReserved returns the connection that is no longer reserved. A closed lease reserves none.
func (l *lease) swapReserved(conn *sql.Conn) *sql.Conn {
	l.mu.Lock()
	defer l.mu.Unlock()
	if conn == nil || l.life.Err() == nil {
		conn, l.reserved = l.reserved, conn
	}
	return conn
}

// route is a way to a connection.
type route func(context.Context, func(context.Context, session) error) error

// whileOpen runs work, and cuts it short if the lease is closed.
func (l *lease) whileOpen(ctx context.Context, via route, work func(context.Context, session) error) error {
	if l.life.Err() != nil {
		return driver.ErrExpired
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.life, cancel)()
	return via(ctx, work)
}

// call is the route of everything but renewals and groups of changes.
func (l *lease) call(ctx context.Context, work func(context.Context, session) error) error {
	return l.whileOpen(ctx, l.backend.inTurn, work)
}

// ask is call for work that has an answer.
func ask[T any](ctx context.Context, l *lease, question func(context.Context, session) (T, error)) (answer T, err error) {
	err = l.call(ctx, func(ctx context.Context, s session) error {
		answer, err = question(ctx, s)
		return err
	})
	return answer, err
}

// patience bounds a call that the lease makes for itself.
func (l *lease) patience() time.Duration { return min(max(l.ttl/2, time.Second), 5*time.Second) }

func (l *lease) Claims(ctx context.Context) ([]driver.Stake, error) {
	return ask(ctx, l, func(ctx context.Context, s session) ([]driver.Stake, error) { return s.stakes(ctx, l.id) })
}

func (s session) stakes(ctx context.Context, lease int64) ([]driver.Stake, error) {
	query := fmt.Sprintf("SELECT name, id, broken FROM ticketlock_claims WHERE lease = %d", lease)
	return collect(ctx, s, query, func(c *driver.Stake) []any { return []any{&c.Name, &c.ID, &c.Broken} })
}

func (l *lease) Close(ctx context.Context) error {
	l.end()
	defer l.stop()
	return l.onReserved(ctx, func(ctx context.Context, s session) error {
		if _, err := s.write(ctx, fmt.Sprintf("DELETE FROM ticketlock_leases WHERE id = %d", l.id)); err != nil {
			return err
		}
		if err := s.removeClaims(ctx, l.id); err != nil {
			return err
		}
		return s.tidy(ctx) // where every client is short-lived, nobody else would
	})
}

func (l *lease) stop() {
	l.end()
	l.workers.Wait()
	if conn := l.swapReserved(nil); conn != nil {
		_ = conn.Close()
	}
}
