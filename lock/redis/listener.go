package redis

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/ticketlock/ticketlock/internal/sleep"
	"github.com/ticketlock/ticketlock/lock/driver"
)

// reconnectAfter is the pause before a broken subscription is made again.
const reconnectAfter = 50 * time.Millisecond

// topic is something to wait for. Word of a claim comes to the inboxes of the
// leases that asked for it; a value or an election has a channel of its own.
type topic struct{ claim, channel string }

// sleeper is one call that waits.
type sleeper struct {
	changed chan struct{} // its topic has changed
	doubt   chan struct{} // a message may have been missed
}

// listener keeps a lease's subscription, and wakes those whom a message concerns.
type listener struct {
	client goredis.UniversalClient
	inbox  string
	period time.Duration // between looks at the server, in case a message is lost
	owner  driver.Owner

	life    context.Context //nolint:containedctx // ends at stop
	stop    context.CancelFunc
	done    sync.WaitGroup
	started chan error    // how the first attempt to subscribe went
	steer   chan struct{} // the wanted channels have changed

	mu       sync.Mutex
	sleepers map[topic]map[*sleeper]struct{}
}

func listen(client goredis.UniversalClient, inbox string, period time.Duration, owner driver.Owner) *listener {
	l := &listener{
		client: client, inbox: inbox, period: period, owner: owner,
		started: make(chan error, 1), steer: make(chan struct{}, 1), sleepers: make(map[topic]map[*sleeper]struct{}),
	}
	l.life, l.stop = context.WithCancel(context.Background())
	l.done.Go(func() {
		for l.life.Err() == nil {
			offer(l.started, l.subscribe())
			sleep.For(l.life, reconnectAfter)
		}
	})
	return l
}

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
	ctx, cancel := context.WithCancel(l.life)
	sub := l.client.Subscribe(ctx, l.inbox)
	var steering sync.WaitGroup
	defer steering.Wait()
	defer cancel()
	steering.Go(func() {
		defer sub.Close()
		l.follow(ctx, sub)
	})

	for pinged := false; ; {
		message, err := sub.ReceiveTimeout(ctx, l.period)
		silent := errors.Is(err, os.ErrDeadlineExceeded) && !pinged
		if pinged = silent; silent {
			err = sub.Ping(ctx)
		}
		if err != nil {
			return err
		}
		l.deliver(message)
	}
}

// follow keeps the subscription to the channels that have sleepers.
func (l *listener) follow(ctx context.Context, sub *goredis.PubSub) {
	subscribed := make(map[string]bool)
	for {
		add, drop := l.difference(subscribed)
		if len(add) > 0 && sub.Subscribe(ctx, add...) != nil || len(drop) > 0 && sub.Unsubscribe(ctx, drop...) != nil {
			return
		}
		select {
		case <-l.steer:
		case <-ctx.Done():
			return
		}
	}
}

// difference updates subscribed to the channels wanted, and returns what it changed.
func (l *listener) difference(subscribed map[string]bool) (add, drop []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for channel := range subscribed {
		if l.sleepers[topic{channel: channel}] == nil {
			drop = append(drop, channel)
			delete(subscribed, channel)
		}
	}
	for t := range l.sleepers {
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
			offer(l.started, nil)
			l.doubtAll()
		} else if m.Kind == "subscribe" {
			l.wake(topic{channel: m.Channel})
		}
	case *goredis.Message:
		if m.Channel != l.inbox {
			l.wake(topic{channel: m.Channel})
		} else if key, ok := strings.CutPrefix(m.Payload, "w"); ok {
			l.wake(topic{claim: key})
		} else if id, ok := strings.CutPrefix(m.Payload, "b"); ok {
			l.owner.Broken(id)
		}
	}
}

// wake only raises doubt about a channel, because all databases of a server share it.
func (l *listener) wake(t topic) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for s := range l.sleepers[t] {
		if t.channel != "" {
			offer(s.doubt, struct{}{})
		} else {
			offer(s.changed, struct{}{})
		}
	}
}

func (l *listener) doubtAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, sleepers := range l.sleepers {
		for s := range sleepers {
			offer(s.doubt, struct{}{})
		}
	}
}

// await blocks until a topic changes. look asks the server how long it is safe
// to sleep, and returns zero if the change has come.
func (l *listener) await(ctx context.Context, topics []topic, look func() (time.Duration, error)) error {
	s := &sleeper{changed: make(chan struct{}, 1), doubt: make(chan struct{}, 1)}
	l.add(s, topics)
	defer l.remove(s, topics)
	for {
		nap, err := look()
		if err != nil || nap <= 0 {
			return err
		}
		select {
		case <-s.changed:
			return nil
		case <-s.doubt:
		case <-time.After(min(nap, l.period)):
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

func (l *listener) add(s *sleeper, topics []topic) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, t := range topics {
		if l.sleepers[t] == nil {
			l.sleepers[t] = make(map[*sleeper]struct{})
			l.resteer(t)
		}
		l.sleepers[t][s] = struct{}{}
	}
}

func (l *listener) remove(s *sleeper, topics []topic) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, t := range topics {
		if delete(l.sleepers[t], s); len(l.sleepers[t]) == 0 {
			delete(l.sleepers, t)
			l.resteer(t)
		}
	}
}

func (l *listener) resteer(t topic) {
	if t.channel != "" {
		offer(l.steer, struct{}{})
	}
}
