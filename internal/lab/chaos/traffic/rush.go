package traffic

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/history"
	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/sleep"
)

// The sale of rushes never sells out, and its holds outlast any episode.
const (
	rushSale       = "rush"
	rushDefinition = `{"hold":"240h", "classes":[{"name":"general","stock":100000000}]}`
	rushBuyers     = 3 // at each replica
	rushPause      = 2 * time.Millisecond
)

// SurePurchase is an order that a sound replica always places.
func SurePurchase() rig.Request {
	return rig.Request{Method: http.MethodPost, Path: rig.OrdersPath(rushSale), Body: rig.OneTicket}
}

// Rush buys through every replica at once, so fast that they contend for the
// sale's lock. stop abandons the calls in flight, and returns all that were made.
func (c *Crowd) Rush(ctx context.Context) (stop func() []history.Call) {
	ctx, cancel := context.WithCancel(ctx)
	calls := make([][]history.Call, rushBuyers*len(c.replicas))
	var buyers sync.WaitGroup
	for i := range calls {
		buyers.Go(func() { calls[i] = keepBuying(ctx, c.replicas[i%len(c.replicas)]) })
	}
	return func() []history.Call {
		cancel()
		buyers.Wait()
		return slices.Concat(calls...)
	}
}

func keepBuying(ctx context.Context, replica *rig.Replica) (calls []history.Call) {
	for pause := rushPause; sleep.For(ctx, pause); {
		call := history.Call{Replica: replica.Name(), Verb: history.Buy, Sent: history.Now()}
		if answer, err := replica.Do(ctx, SurePurchase()); err == nil {
			call.Status, call.Code = answer.Status, answer.Code()
		} else {
			pause = callPause // the replica is gone
		}
		call.Answered = history.Now()
		calls = append(calls, call)
	}
	return calls
}
