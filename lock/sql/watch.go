package sql

import (
	"context"
	"maps"
	"slices"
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
	// It must be read at due, and may be from earliest on, along with others.
	// Both are zero while it is being read.
	earliest, due time.Time
	length        int // of the queue, when last read

	progress progress // only the poller uses it
}

// watches are all that a lease waits for. The poller finds every change.
// Notifications, and our own commits, only make that sooner.
type watches struct {
	urgent chan struct{} // tells the poller that something is due sooner
	added  chan struct{} // tells the listener that somebody waits

	mu        sync.Mutex
	topics    map[topic]*watch
	byClaim   map[string][]*sleeper
	listening bool
	changed   [256]string // ids of claims that lately left or changed, as far as they fit
	heads     [256]head   // the same for claims that a release left first in their queues
}

func newWatches() *watches {
	return &watches{
		urgent:  make(chan struct{}, 1),
		added:   make(chan struct{}, 1),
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
	defer func() {
		if last := l.watches.remove(t, s); last {
			l.connections.recall() // now, so that the release which follows a grant finds the connection free
		}
	}()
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
		w = &watch{topic: t, sleepers: make(map[*sleeper]struct{}), progress: progress{moved: time.Now()}}
		ws.topics[t] = w
	}
	w.sleepers[s] = struct{}{}
	for _, c := range s.claims {
		ws.byClaim[c.Key] = append(ws.byClaim[c.Key], s)
	}
	if ws.mayHaveMissed(s) {
		ws.readWithin(w, leastInterval(w.length))
	} else {
		ws.readWithin(w, minHintedInterval) // most waits end before that, and cost no reading
	}
	signal(ws.added)
}

// mayHaveMissed reports whether what s waits for may have happened with no notification still to come.
func (ws *watches) mayHaveMissed(s *sleeper) bool {
	return !ws.listening || len(s.claims) == 0 || slices.ContainsFunc(s.claims, func(c driver.Claim) bool {
		return *ws.slot(c.Key) == c.Key || c.Unconfirmed || c.Kind == driver.Candidate // those who only observe an election are not notified
	})
}

func (ws *watches) slot(id string) *string { return &ws.changed[stripeOf(id)%len(ws.changed)] }

// remove reports whether nobody waits any more.
func (ws *watches) remove(t topic, s *sleeper) bool {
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
	return len(ws.topics) == 0
}

// readWithin brings a watch's next reading forward. It needs the mutex.
func (ws *watches) readWithin(w *watch, interval time.Duration) {
	now := time.Now()
	if due := now.Add(interval); w.due.IsZero() || due.Before(w.due) {
		w.earliest, w.due = now.Add(interval/2), due
		signal(ws.urgent)
	}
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
	*ws.slot(id) = id
	for _, s := range ws.byClaim[id] {
		s.wake(nil)
	}
}

// head is a claim that was seen first in its queue, and the instance of the server that saw it.
type head struct{ id, instance string }

func (ws *watches) announced(h head) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.heads[stripeOf(h.id)%len(ws.heads)] = h
}

// takeHead reports whether h has been announced since the last call.
func (ws *watches) takeHead(h head) bool {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	slot := &ws.heads[stripeOf(h.id)%len(ws.heads)]
	if *slot != h {
		return false
	}
	*slot = head{}
	return true
}

func (ws *watches) valueChanged(stripe int) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for t, w := range ws.topics {
		if t.value && stripeOf(t.name) == stripe {
			ws.readWithin(w, 0)
		}
	}
}

// reading is a watch whose query is under way. Its result may wake only the sleepers
// that were there before it began, since a later one may wait for a claim that it missed.
type reading struct {
	*watch
	earlier   []*sleeper
	listening bool
}

// takeDue returns the watches to read now. If none is due, it returns when one will be.
func (ws *watches) takeDue(now time.Time) (due []reading, wait time.Duration) {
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
		if !w.earliest.After(now) {
			w.earliest, w.due = time.Time{}, time.Time{}
			due = append(due, reading{w, slices.Collect(maps.Keys(w.sleepers)), ws.listening})
		}
	}
	return due, 0
}

// reschedule sets the next reading of a watch that has just been read.
func (ws *watches) reschedule(w *watch, length int, interval time.Duration) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w.length = length
	ws.readWithin(w, interval)
}
