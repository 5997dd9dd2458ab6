package check

import (
	"math"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/history"
)

const (
	forever     history.Time = math.MaxInt64
	searchLimit              = 2 * time.Minute
)

// A counter is the model of a fenced key that holders read, and write back plus one.
type counter struct{ token, value int64 }

// step admits no accepted write but of the next number: any other would mean
// that two holders had counted from the same value.
func (c counter) step(a history.Access) (bool, counter) {
	unknown := a.Returned == 0
	switch {
	case a.Token < c.token:
		return a.Stale || unknown, c
	case a.Stale:
		return false, c
	case a.Write:
		return a.Value == c.value+1 || unknown, counter{a.Token, a.Value}
	default:
		return a.Value == c.value || unknown, counter{a.Token, c.value}
	}
}

func (v *Verdict) fences(accesses []history.Access) {
	model := porcupine.Model{
		Init: func() any { return counter{} },
		Step: func(state, input, _ any) (bool, any) { return state.(counter).step(input.(history.Access)) },
	}
	for name, accesses := range groupBy(accesses, func(a history.Access) string { return a.Counter }) {
		switch porcupine.CheckOperationsTimeout(model, operations(accesses), searchLimit) {
		case porcupine.Illegal:
			v.add(FenceBreached, "no order of the %d accesses to %s counts up by one with rising tokens", len(accesses), name)
		case porcupine.Unknown:
			v.add(FenceBreached, "no legal order of the %d accesses to %s was found in %v", len(accesses), name, searchLimit)
		}
	}
}

func operations(accesses []history.Access) []porcupine.Operation {
	ops := make([]porcupine.Operation, len(accesses))
	for i, a := range accesses {
		ops[i] = porcupine.Operation{Input: a, Call: int64(a.Called), Return: int64(a.Returned)}
		if a.Returned == 0 {
			ops[i].Return = int64(forever) // it may land at any time, or never
		}
	}
	return ops
}
