package e2e

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
)

// insist repeats a request, as a shop should, until it gets a final answer.
func insist(ctx context.Context, client *rig.Client, request rig.Request) (answer rig.Answer, err error) {
	err = cluster.Await(ctx, func(ctx context.Context) (err error) {
		if answer, err = client.Do(ctx, request); err == nil && answer.Status > http.StatusInternalServerError {
			err = fmt.Errorf("%s %s: %s", request.Method, request.Path, answer)
		}
		return err
	})
	return answer, err
}

func purchase(sale, key string) rig.Request {
	return rig.Request{Method: http.MethodPost, Path: rig.OrdersPath(sale), Body: rig.OneTicket, Key: key}
}

func buyOne(t *testing.T, client *rig.Client, sale, key string) rig.Answer {
	t.Helper()
	answer, err := insist(t.Context(), client, purchase(sale, key))
	clustertest.Check(t, err)
	clustertest.Check(t, answer.Decode(nil))
	return answer
}

// inParallel calls work for 0 to n-1, a few dozen at a time.
func inParallel(ctx context.Context, n int, work func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(48)
	for i := 0; i < n && ctx.Err() == nil; i++ {
		group.Go(func() error { return work(ctx, i) })
	}
	return group.Wait()
}

// crowd has n buyers, each with its own key, insist on one ticket.
func crowd(ctx context.Context, client *rig.Client, sale string, n int) (*rig.Tally, error) {
	var mu sync.Mutex
	tally := new(rig.Tally)
	return tally, inParallel(ctx, n, func(ctx context.Context, i int) error {
		answer, err := insist(ctx, client, purchase(sale, fmt.Sprint("buyer-", i)))
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		return tally.Add(answer)
	})
}

// wantSoldOut checks that exactly the stock is gone, and none of it twice.
func wantSoldOut(t *testing.T, client *rig.Client, sale string, stock int, told *rig.Tally) {
	t.Helper()
	if told.SoldTwice > 0 || told.RepeatedNumbers > 0 || told.Tickets > stock {
		t.Errorf("buyers got %d tickets of %d: %d twice, and %d repeated numbers", told.Tickets, stock, told.SoldTwice, told.RepeatedNumbers)
	}
	awaitHeld(t, client, sale, stock)
	if got, err := client.Stock(t.Context(), sale); err != nil || got != (rig.Stock{Held: stock}) {
		t.Errorf("stock = %+v, %v; want all %d held", got, err, stock)
	}
}

// wantOrders checks that every order is there as its buyer was told.
func wantOrders(t *testing.T, client *rig.Client, orders []rig.Order) {
	t.Helper()
	clustertest.Check(t, inParallel(t.Context(), len(orders), func(ctx context.Context, i int) error {
		got, err := lookUp(ctx, client, orders[i].Number)
		if err == nil && !reflect.DeepEqual(got, orders[i]) {
			err = fmt.Errorf("an order is %+v, but its buyer was told %+v", got, orders[i])
		}
		return err
	}))
}

func lookUp(ctx context.Context, client *rig.Client, number string) (order rig.Order, err error) {
	answer, err := insist(ctx, client, rig.Request{Method: http.MethodGet, Path: "/v1/orders/" + number})
	if err == nil {
		err = answer.Decode(&order)
	}
	return order, err
}
