package sql

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/ticketlock/ticketlock/lock/driver"
)

func (l *lease) Commit(ctx context.Context, changes []driver.Change) []driver.Outcome {
	outcomes := make([]driver.Outcome, len(changes))
	var g group
	for i, change := range changes {
		if outcomes[i].Err = checkChange(change); outcomes[i].Err == nil {
			g.add(change)
		}
	}
	var queues map[string][]entry
	err := l.run(ctx, func(ctx context.Context, s *session) (err error) {
		queues, err = l.commit(ctx, s, &g)
		return err
	})
	for i, change := range changes {
		switch {
		case outcomes[i].Err != nil:
		case err != nil:
			outcomes[i].Err = err
		default:
			outcomes[i] = outcomeOf(change, queues[change.ID], g.server.paused)
			if change.Op != driver.Join {
				l.watches.claimChanged(change.ID)
			}
		}
	}
	return outcomes
}

// commit applies a group. The database skips all of its joins if the server has
// changed, or if the lease has lapsed by its clock. A renewal mends either.
func (l *lease) commit(ctx context.Context, s *session, g *group) (map[string][]entry, error) {
	g.server = l.server.Load()
	queues, err := s.commit(ctx, l.id, g)
	if err != nil || !g.skippedJoins(queues) {
		return queues, err
	}
	if err := l.renew(ctx, s); err != nil {
		return nil, err
	}
	g.server = l.server.Load()
	return s.commit(ctx, l.id, g) // its other changes are safe to repeat
}

// checkRelease sends changes that match no claim. A setting or a missing right
// that forbids them would otherwise show only when a lock could not be freed.
func (s *session) checkRelease(ctx context.Context) error {
	const noClaim = "00000000-0000-0000-0000-000000000000"
	var g group
	g.add(driver.Change{Op: driver.Leave, ID: noClaim})
	g.add(driver.Change{Op: driver.Lower, ID: noClaim, Shape: driver.Reader.Shape()})
	if _, err := s.commit(ctx, 0, &g); err != nil {
		return fmt.Errorf("locks could not be released: %w", err)
	}
	return nil
}

// checkChange keeps out of a group whatever would make the database fail all of it.
func checkChange(c driver.Change) error {
	switch {
	case !isID(c.ID):
		return refused(fmt.Sprintf("claim id %q is not a UUID in lower case", c.ID))
	case len(c.Name) > driver.MaxName || len(c.Note) > driver.MaxNote:
		return refused("the claim's name or note is too long")
	case c.Op > driver.Lower || c.Op != driver.Leave && driver.ParseShape(c.Shape.String()) != c.Shape:
		return refused("the change is of an unknown kind")
	}
	return nil
}

// outcomeOf reads what became of a change from its queue, as listed after the commit.
func outcomeOf(change driver.Change, queue []entry, paused bool) driver.Outcome {
	sortQueue(queue)
	place := placeOf(queue, change.ID)
	switch {
	case change.Op == driver.Join && place < 0:
		return driver.Outcome{Err: errors.New("the server changed, or the lease ran out, while the claim was joining")}
	case change.Op == driver.Lower && place < 0:
		return driver.Outcome{Err: driver.ErrGone}
	case change.Op != driver.Join:
		return driver.Outcome{}
	}
	return driver.Outcome{Serial: queue[place].serial, Listed: true, Ahead: claimsOf(queue[:place], paused)}
}

// commit applies a group in one transaction. It returns the queue of each claim that joined or was lowered, by its id.
func (s *session) commit(ctx context.Context, lease leaseID, g *group) (map[string][]entry, error) {
	texts, err := s.runCommit(ctx, s, lease, g)
	if err != nil {
		return nil, err
	}
	queues := make(map[string][]entry)
	for _, text := range texts {
		for line := range strings.Lines(text) {
			id, e, err := parseListed(line)
			if err != nil {
				return nil, fmt.Errorf("the database listed a claim as %q: %w", line, err)
			}
			queues[id] = append(queues[id], e)
		}
	}
	return queues, nil
}

// parseListed reads a line: the id of a change, then the id, serial, time left and
// shape of a claim in its queue. Of the claim's lease, it tells only whether it has lapsed.
func parseListed(line string) (id string, e entry, err error) {
	fields := strings.Fields(line)
	if len(fields) != 5 {
		return "", e, errors.New("five fields were expected")
	}
	serial, badSerial := strconv.ParseInt(fields[2], 10, 64)
	left, badLeft := strconv.ParseInt(fields[3], 10, 64)
	return fields[0], entry{id: fields[1], serial: serial, lease: leaseRow{expires: left}, shape: fields[4]}, errors.Join(badSerial, badLeft)
}
