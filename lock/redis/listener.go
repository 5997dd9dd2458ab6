package redis

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/ticketlock/ticketlock/internal/connect/redisconn"
	"github.com/ticketlock/ticketlock/internal/sleep"
	"github.com/ticketlock/ticketlock/lock/driver"
)

const (
	reconnectAfter = 50 * time.Millisecond  // before a broken subscription is made again
	noRoomFor      = 5 * time.Second        // the same, if the server had no room for it
	pollEvery      = 100 * time.Millisecond // how often waiters look meanwhile
)

var errGaveWay = errors.New("the subscription gave its connection to other calls")

// topic is something to wait for. A message about a claim comes to the inboxes of the
// leases that asked for it; a value or an election has a channel of its own.
type topic struct{ claim, channel string }

// waiter is one call that waits.
type waiter struct {
	changed chan struct{} // its topic has changed
	recheck chan struct{} // a message may have been missed
}

// listener keeps a lease's subscription, and wakes those whom a message concerns.
type listener struct {
	client goredis.UniversalClient
	inbox  string
	period time.Duration // between looks at the server, in case a message is lost
	owner  driver.Owner
	first  func(id string) // takes word that one of the lease's claims heads its queue

	life    context.Context //nolint:containedctx // ends at stop
	stop    context.CancelFunc
	done    sync.WaitGroup
	started chan error    // how the first attempt to subscribe went
	wanted  chan struct{} // the wanted channels have changed
	yield   chan struct{} // calls need the subscription's connection
	polling atomic.Bool   // the server has no connection or no memory to spare for a subscription

	mu      sync.Mutex
	waiters map[topic]map[*waiter]struct{}
}

func listen(client goredis.UniversalClient, inbox string, period time.Duration, owner driver.Owner, first func(id string)) *listener {
	l := &listener{
		client: client, inbox: inbox, period: period, owner: owner, first: first,
		started: make(chan error, 1), wanted: make(chan struct{}, 1), yield: make(chan struct{}),
		waiters: make(map[topic]map[*waiter]struct{}),
	}
	l.life, l.stop = context.WithCancel(context.Background())
	l.done.Go(l.keepSubscribed)
	return l
}

func (l *listener) keepSubscribed() {
	for l.life.Err() == nil {
		err, pause := l.subscribe(), reconnectAfter
		if errors.Is(err, redisconn.ErrFull) || errors.Is(err, errGaveWay) || goredis.IsOOMError(err) {
			err, pause = nil, noRoomFor
			l.polling.Store(true)
			l.recheckAll()
		}
		offer(l.started, err)
		sleep.For(l.life, pause)
	}
}

// giveWay ends the subscription for a while, so that a full server has room for a call.
func (l *listener) giveWay() { offer(l.yield, struct{}{}) }

func offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}

func (l *listener) awaitStart(ctx context.Context) error {
	select {
	case err := <-l.started:
		return classify(err)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// subscribe serves one connection until it fails, or stays silent after a ping.
func (l *listener) subscribe() error {
	ctx, cancel := context.WithCancelCause(l.life)
	sub := l.client.Subscribe(ctx, l.inbox)
	var following sync.WaitGroup
	defer following.Wait()
	defer cancel(nil)
	following.Go(func() {
		defer sub.Close()
		cancel(l.follow(ctx, sub))
	})

	for pinged := false; ; {
		message, err := sub.ReceiveTimeout(ctx, l.period)
		silent := errors.Is(err, os.ErrDeadlineExceeded) && !pinged
		if pinged = silent; silent {
			err = sub.Ping(ctx)
		}
		if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		l.deliver(message)
	}
}

// follow keeps the subscription to the channels that have waiters.
func (l *listener) follow(ctx context.Context, sub *goredis.PubSub) error {
	subscribed := make(map[string]bool)
	for {
		add, drop := l.difference(subscribed)
		var err error
		if len(add) > 0 {
			err = sub.Subscribe(ctx, add...)
		}
		if len(drop) > 0 && err == nil {
			err = sub.Unsubscribe(ctx, drop...)
		}
		if err != nil {
			return err
		}
		select {
		case <-l.wanted:
		case <-l.yield:
			return errGaveWay
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// difference updates subscribed to the channels wanted, and returns what it changed.
func (l *listener) difference(subscribed map[string]bool) (add, drop []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for channel := range subscribed {
		if l.waiters[topic{channel: channel}] == nil {
			drop = append(drop, channel)
			delete(subscribed, channel)
		}
	}
	for t := range l.waiters {
		if t.channel != "" && !subscribed[t.channel] {
			add, subscribed[t.channel] = append(add, t.channel), true
		}
	}
	return add, drop
}

func (l *listener) deliver(message any) {
	switch m := message.(type) {
	case *goredis.Subscription: // whatever was published before it is lost
		if m.Channel == l.inbox {
			l.polling.Store(false)
			offer(l.started, nil)
			l.recheckAll()
		} else if m.Kind == "subscribe" {
			l.recheck(topic{channel: m.Channel})
		}
	case *goredis.Message:
		if m.Channel != l.inbox {
			l.recheck(topic{channel: m.Channel})
		} else if key, ok := strings.CutPrefix(m.Payload, "w"); ok {
			l.wake(topic{claim: key})
		} else if id, ok := strings.CutPrefix(m.Payload, "f"); ok {
			l.first(id)
		} else if id, ok := strings.CutPrefix(m.Payload, "b"); ok {
			l.owner.Broken(id)
		}
	}
}

// wake ends the waits on a topic.
func (l *listener) wake(t topic) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for w := range l.waiters[t] {
		offer(w.changed, struct{}{})
	}
}

// recheck has a topic's waiters ask the server. A message on a channel proves no
// more than that, because all databases of a server share their channels.
func (l *listener) recheck(t topic) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for w := range l.waiters[t] {
		offer(w.recheck, struct{}{})
	}
}

func (l *listener) recheckAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, waiters := range l.waiters {
		for w := range waiters {
			offer(w.recheck, struct{}{})
		}
	}
}

// await blocks until a topic changes. look asks the server how long it is safe
// to sleep, and returns zero if the change has come.
func (l *listener) await(ctx context.Context, topics []topic, look func() (time.Duration, error)) error {
	w := &waiter{changed: make(chan struct{}, 1), recheck: make(chan struct{}, 1)}
	l.add(w, topics)
	defer l.remove(w, topics)
	for {
		pause, err := look()
		if err != nil || pause <= 0 {
			return err
		}
		if l.polling.Load() {
			pause = min(pause, pollEvery)
		}
		select {
		case <-w.changed:
			return nil
		case <-w.recheck:
		case <-time.After(min(pause, l.period)):
		case <-l.life.Done():
			return driver.ErrExpired
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// awaitChannel blocks until changed says yes, and asks it after each message on the channel.
func (l *listener) awaitChannel(ctx context.Context, channel string, changed func() (bool, error)) error {
	return l.await(ctx, []topic{{channel: channel}}, func() (time.Duration, error) {
		if yes, err := changed(); yes || err != nil {
			return 0, err
		}
		return l.period, nil
	})
}

func (l *listener) add(w *waiter, topics []topic) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, t := range topics {
		if l.waiters[t] == nil {
			l.waiters[t] = make(map[*waiter]struct{})
			l.noteWanted(t)
		}
		l.waiters[t][w] = struct{}{}
	}
}

func (l *listener) remove(w *waiter, topics []topic) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, t := range topics {
		if delete(l.waiters[t], w); len(l.waiters[t]) == 0 {
			delete(l.waiters, t)
			l.noteWanted(t)
		}
	}
}

func (l *listener) noteWanted(t topic) {
	if t.channel != "" {
		offer(l.wanted, struct{}{})
	}
}
