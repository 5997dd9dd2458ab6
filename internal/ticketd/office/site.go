package office

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// Options configure an Office. The zero value gives the defaults.
type Options struct {
	// Patience bounds the wait for the lock, and for each answer of the store. Default 4 s.
	Patience time.Duration
	// MaxQueue bounds the commands that wait for one sale. Default 20,000.
	MaxQueue int
	// Now is the clock that stamps entries. Default time.Now.
	Now func() time.Time
	// Log hears when a sale begins to fail, and when it recovers. Default: nobody does.
	Log *slog.Logger
	// Observer hears of every answer and batch. Default: nobody does.
	Observer Observer
}

// A site is what all parts of an office share.
type site struct {
	Options
	store ledger.Store
	ctx   context.Context // ends at Close
	stop  context.CancelFunc

	doubtful atomic.Bool // a batch has failed since Ready last saw the store take a write

	spawning sync.Mutex
	workers  sync.WaitGroup
}

// spawn runs work in a goroutine that Close waits for. After Close, when all
// work fails at once, it runs it in the caller's.
func (s *site) spawn(work func()) {
	s.spawning.Lock()
	open := s.ctx.Err() == nil
	if open {
		s.workers.Go(work)
	}
	s.spawning.Unlock()
	if !open {
		work()
	}
}

func newSite(store ledger.Store, options Options) *site {
	options.Patience = cmp.Or(options.Patience, 4*time.Second)
	options.MaxQueue = cmp.Or(options.MaxQueue, 20_000)
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	options.Observer = cmp.Or[Observer](options.Observer, unobserved{})
	if options.Now == nil {
		options.Now = time.Now
	}
	s := &site{Options: options, store: store}
	s.ctx, s.stop = context.WithCancel(context.Background())
	return s
}

// Close fails whatever is still queued, and waits for the goroutines to end. It
// leaves the store open.
func (s *site) Close() {
	s.spawning.Lock()
	s.stop()
	s.spawning.Unlock()
	s.workers.Wait()
}
