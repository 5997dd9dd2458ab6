package traffic

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/history"
	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/sleep"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

// The sale is a train so small that it is often sold out.
const (
	sale       = "train"
	stops      = "ABCD"
	holdFor    = 3 * time.Second
	seated     = 10
	seatRow    = "ABC|DF"
	standing   = 6
	definition = `{"hold":"%v", "stops":[{"name":"A"},{"name":"B"},{"name":"C"},{"name":"D"}], "classes":[
		{"name":"seated","cars":[{"name":"1","seats":%d,"row":"` + seatRow + `"}]}, {"name":"standing","stock":%d}]}`
)

const (
	buyers     = 5
	keptOrders = 2 // a buyer with more confirmed orders refunds the oldest
	callLimit  = 5 * time.Second
	callPause  = 300 * time.Millisecond
)

// A Crowd is buyers who order, confirm, cancel, refund and exchange through any
// replica, and repeat each request until its answer is final.
type Crowd struct {
	replicas []*rig.Replica
	journal  *history.Journal
	leave    context.CancelFunc
	buyers   sync.WaitGroup

	mu      sync.Mutex
	sold    map[string]history.Time // by replica: when the last purchase that it placed was first sent
	refused map[string]history.Time // by replica: when the last request was sent that it refused for its ledger's sake
}

// StartCrowd creates the sales, and sets the buyers going until [Crowd.Stop].
func StartCrowd(ctx context.Context, replicas []*rig.Replica, journal *history.Journal, seed uint64) (*Crowd, error) {
	definitions := map[string]string{sale: fmt.Sprintf(definition, holdFor, seated, standing), rushSale: rushDefinition}
	for _, name := range tripSales {
		definitions[name] = fmt.Sprintf(tripDefinition, holdFor)
	}
	for name, body := range definitions {
		create := rig.Request{Method: http.MethodPut, Path: rig.SalePath(name), Body: body}
		if err := cluster.Await(ctx, func(ctx context.Context) error { return replicas[0].Call(ctx, create, nil) }); err != nil {
			return nil, err
		}
	}
	c := &Crowd{replicas: replicas, journal: journal, sold: map[string]history.Time{}, refused: map[string]history.Time{}}
	ctx, c.leave = context.WithCancel(ctx)
	for i := range uint64(buyers) {
		b := &buyer{Crowd: c, name: fmt.Sprint("buyer-", i+1), random: rand.New(rand.NewPCG(seed, i))}
		c.buyers.Go(func() { b.shop(ctx) })
	}
	for i := range uint64(travellers) {
		t := &traveller{Crowd: c, name: fmt.Sprint("traveller-", i+1), random: rand.New(rand.NewPCG(seed, buyers+i))}
		c.buyers.Go(func() { t.travel(ctx) })
	}
	return c, nil
}

// Stop stops the buyers, and waits until they have gone.
func (c *Crowd) Stop() {
	c.leave()
	c.buyers.Wait()
}

// SoldSince fails unless the replica has placed an order that was first asked
// for after a moment.
func (c *Crowd) SoldSince(replica string, since history.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sold[replica] < since {
		return fmt.Errorf("%s has sold nothing", replica)
	}
	return nil
}

// Refusing reports whether the replica has said that it cannot trust the ledger,
// and has not sold since.
func (c *Crowd) Refusing(replica string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.refused[replica] > c.sold[replica]
}

func (c *Crowd) record(call history.Call, fresh bool) {
	c.journal.Record(history.Event{Call: &call})
	c.mu.Lock()
	defer c.mu.Unlock()
	if fresh && call.Verb == history.Buy && call.Order != nil {
		c.sold[call.Replica] = max(c.sold[call.Replica], call.Sent)
	}
	if strings.HasPrefix(call.Code, "ledger_") {
		c.refused[call.Replica] = max(c.refused[call.Replica], call.Sent)
	}
}

type buyer struct {
	*Crowd
	name      string
	random    *rand.Rand
	confirmed []*history.Order
}

func (b *buyer) shop(ctx context.Context) {
	for n := 1; ctx.Err() == nil; n++ {
		purchase := b.purchase(fmt.Sprintf("%s/%d", b.name, n))
		order := b.repeat(ctx, history.Buy, purchase.Key, purchase)
		if order == nil {
			b.keepAtMost(ctx, len(b.confirmed)-1) // or the train could stay full for good
			continue
		}
		switch choice := b.random.IntN(10); {
		case choice < 5:
			if b.change(ctx, history.Confirm, order) != nil {
				b.confirmed = append(b.confirmed, order)
			}
		case choice < 8:
			b.change(ctx, history.Cancel, order)
		case choice < 9: // and then the hold expires, as in the last case
			b.call(ctx, history.Buy, purchase.Key, purchase, false)
		}
		b.keepAtMost(ctx, keptOrders)
	}
}

func (b *buyer) purchase(key string) rig.Request {
	from := b.random.IntN(len(stops) - 1)
	to := from + 1 + b.random.IntN(len(stops)-1-from)
	class := []string{"seated", "seated", "standing"}[b.random.IntN(3)]
	body := fmt.Sprintf(`{"buyer":%q,"class":%q,"from":"%c","to":"%c","quantity":%d}`, key, class, stops[from], stops[to], 1+b.random.IntN(2))
	return rig.Request{Method: http.MethodPost, Path: rig.OrdersPath(sale), Body: body, Key: key}
}

func (b *buyer) keepAtMost(ctx context.Context, n int) {
	for ; len(b.confirmed) > max(n, 0); b.confirmed = b.confirmed[1:] {
		b.change(ctx, history.Refund, b.confirmed[0])
	}
}

func (b *buyer) change(ctx context.Context, verb history.Verb, order *history.Order) *history.Order {
	return b.repeat(ctx, verb, order.Key, rig.Request{Method: http.MethodPost, Path: "/v1/orders/" + order.Number + "/" + string(verb)})
}

// repeat sends a request until its answer is final. It returns nil if that is a
// refusal, or ctx ended first.
func (b *buyer) repeat(ctx context.Context, verb history.Verb, key string, request rig.Request) *history.Order {
	for fresh := true; sleep.For(ctx, Between(b.random, 0, callPause)); fresh = false {
		if call := b.call(ctx, verb, key, request, fresh); call.Final() {
			return call.Order
		}
	}
	return nil
}

func (b *buyer) call(ctx context.Context, verb history.Verb, key string, request rig.Request, fresh bool) history.Call {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	replica := b.replicas[b.random.IntN(len(b.replicas))]
	call := history.Call{Replica: replica.Name(), Verb: verb, Key: key, Sent: history.Now()}
	if answer, err := replica.Do(ctx, request); err == nil {
		call.Status, call.Code, call.Order = answer.Status, answer.Code(), orderIn(answer)
	}
	call.Answered = history.Now()
	b.record(call, fresh)
	return call
}

// orderIn returns nil unless the answer is a success.
func orderIn(answer rig.Answer) *history.Order {
	var told struct {
		rig.Order
		Buyer, Class, From, To string
		Created                time.Time `json:"created_at"`
	}
	if answer.Decode(&told) != nil {
		return nil
	}
	order := &history.Order{
		Number: told.Number, Key: told.Buyer, State: told.State, Class: told.Class,
		From: strings.Index(stops, told.From), To: strings.Index(stops, told.To), Quantity: len(told.Tickets),
		Created: history.Now() - time.Since(told.Created),
	}
	for _, ticket := range told.Tickets {
		if ticket.Seat != "" {
			order.Seats = append(order.Seats, ticket.Seat)
		}
	}
	return order
}
