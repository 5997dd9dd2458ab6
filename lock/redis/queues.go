package redis

import (
	"context"
	"slices"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
	"github.com/ticketlock/ticketlock/lock/internal/expiry"
)

func (l *lease) Ahead(ctx context.Context, name, id string) ([]driver.Claim, error) {
	mine, first := l.keyOf(id)
	if first {
		return nil, nil
	}
	args := []any{name}
	if mine != "" {
		args = append(args, mine)
	}
	reply, err := l.run(ctx, aheadScript, args...).Slice()
	if err != nil {
		return nil, err
	}
	queue := parseQueue(number(reply[0]) > 0, reply[1])
	switch last := len(queue) - 1; {
	case id == "":
		return queue, nil
	case last < 0 || queue[last].Key != mine:
		return nil, driver.ErrGone
	default:
		return queue[:last], nil
	}
}

func (l *lease) Await(ctx context.Context, name string, claims []driver.Claim) error {
	if len(claims) == 0 {
		return l.awaitCandidate(ctx, name)
	}
	topics, args := make([]topic, len(claims)), []any{name, expiry.Checks}
	for i, c := range claims {
		topics[i], args = topic{claim: c.Key}, append(args, c.Key, c.String(), c.Unconfirmed)
	}
	return l.listener.await(ctx, topics, func() (time.Duration, error) {
		if err := l.expireDue(ctx); err != nil {
			return 0, err
		}
		reply, err := l.run(ctx, watchScript, args...).Slice()
		if err != nil {
			return 0, err
		}
		due := max(l.observe(reply[1:]), time.Millisecond)
		return min(microseconds(reply[0]), due), nil
	})
}

func (l *lease) awaitCandidate(ctx context.Context, name string) error {
	return l.listener.awaitChannel(ctx, l.candidates(name), func() (bool, error) {
		queue, err := l.Ahead(ctx, name, "")
		return slices.ContainsFunc(queue, func(c driver.Claim) bool { return c.Kind == driver.Candidate }), err
	})
}
