package redis

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/ticketlock/ticketlock/internal/connect/redisconn"
	"github.com/ticketlock/ticketlock/internal/sleep"
	"github.com/ticketlock/ticketlock/lock/driver"
	"github.com/ticketlock/ticketlock/lock/internal/expiry"
)

// lease has connections of its own, so that closing it ends its calls, and the
// next lease looks for the master afresh.
type lease struct {
	layout
	id     string
	ttl    time.Duration
	maxTTL time.Duration
	owner  driver.Owner
	server atomic.Pointer[survey] // as at the start
	others expiry.Tracker[string]

	calls    goredis.UniversalClient
	spare    goredis.UniversalClient // for the renewals that calls cannot take; it connects on first use
	useSpare atomic.Bool             // changes sides whenever a renewal fails
	listener *listener
	free     func()

	mu     sync.Mutex
	claims map[string]*ownClaim // by id
	sent   int64                // the number of the last commit
}

// Open implements [driver.Backend]. It fails with [driver.ErrRefused] if the
// server may evict keys that have no expiry.
func (b *Backend) Open(ctx context.Context, ttl time.Duration, owner driver.Owner) (driver.Lease, error) {
	l := &lease{
		layout: newLayout(b.namespace), id: rand.Text()[:leaseSize], ttl: ttl, maxTTL: b.maxTTL,
		owner: owner, claims: make(map[string]*ownClaim),
	}
	l.calls = dial(b.model, 0, l.checkConnection)
	s, err := takeSurvey(ctx, l.calls)
	if err == nil {
		err = s.refusal()
	}
	if err != nil {
		return nil, errors.Join(err, l.calls.Close())
	}
	l.server.Store(&s)
	if s.forgets != "" || s.replicated {
		l.ttl = min(ttl, b.maxTTL)
	}
	l.spare = dial(b.model, l.ttl/10, l.checkConnection) // so each renewal on it dials again
	l.listener = listen(l.calls, l.inbox(l.id), l.ttl/2, owner, l.noteFirst)
	l.free = sync.OnceFunc(l.disconnect)

	var sightings []any
	if err = l.listener.awaitStart(ctx); err == nil {
		sightings, err = l.run(ctx, openScript, l.ttl.Microseconds(), b.maxTTL.Microseconds(), s.forgets == "").Slice()
	}
	if err != nil {
		l.free()
		return nil, err
	}
	l.observe(sightings)
	return l, nil
}

// checkConnection gives up the lease if the server's settings have become weaker,
// as in a restart after CONFIG SET. The next lease is then refused, or is opened
// on the weaker terms. The connection stays usable, to close this one.
func (l *lease) checkConnection(ctx context.Context, conn *goredis.Conn) error {
	s := l.server.Load()
	if s == nil {
		return nil // this one is for the survey
	}
	return redisconn.OnConnect(func(now redisconn.Settings) error {
		if s.weakenedBy(now) {
			l.owner.Expired()
		}
		return nil
	})(ctx, conn)
}

func (l *lease) disconnect() {
	l.listener.stop()
	_ = l.calls.Close() // a connection that fails to close is gone all the same
	_ = l.spare.Close()
	l.listener.done.Wait()
}

// run calls a script that starts with the prelude.
func (l *lease) run(ctx context.Context, script *goredis.Script, args ...any) *goredis.Cmd {
	return l.eval(ctx, l.calls, script, l.keys, append([]any{l.id}, args...)...)
}

// eval is evalInline that returns as soon as ctx ends.
func (l *lease) eval(ctx context.Context, client goredis.UniversalClient, script *goredis.Script, keys []string, args ...any) *goredis.Cmd {
	return goredis.NewCmdResult(interruptibly(ctx, func() (any, error) {
		return l.evalInline(ctx, client, script, keys, args).Result()
	}))
}

// evalInline runs a script at most once. If the server takes no more connections,
// it waits for one of the lease's own to be free.
func (l *lease) evalInline(ctx context.Context, client goredis.UniversalClient, script *goredis.Script, keys []string, args []any) *goredis.Cmd {
	cmd := script.Run(ctx, client, keys, args...)
	for errors.Is(cmd.Err(), redisconn.ErrFull) {
		if l.calls.PoolStats().TotalConns == 0 {
			l.listener.giveWay()
			break
		}
		if !sleep.For(ctx, 10*time.Millisecond) {
			break
		}
		cmd = script.Run(ctx, l.calls, keys, args...)
	}
	if cluster, ok := client.(*goredis.ClusterClient); ok && cmd.Err() != nil {
		if _, answered := errors.AsType[goredis.Error](cmd.Err()); !answered {
			cluster.ReloadState(ctx) // a silent master may have been replaced
		}
	}
	return cmd
}

func (l *lease) TTL() time.Duration { return l.ttl }

func (l *lease) Renew(ctx context.Context) (time.Time, error) {
	sent := time.Now()
	sightings, err := l.eval(ctx, l.renewalClient(), renewScript, l.keys, l.id, l.ttl.Microseconds()).Slice()
	if err != nil {
		l.useSpare.Store(!l.useSpare.Load())
		return sent, err
	}
	l.observe(sightings)
	_ = l.expireDue(ctx) // the renewal stands, and the next one tries this again
	return sent, nil
}

// renewalClient saves the server a connection, unless the pool is busy or has
// just failed. Under Sentinel a replaced master takes writes for some seconds
// more, so each renewal dials again, which asks Sentinel who the master is.
func (l *lease) renewalClient() goredis.UniversalClient {
	pool := l.calls.PoolStats()
	if l.server.Load().sentinel || l.useSpare.Load() || pool.TotalConns >= pool.IdleConns+poolSize/2 {
		return l.spare
	}
	return l.calls
}

func (l *lease) Close(ctx context.Context) error {
	defer l.free()
	sightings := l.others.All()
	args := appendSightings([]any{len(sightings)}, sightings)
	places, _ := l.known() // the script finds any others
	for _, p := range places {
		args = append(args, p.String())
	}
	if err := l.run(ctx, closeScript, args...).Err(); err != nil {
		return fmt.Errorf("end the lease: %w", err)
	}
	return nil
}
