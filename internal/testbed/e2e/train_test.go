package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/examples"
	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/salefile"
)

const (
	train      = "g1304"
	trainStops = 16
	trainSeats = 576
)

func TestRealTrainSellsOutThroughThreeReplicas(t *testing.T) {
	t.Parallel()
	t.Run("Redis and ZooKeeper", func(t *testing.T) {
		t.Parallel()
		sellOutTrain(t, clustertest.Redis(t, cluster.RedisOptions{}).URL(), zooKeeperRoot(t))
	})
	t.Run("PostgreSQL", func(t *testing.T) {
		t.Parallel()
		url := clustertest.Postgres(t, cluster.PostgresOptions{}).URL()
		sellOutTrain(t, url, url)
	})
}

func sellOutTrain(t *testing.T, store, locks string) {
	ctx := t.Context()
	s := openStation(t, startFleet(t, seller(t, store, locks)).Client)
	clustertest.Check(t, inParallel(ctx, 2500, s.traveller))
	await(t, s.noneHeld)
	clustertest.Check(t, s.review(ctx, s.sendWaiterHome))
	clustertest.Check(t, inParallel(ctx, len(s.classes)*(trainStops-1), s.sweepLeg))

	outcomes, taken := s.census(t)
	t.Logf("outcomes: %v; orders by replica: %v", outcomes, s.replicas)
	for _, outcome := range []string{"confirmed", "cancelled", "expired", "groups", "served after waiting"} {
		if outcomes[outcome] == 0 {
			t.Errorf("no orders were %s", outcome)
		}
	}
	if taken != trainSeats*(trainStops-1) || len(s.replicas) != 3 {
		t.Errorf("%d replicas sold %d seat-legs, want 3 and %d", len(s.replicas), taken, trainSeats*(trainStops-1))
	}
	clustertest.Check(t, rig.Audit(ctx, ticketd(t), store, train))
}

// A station is the shop's side of the train's sale.
type station struct {
	client         *rig.Client
	stops, classes []string

	mu       sync.Mutex
	placed   []rig.Order // as first answered
	replicas map[string]int
}

// openStation puts the example on sale, with a hold short enough to see expire.
func openStation(t *testing.T, client *rig.Client) *station {
	t.Helper()
	example, err := examples.Sales.Open(train + ".yaml")
	clustertest.Check(t, err)
	defer example.Close()
	file, err := salefile.Read(example)
	clustertest.Check(t, err)
	file.Hold = "2s"
	body, err := json.Marshal(file.Definition)
	clustertest.Check(t, err)
	clustertest.Check(t, client.Call(t.Context(), rig.Request{Method: http.MethodPut, Path: rig.SalePath(train), Body: string(body)}, nil))

	s := &station{client: client, replicas: map[string]int{}}
	for _, stop := range file.Stops {
		s.stops = append(s.stops, stop.Name)
	}
	for _, class := range file.Classes {
		s.classes = append(s.classes, class.Name)
	}
	return s
}

type journey struct {
	Buyer     string    `json:"buyer"`
	Class     string    `json:"class"`
	From      string    `json:"from"`
	To        string    `json:"to"`
	Quantity  int       `json:"quantity"`
	WaitUntil time.Time `json:"wait_until,omitzero"`
}

// order returns the order, or a zero one if the journey is sold out.
func (s *station) order(ctx context.Context, j journey) (order rig.Order, err error) {
	body, err := json.Marshal(j)
	if err != nil {
		return order, err
	}
	answer, err := insist(ctx, s.client, rig.Request{Method: http.MethodPost, Path: rig.OrdersPath(train), Body: string(body), Key: j.Buyer})
	if err != nil || answer.Code() == "sold_out" {
		return order, err
	}
	if err := answer.Decode(&order); err != nil {
		return order, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.placed = append(s.placed, order)
	s.replicas[answer.Header.Get(rig.ReplicaHeader)]++
	return order, nil
}

// settle confirms or cancels an order. On a slow machine it may have expired.
func (s *station) settle(ctx context.Context, order rig.Order, verb string) error {
	answer, err := insist(ctx, s.client, rig.Request{Method: http.MethodPost, Path: "/v1/orders/" + order.Number + "/" + verb})
	if err != nil || answer.Code() == "hold_expired" || answer.Code() == "order_expired" {
		return err
	}
	return answer.Decode(nil)
}

// traveller orders a random journey, and then pays, cancels or walks away.
func (s *station) traveller(ctx context.Context, i int) error {
	random := rand.New(rand.NewPCG(12306, uint64(i)))
	from := random.IntN(trainStops - 1)
	j := journey{
		Buyer: fmt.Sprint("traveller-", i), Class: s.classes[len(s.classes)-1], Quantity: 1 + random.IntN(4),
		From: s.stops[from], To: s.stops[from+1+random.IntN(trainStops-1-from)],
	}
	if random.IntN(4) == 0 {
		j.Class = s.classes[random.IntN(len(s.classes))]
	}
	if random.IntN(8) == 0 {
		j.WaitUntil = time.Now().Add(time.Hour)
	}
	order, err := s.order(ctx, j)
	switch whim := random.IntN(10); {
	case err != nil || order.State != "held" || whim == 0:
		return err
	case whim == 1:
		return s.settle(ctx, order, "cancel")
	default:
		return s.settle(ctx, order, "confirm")
	}
}

// noneHeld pays for the served waiters that it reaches in time, and passes once
// every other hold has expired.
func (s *station) noneHeld(ctx context.Context) error {
	stock, err := s.client.Stock(ctx, train)
	if err == nil && stock.Held > 0 {
		err = errors.Join(fmt.Errorf("%d tickets are held", stock.Held), s.review(ctx, s.payIfServed))
	}
	return err
}

// review calls act with the present state of each order that had to wait.
func (s *station) review(ctx context.Context, act func(context.Context, rig.Order) error) error {
	waiters := slices.DeleteFunc(slices.Clone(s.placed), func(o rig.Order) bool { return o.State != "waiting" })
	return inParallel(ctx, len(waiters), func(ctx context.Context, i int) error {
		order, err := lookUp(ctx, s.client, waiters[i].Number)
		if err != nil {
			return err
		}
		return act(ctx, order)
	})
}

func (s *station) payIfServed(ctx context.Context, order rig.Order) error {
	if order.State != "held" {
		return nil
	}
	return s.settle(ctx, order, "confirm")
}

func (s *station) sendWaiterHome(ctx context.Context, order rig.Order) error {
	if order.State != "waiting" {
		return nil
	}
	return s.settle(ctx, order, "cancel")
}

// sweepLeg buys what is left of one class on one leg.
func (s *station) sweepLeg(ctx context.Context, i int) error {
	leg := i % (trainStops - 1)
	j := journey{Class: s.classes[i/(trainStops-1)], From: s.stops[leg], To: s.stops[leg+1], Quantity: 4}
	for n := 0; j.Quantity > 0; n++ {
		j.Buyer = fmt.Sprintf("sweeper-%d-%d", i, n)
		order, err := s.order(ctx, j)
		if err == nil && order.Number != "" {
			err = s.settle(ctx, order, "confirm")
		} else {
			j.Quantity /= 2
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// census reads every order again. It counts their outcomes, and the seat-legs
// that confirmed tickets take, none of them twice.
func (s *station) census(t *testing.T) (outcomes map[string]int, taken int) {
	t.Helper()
	final := make([]rig.Order, len(s.placed))
	clustertest.Check(t, inParallel(t.Context(), len(final), func(ctx context.Context, i int) (err error) {
		final[i], err = lookUp(ctx, s.client, s.placed[i].Number)
		return err
	}))
	outcomes, owners := map[string]int{}, map[string]string{}
	for i, order := range final {
		outcomes[order.State]++
		if s.placed[i].State == "waiting" && len(order.Tickets) > 0 {
			outcomes["served after waiting"]++
		}
		if order.State != "confirmed" {
			continue
		}
		if len(order.Tickets) > 1 {
			outcomes["groups"]++
		}
		for _, ticket := range order.Tickets {
			for _, stop := range s.stops[slices.Index(s.stops, ticket.From):slices.Index(s.stops, ticket.To)] {
				seatLeg := fmt.Sprintf("car %s, seat %s from %s", ticket.Car, ticket.Seat, stop)
				if owner, sold := owners[seatLeg]; sold {
					t.Errorf("%s is in orders %s and %s", seatLeg, owner, order.Number)
				}
				owners[seatLeg] = order.Number
			}
		}
	}
	return outcomes, len(owners)
}
