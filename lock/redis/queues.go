package redis

import (
	"context"
	"slices"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// Commit is one script call, made on the caller's goroutine to save two handovers
// a lock. It ends at the context's deadline or when the lease is closed.
func (l *lease) Commit(ctx context.Context, changes []driver.Change) []driver.Outcome {
	outcomes := make([]driver.Outcome, len(changes))
	args, reporting := l.encode(changes)
	reply, err := evalNow(ctx, l.calls, commitScript, l.keys, args).Slice()
	if err = classify(err); err != nil {
		for i := range outcomes {
			outcomes[i].Err = err
		}
		return outcomes
	}
	serial, paused := number(reply[0]), number(reply[1]) > 0
	for i, c := range changes {
		if c.Op == driver.Join {
			outcomes[i] = driver.Outcome{Serial: serial, Listed: true, Ahead: parseQueue(paused, "")}
		}
	}
	for report := range slices.Chunk(reply[2:], 2) {
		i := reporting[number(report[0])]
		if changes[i].Op == driver.Lower {
			outcomes[i].Err = driver.ErrGone
		} else {
			outcomes[i].Ahead = parseQueue(paused, text(report[1]))
		}
	}
	return outcomes
}

// encode returns the arguments of lua/commit.lua, and which change is at each position that it reports on.
func (l *lease) encode(changes []driver.Change) (args []any, reporting []int) {
	args = make([]any, 3, 3+4*len(changes))
	var leaves, lowers int
	for _, c := range changes {
		if c.Op == driver.Leave {
			args = append(args, l.id+c.ID)
			leaves++
		}
	}
	for i, c := range changes {
		switch c.Op {
		case driver.Lower:
			args, reporting = append(args, l.id+c.ID, c.Shape.String()), append(reporting, i)
			lowers++
		case driver.Join:
			args, reporting = append(args, c.Name, l.id+c.ID, c.Shape.String(), c.Note), append(reporting, i)
		case driver.Leave:
		}
	}
	args[0], args[1], args[2] = l.id, leaves, lowers
	return args, reporting
}

func (l *lease) Ahead(ctx context.Context, name, id string) ([]driver.Claim, error) {
	args := []any{name}
	if id != "" {
		args = append(args, l.id+id)
	}
	reply, err := l.run(ctx, aheadScript, args...).Slice()
	if err != nil {
		return nil, err
	}
	return parseQueue(number(reply[0]) > 0, text(reply[1])), nil
}

func (l *lease) Await(ctx context.Context, name string, claims []driver.Claim) error {
	if len(claims) == 0 {
		return l.awaitCandidate(ctx, name)
	}
	topics, args := make([]topic, len(claims)), make([]any, 0, 2*len(claims))
	for i, c := range claims {
		topics[i], args = topic{claim: c.Key}, append(args, c.Key, c.String())
	}
	return l.listener.await(ctx, topics, func() (time.Duration, error) {
		microseconds, err := l.run(ctx, watchScript, args...).Int64()
		return time.Duration(microseconds) * time.Microsecond, err
	})
}

func (l *lease) awaitCandidate(ctx context.Context, name string) error {
	return l.listener.awaitChannel(ctx, l.candidates(name), func() (bool, error) {
		queue, err := l.Ahead(ctx, name, "")
		return slices.ContainsFunc(queue, func(c driver.Claim) bool { return c.Kind == driver.Candidate }), err
	})
}
