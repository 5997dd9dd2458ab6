package sale

import (
	"fmt"
	"slices"
)

// MaxJoint is the most orders that one ConfirmAll may name.
const MaxJoint = 100

// A Joint is a command that may span sales. It is all or nothing only if the
// entries of its batches are appended in one step.
type Joint interface {
	// Sales lists the numbers of the sales concerned, ascending and each once.
	Sales() []int
	decide(batches map[int]*Batch) (JointOutcome, error)
}

// A JointOutcome is the answer to a Joint that was not refused.
type JointOutcome struct {
	Orders  []Order // of an Exchange, the new one
	Changed bool    // false if the command had been carried out before
}

// DecideJoint carries out c in an open batch of each of its Sales, none of them
// Full. After a Refusal the batches are as they were.
func DecideJoint(c Joint, batches map[int]*Batch) (JointOutcome, error) {
	for _, number := range c.Sales() {
		if batches[number] == nil {
			return JointOutcome{}, refuse(SaleNotFound, "", "there is no sale number %d", number)
		}
	}
	saved := make(map[*Batch]savepoint, len(batches))
	for _, b := range batches {
		if saved[b] = b.save(); !b.sale.Exists() {
			return JointOutcome{}, NotFound(b.sale.name)
		}
	}
	out, err := c.decide(batches)
	for b, point := range saved {
		if err != nil {
			b.backTo(point)
		}
		b.serveWaiters()
	}
	return out, err
}

// Jointly makes a Command of a Joint, so that one which concerns a single sale
// can be decided among that sale's other commands.
type Jointly struct{ Joint }

func (Jointly) plan(*Sale, int64) (event, error) { return event{}, nil }

func (c Jointly) carryOut(b *Batch) (Outcome, error) {
	return c.DecideIn(map[int]*Batch{b.sale.number: b})
}

// DecideIn is DecideJoint, with the answer that a Command has.
func (c Jointly) DecideIn(batches map[int]*Batch) (Outcome, error) {
	out, err := DecideJoint(c.Joint, batches)
	return Outcome{Orders: out.Orders, Changed: out.Changed}, err
}

func sortedOnce(numbers ...int) []int {
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

// ConfirmAll confirms several orders, all or none. It may be repeated.
type ConfirmAll struct{ Orders []Number }

// Sales implements Joint.
func (c ConfirmAll) Sales() (sales []int) {
	for _, n := range c.Orders {
		sales = append(sales, n.Sale)
	}
	return sortedOnce(sales...)
}

func (c ConfirmAll) decide(batches map[int]*Batch) (out JointOutcome, err error) {
	if len(c.Orders) == 0 || len(c.Orders) > MaxJoint {
		return out, refuse(Invalid, "orders", "list 1 to %d orders, not %d", MaxJoint, len(c.Orders))
	}
	for i, n := range c.Orders {
		one, err := batches[n.Sale].Decide(Confirm{n})
		if err != nil {
			return JointOutcome{}, within(fmt.Sprintf("orders[%d]", i), err)
		}
		out.Orders, out.Changed = append(out.Orders, one.Order), out.Changed || one.Changed
	}
	return out, nil
}
