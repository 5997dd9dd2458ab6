package sale

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"
)

func bigTrain() Definition { return train(16, "ABC|DF", slices.Repeat([]int{80}, 15)...) }
func stadium() Definition  { return train(0, "10|20|10", slices.Repeat([]int{1000}, 100)...) }

// randomPurchase asks for one to four tickets between any two stops.
func randomPurchase(r *rand.Rand, stops int) *Purchase {
	p := &Purchase{Quantity: new([]int{1, 1, 1, 1, 2, 2, 3, 4}[r.IntN(8)])}
	if stops > 0 {
		ends := r.Perm(stops)[:2]
		p.From, p.To = stopName(slices.Min(ends)), stopName(slices.Max(ends))
	}
	return p
}

// fill sells out, and then cancels one order in every so many at random, which
// scatters the free seats.
func fill(c *counter, r *rand.Rand, every int) {
	var orders []Number
	for refusals := 0; refusals < 1000; {
		if out, err := c.try(randomPurchase(r, len(c.venue.Stops))); err == nil {
			orders = append(orders, numberOf(out.Order))
		} else {
			refusals++
		}
	}
	for _, n := range orders {
		if r.IntN(every) == 0 {
			c.must(Cancel{n})
		}
	}
}

// BenchmarkDecide times a batch of one order that succeeds: beginning it,
// choosing seats, writing the entry and undoing it.
func BenchmarkDecide(b *testing.B) {
	for _, venue := range []struct {
		name       string
		definition Definition
	}{{"train", bigTrain()}, {"stadium", stadium()}} {
		for _, free := range []int{100, 10, 1} {
			b.Run(fmt.Sprintf("%s/free=%d%%", venue.name, free), func(b *testing.B) {
				c, r := open(b, venue.definition), rand.New(rand.NewPCG(1, 2))
				if free < 100 {
					fill(c, r, 100/free)
				}
				var purchases []*Purchase
				for len(purchases) < 512 {
					p := randomPurchase(r, len(venue.definition.Stops))
					if _, refused, _ := c.Screen(p, c.now); !refused {
						purchases = append(purchases, p)
					}
				}
				decideAll(b, c, func(i int) Command { return purchases[i%len(purchases)] })
			})
		}
	}
	b.Run("stadium/no-two-seats-adjoin", func(b *testing.B) {
		c := open(b, stadium())
		for c.Len() < 100_000 {
			c.must(&Purchase{})
		}
		for seq := uint32(1); seq <= 100_000; seq += 97 {
			c.must(Cancel{c.numberOf(seq)})
		}
		party := &Purchase{Quantity: new(4)}
		decideAll(b, c, func(int) Command { return party })
	})
}

func decideAll(b *testing.B, c *counter, command func(int) Command) {
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		batch := c.Begin(c.now)
		if _, err := batch.Decide(command(i)); err != nil {
			b.Fatal(err)
		}
		batch.End()
	}
}

func BenchmarkCancelBeforeALongWaitlist(b *testing.B) {
	c, r := open(b, bigTrain()), rand.New(rand.NewPCG(1, 2))
	var held []Command
	for c.waitlist.orders < 100_000 {
		p := randomPurchase(r, 16)
		p.WaitUntil, p.Together = c.inAnHour(), r.IntN(2) == 0
		if o := c.must(p); o.State == Held {
			held = append(held, Cancel{numberOf(o)})
		}
	}
	decideAll(b, c, func(i int) Command { return held[i%len(held)] })
}

// BenchmarkLoad replays a million orders, each with its own buyer and key, of
// which half are confirmed.
func BenchmarkLoad(b *testing.B) {
	c := open(b, counted(MaxStock))
	for c.Len() < 1_000_000 {
		batch := c.Begin(c.now.Add(time.Duration(c.Len()) * time.Microsecond))
		for i := range 100 {
			id := fmt.Sprintf("customer-%020d", c.Len())
			out, err := batch.Decide(&Purchase{Buyer: id, Key: id})
			if err == nil && i%2 == 0 {
				_, err = batch.Decide(Confirm{numberOf(out.Order)})
			}
			if err != nil {
				b.Fatal(err)
			}
		}
		c.commit(batch)
	}
	c.Sale = nil
	before := liveMegabytes()
	for b.Loop() {
		c.Sale = replay(b, c.ledger)
	}
	b.ReportMetric(liveMegabytes()-before, "MB-live")
	b.ReportMetric(float64(len(slices.Concat(c.ledger...)))/float64(c.Len()), "ledger-B/order")
}

func liveMegabytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / 1e6
}

// BenchmarkCancelOnTheLargestSale has 600 parties wait to sit together, on
// journeys of their own, while every other seat is free.
func BenchmarkCancelOnTheLargestSale(b *testing.B) {
	c := open(b, train(MaxStops, "10|20|10", slices.Repeat([]int{1000}, MaxSeats/1000)...))
	var last Order
	for first := uint32(0); first < MaxSeats; first += 1000 {
		var p Purchase
		for seat := first; seat < first+1000; seat += 2 {
			p.Seats = append(p.Seats, c.venue.classes[0].layout.name(seat))
		}
		c.must(&Purchase{Seats: p.Seats[1:]})
		last = c.must(&Purchase{Seats: p.Seats[:1]})
	}
	for i := range 600 {
		c.must(&Purchase{From: stopName(i % 30), To: stopName(100 + i/30), Quantity: new(3 + i%60), Together: true, WaitUntil: c.inAnHour()})
	}
	decideAll(b, c, func(int) Command { return Cancel{numberOf(last)} })
}

// BenchmarkPageByState looks for the one confirmed order among a million.
func BenchmarkPageByState(b *testing.B) {
	c := open(b, counted(MaxStock))
	c.sell(&Purchase{})
	for c.Len() < 1_000_000 {
		c.must(&Purchase{})
	}
	for b.Loop() {
		if orders, _ := c.Orders(Filter{State: Confirmed, Limit: 100}); len(orders) != 1 {
			b.Fatal(orders)
		}
	}
}
