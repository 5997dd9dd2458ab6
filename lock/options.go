package lock

import (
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

// Option adjusts a client. [New] rejects one that makes no sense.
type Option func(*config)

type config struct {
	ttl      time.Duration
	label    string
	strict   bool
	listOnly bool
	log      *slog.Logger
	trace    Trace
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

// WithListOnly makes a client for [Client.Names], [Client.Inspect] and
// [Election.Leader] alone: all else fails with [ErrRefused]. On a SQL backend it
// takes no lease, and needs only the right to SELECT.
func WithListOnly() Option { return func(c *config) { c.listOnly = true } }

// WithLogger reports leases, losses and backend failures. By default nothing is logged.
func WithLogger(log *slog.Logger) Option { return func(c *config) { c.log = log } }

// WithTrace reports every wait and hold, for metrics.
func WithTrace(trace Trace) Option { return func(c *config) { c.trace = trace } }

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
			return c, fmt.Errorf("%w option: it is nil", ErrInvalid)
		}
		option(&c)
	}
	switch {
	case c.ttl < MinTTL || c.ttl > MaxTTL:
		return c, fmt.Errorf("%w ttl %v: it must be between %v and %v", ErrInvalid, c.ttl, MinTTL, MaxTTL)
	case len(c.label) > maxLabel || !utf8.ValidString(c.label):
		return c, fmt.Errorf("%w label: it must be at most %d bytes of UTF-8", ErrInvalid, maxLabel)
	case c.log == nil:
		return c, fmt.Errorf("%w logger: it is nil", ErrInvalid)
	}
	return c, nil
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
