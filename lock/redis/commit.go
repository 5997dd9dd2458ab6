package redis

import (
	"context"
	"fmt"
	"slices"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// Commit is one script call, made on the caller's goroutine, which is faster than
// handing it to another. It ends at the context's deadline or when the lease is closed.
func (l *lease) Commit(ctx context.Context, changes []driver.Change) []driver.Outcome {
	outcomes := make([]driver.Outcome, len(changes))
	err := l.resolveDoubts(ctx, changes)
	if err == nil {
		err = l.commit(ctx, changes, outcomes)
	}
	if err != nil {
		for i := range outcomes {
			outcomes[i].Err = err
		}
	}
	return outcomes
}

func (l *lease) commit(ctx context.Context, changes []driver.Change, outcomes []driver.Outcome) error {
	args, reporting := l.encode(changes, outcomes)
	reply, err := l.evalInline(ctx, l.calls, commitScript, l.keys, args).Slice()
	if err != nil {
		return classify(err)
	}
	serial, paused := number(reply[0]), number(reply[1]) > 0
	for i, c := range changes {
		if c.Op == driver.Join {
			outcomes[i] = driver.Outcome{Serial: serial, Listed: true, Ahead: parseQueue(paused, nil)}
		}
	}
	for report := range slices.Chunk(reply[2:], 2) {
		if i := reporting[number(report[0])]; changes[i].Op == driver.Lower {
			outcomes[i].Err = driver.ErrGone
		} else {
			outcomes[i].Ahead = parseQueue(paused, report[1])
		}
	}
	l.record(changes, fmt.Sprintf("%0*d%s", serialSize, serial, l.id))
	return nil
}

// encode returns the arguments of lua/commit.lua, and which change is at each
// position that it reports on. It marks the joins and lowers as in doubt until the reply comes.
func (l *lease) encode(changes []driver.Change, outcomes []driver.Outcome) (args []any, reporting []int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	args, reporting = make([]any, 4, 4+2*len(changes)), make([]int, 0, len(changes))
	for _, c := range changes {
		if s := l.claims[c.ID]; c.Op == driver.Leave && s != nil {
			args = append(args, s.String())
		}
	}
	leaves, lowers := len(args)-4, 0
	for i, c := range changes {
		switch s := l.claims[c.ID]; {
		case c.Op == driver.Join:
			l.claims[c.ID] = &ownClaim{place: place{driver.Claim{Shape: c.Shape}, c.Name, string(c.Note)}, inDoubt: true}
			args, reporting = append(args, c.Name, l.id+c.ID+c.Shape.String()+"\n"+string(c.Note)), append(reporting, i)
		case c.Op == driver.Lower && s == nil:
			outcomes[i].Err = driver.ErrGone
		case c.Op == driver.Lower:
			old := s.String()
			s.Shape, s.inDoubt = c.Shape, true
			args, reporting = append(args, old, s.String()), append(reporting, i)
			lowers++
		}
	}
	l.sent++
	args[0], args[1], args[2], args[3] = l.id, l.sent, leaves, lowers
	return args, reporting
}

// record updates our claims after a commit that was answered. The keys of its joins start with keyStart.
func (l *lease) record(changes []driver.Change, keyStart string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range changes {
		switch s := l.claims[c.ID]; {
		case c.Op == driver.Leave:
			delete(l.claims, c.ID)
		case c.Op == driver.Join:
			s.Key, s.inDoubt = keyStart+c.ID, false
		case s != nil:
			s.inDoubt = false
		}
	}
}
