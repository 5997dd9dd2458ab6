package sql

import (
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// group is the changes of one transaction.
type group struct {
	changes []driver.Change
	server  *server // the only one on which its joins may be applied
}

func (g *group) add(c driver.Change) { g.changes = append(g.changes, c) }

// mustFlush reports whether a change has to be on disk before it is acknowledged. A
// lock's claim that a crash brings back only makes others wait, until its owner's next
// renewal finds it. But a barrier would count its member, and observers see its candidate.
func mustFlush(c driver.Change) bool {
	kind := c.Shape.Kind
	return c.Op != driver.Leave || kind != driver.Mutex && kind != driver.Reader && kind != driver.Writer && kind != driver.Slots
}

func isJoin(c driver.Change) bool { return c.Op == driver.Join }

// skippedJoins takes the queues as listed after the commit. The database applies all of a group's joins or none.
func (g *group) skippedJoins(queues map[string][]entry) bool {
	i := slices.IndexFunc(g.changes, isJoin)
	return i >= 0 && placeOf(queues[g.changes[i].ID], g.changes[i].ID) < 0
}

// array returns the changes of the given kinds as a JSON literal, or NULL if there are none.
func (g *group) array(ops ...driver.Op) string {
	var b []byte
	for _, c := range g.changes {
		if !slices.Contains(ops, c.Op) {
			continue
		}
		b = fmt.Appendf(b, `,{"stripe":%d,"id":"%s"`, stripeOf(c.Name), c.ID)
		if c.Op != driver.Leave {
			b = append(append(b, `,"shape":"`...), c.Shape.String()...)
			b = hex.AppendEncode(append(b, `","name":"`...), []byte(c.Name))
			b = append(hex.AppendEncode(append(b, `","note":"`...), c.Note), '"')
		}
		b = append(b, '}')
	}
	if b == nil {
		return "NULL"
	}
	return "'[" + string(b[1:]) + "]'"
}

// arguments are those of the routine that applies a group. cast follows the literal of the joins.
func (d *dialect) arguments(lease leaseID, g *group, cast string) string {
	joins := g.array(driver.Join)
	if slices.ContainsFunc(g.changes, isJoin) {
		joins = "CASE WHEN " + d.isServer(g.server) + " THEN " + joins + cast + " END"
	}
	return fmt.Sprintf("%d, %s, %s, %s", lease, g.array(driver.Leave), g.array(driver.Lower), joins)
}
