package lock

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"
	"unicode/utf8"
)

// Bounds on a lease's length.
const (
	DefaultTTL = 10 * time.Second
	MinTTL     = 100 * time.Millisecond
	MaxTTL     = time.Hour
)

const maxLabel = 200

var errNilOption = fmt.Errorf("%w option: it is nil", ErrInvalid)

// Option adjusts a client. [New] rejects one that makes no sense.
type Option func(*config)

type config struct {
	ttl      time.Duration
	label    string
	strict   bool
	listOnly bool
	lazy     bool
	log      *slog.Logger
	trace    Trace
	spans    StartSpan
}

// WithTTL asks for a lease of this length instead of [DefaultTTL]. A crashed
// holder blocks others for about that long, and an outage shorter than a quarter
// of it loses nothing. ZooKeeper may grant another length: see [Client.TTL].
func WithTTL(ttl time.Duration) Option { return func(c *config) { c.ttl = ttl } }

// WithLabel attaches up to 200 bytes of text to the client's claims, for [Client.Inspect] to show.
func WithLabel(label string) Option { return func(c *config) { c.label = label } }

// WithStrictOrder gives every request a claim of its own, so that goroutines of
// all clients are served in one order. Every hold then costs two writes.
func WithStrictOrder() Option { return func(c *config) { c.strict = true } }

// WithListOnly makes a client that only reads, as [Client.Names], [Client.Inspect],
// [Client.Records] and [Election.Leader] do: all else fails with [ErrRefused]. On a SQL backend it
// takes no lease, and needs only the right to SELECT.
func WithListOnly() Option { return func(c *config) { c.listOnly = true } }

// WithLazyOpen makes [New] return at once, even if the server is down, and open
// the lease in the background. Until then calls behave as in any outage, and
// [Client.Err] says why.
func WithLazyOpen() Option { return func(c *config) { c.lazy = true } }

// WithLogger reports leases, losses and backend failures. By default nothing is logged.
func WithLogger(log *slog.Logger) Option { return func(c *config) { c.log = log } }

// WithTrace reports every wait and hold, for metrics.
func WithTrace(trace Trace) Option { return func(c *config) { c.trace = trace } }

// WithSpans reports every wait and hold with the caller's context, for tracing.
func WithSpans(start StartSpan) Option { return func(c *config) { c.spans = start } }

// StartSpan is called when a phase of a request starts: "wait", and after a grant
// "hold". It returns a context derived from ctx, and a function that is called
// once at the end of the phase, with the reason if the wait failed or the hold was
// lost. The hold's context derives from that of its span, so the work's spans nest in it.
type StartSpan func(ctx context.Context, phase, name string) (_ context.Context, end func(error))

// Trace follows a client's locks. Its methods are called concurrently, and must be quick.
type Trace interface {
	// Waiting is called when a request starts.
	Waiting(name string)
	// Waited is called when a request ends, with nil if it was granted.
	Waited(name string, took time.Duration, err error)
	// Unlocked is called once for each hold, by Unlock.
	Unlocked(name string, held time.Duration)
	// Lost is called when a hold is lost, whether or not it is ever unlocked.
	Lost(name string)
}

func newConfig(options []Option) (config, error) {
	c := config{ttl: DefaultTTL, log: slog.New(slog.DiscardHandler)}
	for _, option := range options {
		if option == nil {
			return c, errNilOption
		}
		option(&c)
	}
	switch {
	case c.ttl < MinTTL || c.ttl > MaxTTL:
		return c, fmt.Errorf("%w ttl %v: it must be between %v and %v", ErrInvalid, c.ttl, MinTTL, MaxTTL)
	case c.log == nil:
		return c, fmt.Errorf("%w logger: it is nil", ErrInvalid)
	}
	return c, checkLabel(c.label)
}

func checkLabel(label string) error {
	if len(label) > maxLabel || !utf8.ValidString(label) {
		return fmt.Errorf("%w label: it must be at most %d bytes of UTF-8", ErrInvalid, maxLabel)
	}
	return nil
}

// HoldOption adjusts the holds of one handle: see [Mutex.With]. If it makes no
// sense, their requests fail with [ErrInvalid].
type HoldOption func(*request) error

// WaitAtMost limits the wait alone, so that the work in Do has all the time that
// its context allows. Past the limit a request fails with [context.DeadlineExceeded].
func WaitAtMost(limit time.Duration) HoldOption {
	return func(r *request) error {
		if r.waitLimit = limit; limit <= 0 {
			return fmt.Errorf("%w wait %v: it must be above zero; to fail at once, try the lock", ErrInvalid, limit)
		}
		return nil
	}
}

// Label is [WithLabel] for one hold. That hold needs a claim of its own, so it costs two writes.
func Label(label string) HoldOption {
	return func(r *request) error {
		r.note, r.private = owner{Label: label}.note(), true
		return checkLabel(label)
	}
}

func (r request) with(options []HoldOption) request {
	for _, option := range options {
		if option == nil {
			r.invalid = errNilOption
			break
		}
		err := option(&r)
		r.invalid = cmp.Or(r.invalid, err)
	}
	return r
}

// timing derives every delay from the granted length of a lease.
type timing struct{ ttl time.Duration }

// margin is how long before its lease can expire a hold is ended.
func (t timing) margin() time.Duration { return t.ttl / 6 }

// renewEvery is just over a quarter, the gap that ZooKeeper needs between renewals.
func (t timing) renewEvery() time.Duration { return t.ttl * 26 / 100 }

// renewWithin leaves time for another attempt before the holds must end.
func (t timing) renewWithin() time.Duration { return t.ttl / 5 }

// callWithin bounds a round trip other than a renewal.
func (t timing) callWithin() time.Duration { return min(t.ttl/2, 5*time.Second) }

// retryAfter is the pause after a failed call.
func (t timing) retryAfter() time.Duration { return min(t.ttl/50, 100*time.Millisecond) }
