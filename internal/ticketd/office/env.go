package office

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ticketlock/ticketlock/internal/sleep"
	"github.com/ticketlock/ticketlock/internal/ticketd/follow"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/witness"
	"github.com/ticketlock/ticketlock/lock"
)

// DefaultMemoryBudget is that of Options.
const DefaultMemoryBudget = 512 << 20

// Options configure an Office. The zero value gives the defaults.
type Options struct {
	// Patience bounds the wait for each answer of the store. Default 4 s.
	Patience time.Duration
	// MaxQueue bounds the commands that wait for one sale. Default 20,000.
	MaxQueue int
	// MemoryBudget is the bytes that loaded sales may take before the least
	// recently used are dropped. A sale that is in use stays regardless.
	MemoryBudget int64
	// Witness says where to keep what has been seen of the store. Default: in memory only.
	Witness witness.Places
	// RequireWitness stops sales while a failover of the store could lose orders
	// and the witness cannot be kept in any of its places.
	RequireWitness bool
	// Now is the clock that stamps entries. Default time.Now.
	Now func() time.Time
	// MaxSkew is how far that clock may be from the store's. Default 5 s.
	MaxSkew time.Duration
	// Log hears when something begins to fail, and when it recovers. Default: nobody does.
	Log *slog.Logger
	// Observer hears of every answer and batch. Default: nobody does.
	Observer Observer
}

// An env is what all parts of an office share: settings, servers and a lifetime.
type env struct {
	options Options
	store   ledger.Store
	locks   atomic.Pointer[lock.Client]
	health  health

	// staleWrite is set when a desk that trusted its state meets a conflict.
	staleWrite atomic.Bool

	ctx       context.Context // ends at close
	stop      context.CancelFunc
	enlisting sync.Mutex
	workers   sync.WaitGroup
}

func newEnv(store ledger.Store, options Options) *env {
	options.Patience = cmp.Or(options.Patience, follow.DefaultTimeout)
	options.MaxQueue = cmp.Or(options.MaxQueue, 20_000)
	options.MemoryBudget = cmp.Or(options.MemoryBudget, DefaultMemoryBudget)
	options.MaxSkew = cmp.Or(options.MaxSkew, 5*time.Second)
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	options.Observer = cmp.Or[Observer](options.Observer, unobserved{})
	if options.Now == nil {
		options.Now = time.Now
	}
	e := &env{options: options, store: store}
	e.ctx, e.stop = context.WithCancel(context.Background())
	return e
}

// call returns the context for one call to a server.
func (e *env) call() (context.Context, context.CancelFunc) {
	return context.WithTimeout(e.ctx, e.options.Patience)
}

// workingLocks returns the lock client, or nil while its server is away.
func (e *env) workingLocks() *lock.Client {
	if locks := e.locks.Load(); locks != nil && locks.Err() == nil {
		return locks
	}
	return nil
}

// enlist makes close wait until done is called. Work that begins after close is
// not waited for, and fails at once.
func (e *env) enlist() (done func()) {
	e.enlisting.Lock()
	defer e.enlisting.Unlock()
	if e.ctx.Err() != nil {
		return func() {}
	}
	e.workers.Add(1)
	return e.workers.Done
}

// spawn runs work in a goroutine that close waits for.
func (e *env) spawn(work func()) {
	done := e.enlist()
	go func() {
		defer done()
		work()
	}()
}

// attend is spawn in the caller's own goroutine. A panic still ends the process: an
// HTTP server would recover from it, and go on to show a batch that was half decided.
func (e *env) attend(work func()) {
	defer e.enlist()()
	defer func() {
		if cause := recover(); cause != nil {
			go panic(fmt.Sprintf("%v\n\n%s", cause, debug.Stack()))
			select {}
		}
	}()
	work()
}

// every repeats work, with a pause before each run, until close.
func (e *env) every(pause time.Duration, work func()) {
	e.spawn(func() {
		for sleep.For(e.ctx, pause) {
			work()
		}
	})
}

func (e *env) close() {
	e.enlisting.Lock()
	e.stop()
	e.enlisting.Unlock()
	e.workers.Wait()
}
