package sql

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// topic is a name's queue, or its value.
type topic struct {
	name  string
	value bool
}

// sleeper is a call of Await or AwaitValue.
type sleeper struct {
	claims  []driver.Claim
	version int64
	woken   chan error
}

func (s *sleeper) wake(err error) {
	select {
	case s.woken <- err:
	default:
	}
}

// watch is what the sleepers on one topic share.
type watch struct {
	topic
	sleepers map[*sleeper]struct{}
	// It must be read at due, and may be from ripe on, along with others.
	// Both are zero while it is being read.
	ripe, due time.Time

	// Only the poller uses these.
	front string // the first claim, when last seen
	moved time.Time
}

// watches are all that a lease waits for. The poller finds every change; word
// from the listener or from our own commits only makes that sooner.
type watches struct {
	urgent chan struct{} // tells the poller that something is due now
	needed chan struct{} // tells the listener that somebody waits

	mu        sync.Mutex
	topics    map[topic]*watch
	byClaim   map[string][]*sleeper
	listening bool
}

func newWatches() *watches {
	return &watches{
		urgent:  make(chan struct{}, 1),
		needed:  make(chan struct{}, 1),
		topics:  make(map[topic]*watch),
		byClaim: make(map[string][]*sleeper),
	}
}

func (l *lease) Await(ctx context.Context, name string, claims []driver.Claim) error {
	return l.await(ctx, topic{name: name}, &sleeper{claims: claims})
}

func (l *lease) AwaitValue(ctx context.Context, name string, version int64) error {
	return l.await(ctx, topic{name: name, value: true}, &sleeper{version: version})
}

func (l *lease) await(ctx context.Context, t topic, s *sleeper) error {
	s.woken = make(chan error, 1)
	l.watches.add(t, s)
	defer l.watches.remove(t, s)
	select {
	case err := <-s.woken:
		return err
	case <-l.life.Done():
		return driver.ErrExpired
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (ws *watches) add(t topic, s *sleeper) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w := ws.topics[t]
	if w == nil {
		w = &watch{topic: t, sleepers: make(map[*sleeper]struct{}), moved: time.Now()}
		ws.topics[t] = w
	}
	w.sleepers[s] = struct{}{}
	for _, c := range s.claims {
		ws.byClaim[c.Key] = append(ws.byClaim[c.Key], s)
	}
	ws.hurry(w) // the change may have come already
	signal(ws.needed)
}

func (ws *watches) remove(t topic, s *sleeper) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if delete(ws.topics[t].sleepers, s); len(ws.topics[t].sleepers) == 0 {
		delete(ws.topics, t)
	}
	for _, c := range s.claims {
		ws.byClaim[c.Key] = slices.DeleteFunc(ws.byClaim[c.Key], func(other *sleeper) bool { return other == s })
		if len(ws.byClaim[c.Key]) == 0 {
			delete(ws.byClaim, c.Key)
		}
	}
}

// hurry needs the mutex.
func (ws *watches) hurry(w *watch) {
	w.due = time.Now()
	w.ripe = w.due
	signal(ws.urgent)
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (ws *watches) claimChanged(id string) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, s := range ws.byClaim[id] {
		s.wake(nil)
	}
}

func (ws *watches) valueChanged(stripe int) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for t, w := range ws.topics {
		if t.value && stripeOf(t.name) == stripe {
			ws.hurry(w)
		}
	}
}

// hearer takes a listener's news.
type hearer interface {
	// setListening says whether notifications arrive from now on.
	setListening(on bool)
	// heard takes a payload: the id of a claim, or the stripe of a value.
	heard(payload string)
}

func (ws *watches) heard(payload string) {
	if isID(payload) {
		ws.claimChanged(payload)
	} else if stripe, err := strconv.Atoi(payload); err == nil {
		ws.valueChanged(stripe)
	}
}

func (ws *watches) setListening(on bool) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.listening = on
	for _, w := range ws.topics {
		ws.hurry(w) // something may have gone unheard
	}
}

// reading is a watch on its way to the database. It speaks only for the
// sleepers that were there before: a later one may know of later claims.
type reading struct {
	*watch
	earlier   []*sleeper
	listening bool
}

// takeRipe returns the watches to read now. If none is due, it returns when one will be.
func (ws *watches) takeRipe(now time.Time) (ripe []reading, wait time.Duration) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	wait = time.Hour
	for _, w := range ws.topics {
		wait = min(wait, w.due.Sub(now))
	}
	if wait > 0 {
		return nil, wait
	}
	for _, w := range ws.topics {
		if !w.ripe.After(now) {
			w.ripe, w.due = time.Time{}, time.Time{}
			ripe = append(ripe, reading{w, slices.Collect(maps.Keys(w.sleepers)), ws.listening})
		}
	}
	return ripe, 0
}

// rest puts off a watch's next reading, unless it was hurried during this one.
func (ws *watches) rest(w *watch, pause time.Duration) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if now := time.Now(); w.due.IsZero() {
		w.ripe, w.due = now.Add(pause/2), now.Add(pause)
	}
}
