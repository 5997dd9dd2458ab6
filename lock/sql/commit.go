package sql

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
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
	err := l.whileOpen(ctx, l.backend.connected, func(ctx context.Context, s session) (err error) {
		queues, err = s.commit(ctx, l.id, &g)
		return err
	})
	for i, change := range changes {
		switch {
		case outcomes[i].Err != nil:
		case err != nil:
			outcomes[i].Err = err
		default:
			outcomes[i] = outcomeOf(change, queues[change.ID])
			if change.Op != driver.Join {
				l.watches.claimChanged(change.ID)
			}
		}
	}
	return outcomes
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
func outcomeOf(change driver.Change, queue []entry) driver.Outcome {
	sortQueue(queue)
	place := placeOf(queue, change.ID)
	switch {
	case change.Op == driver.Join && place < 0:
		return driver.Outcome{Err: driver.ErrExpired}
	case change.Op == driver.Lower && place < 0:
		return driver.Outcome{Err: driver.ErrGone}
	case change.Op != driver.Join:
		return driver.Outcome{}
	case slices.ContainsFunc(queue[:place], entry.lapsed): // Ahead will settle whether they count
		return driver.Outcome{Serial: queue[place].serial}
	}
	return driver.Outcome{Serial: queue[place].serial, Listed: true, Ahead: claimsOf(queue[:place])}
}

// group holds, for each kind of change, the elements of a JSON array.
type group [driver.Lower + 1][]byte

func (g *group) add(c driver.Change) {
	b := g[c.Op]
	if len(b) > 0 {
		b = append(b, ',')
	}
	b = fmt.Appendf(b, `{"stripe":%d,"id":"%s"`, stripeOf(c.Name), c.ID)
	if c.Op != driver.Leave {
		b = append(append(b, `,"shape":"`...), c.Shape.String()...)
		b = hex.AppendEncode(append(b, `","name":"`...), []byte(c.Name))
		b = append(hex.AppendEncode(append(b, `","note":"`...), c.Note), '"')
	}
	g[c.Op] = append(b, '}')
}

func (g *group) literal(op driver.Op) string {
	if len(g[op]) == 0 {
		return "NULL"
	}
	return "'[" + string(g[op]) + "]'"
}

// commit applies a group in one transaction. It returns the queue of each claim that joined or was lowered, by its id.
func (s session) commit(ctx context.Context, lease int64, g *group) (map[string][]entry, error) {
	texts, err := column[string](ctx, s, fmt.Sprintf("CALL ticketlock_commit_v1(%d, %s, %s, %s)",
		lease, g.literal(driver.Leave), g.literal(driver.Lower), g.literal(driver.Join)))
	if err != nil {
		return nil, err
	}
	queues := make(map[string][]entry)
	for _, text := range texts {
		for line := range strings.Lines(text) {
			id, e, err := parseListed(line)
			if err != nil {
				return nil, fmt.Errorf("ticketlock_commit_v1 answered %q: %w", line, err)
			}
			queues[id] = append(queues[id], e)
		}
	}
	return queues, nil
}

// parseListed reads a line: the id of a change, then the id, serial, time left and shape of a claim in its queue.
func parseListed(line string) (id string, e entry, err error) {
	fields := strings.Fields(line)
	if len(fields) != 5 {
		return "", e, errors.New("five fields were expected")
	}
	serial, badSerial := strconv.ParseInt(fields[2], 10, 64)
	left, badLeft := strconv.ParseInt(fields[3], 10, 64)
	return fields[0], entry{id: fields[1], serial: serial, left: left, shape: fields[4]}, errors.Join(badSerial, badLeft)
}
