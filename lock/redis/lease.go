package redis

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// lease has connections of its own, so that closing it ends its calls, and the
// next lease looks for the master afresh.
type lease struct {
	layout
	id       string
	ttl      time.Duration
	maxTTL   time.Duration
	calls    goredis.UniversalClient
	renewals goredis.UniversalClient // a pool that nothing else can exhaust
	listener *listener
	free     func()

	mu     sync.Mutex
	stakes map[string]*stake // by id
	sent   int64             // the number of the last commit
}

// Open implements [driver.Backend]. It fails with [driver.ErrRefused] if the
// server may evict keys.
func (b *Backend) Open(ctx context.Context, ttl time.Duration, owner driver.Owner) (driver.Lease, error) {
	calls := dial(b.model, 0)
	s, err := takeSurvey(ctx, calls)
	if err == nil {
		err = s.refusal()
	}
	if err != nil {
		return nil, errors.Join(err, calls.Close())
	}
	if s.forgets != "" || s.replicated {
		ttl = min(ttl, b.maxTTL)
	}
	// A master that Sentinel has replaced takes writes for some seconds more.
	// So each renewal dials again, which asks Sentinel who the master is.
	var maxAge time.Duration
	if s.sentinel {
		maxAge = ttl / 10
	}

	l := &lease{
		layout: newLayout(b.namespace), id: rand.Text()[:leaseSize], ttl: ttl, maxTTL: b.maxTTL,
		calls: calls, renewals: dial(b.model, maxAge), stakes: make(map[string]*stake),
	}
	l.listener = listen(calls, l.inbox(l.id), ttl/2, owner)
	l.free = sync.OnceFunc(l.disconnect)
	if err = l.listener.awaitStart(ctx); err == nil {
		_, err = l.run(ctx, openScript, ttl.Microseconds(), b.maxTTL.Microseconds(), s.forgets == "").Result()
	}
	if err != nil {
		l.free()
		return nil, err
	}
	return l, nil
}

func (l *lease) disconnect() {
	l.listener.stop()
	_ = l.calls.Close() // a connection that fails to close is gone all the same
	_ = l.renewals.Close()
	l.listener.done.Wait()
}

// run calls a script that starts with the prelude.
func (l *lease) run(ctx context.Context, script *goredis.Script, args ...any) *goredis.Cmd {
	return eval(ctx, l.calls, script, l.keys, append([]any{l.id}, args...)...)
}

func eval(ctx context.Context, client goredis.UniversalClient, script *goredis.Script, keys []string, args ...any) *goredis.Cmd {
	return goredis.NewCmdResult(interruptibly(ctx, func() (any, error) {
		return evalNow(ctx, client, script, keys, args).Result()
	}))
}

func evalNow(ctx context.Context, client goredis.UniversalClient, script *goredis.Script, keys []string, args []any) *goredis.Cmd {
	cmd := script.Run(ctx, client, keys, args...)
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
	return sent, eval(ctx, l.renewals, renewScript, l.keys, l.id, l.ttl.Microseconds()).Err()
}

func (l *lease) Close(ctx context.Context) error {
	defer l.free()
	places, _ := l.known() // the script finds any others
	args := make([]any, len(places))
	for i, p := range places {
		args[i] = p.String()
	}
	if err := l.run(ctx, closeScript, args...).Err(); err != nil {
		return fmt.Errorf("end the lease: %w", err)
	}
	return nil
}
