package httpapi

import (
	"encoding/json"
	"fmt"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// carSeats is the size of each car of the benchmark. A party takes a row of four.
const carSeats = 100

// fill puts a train on sale, and sells four fifths of its cars for the whole line.
func (s *service) fill(name string, stops, cars int) {
	d := sale.Definition{Classes: []sale.Class{{Name: "second"}}}
	for i := range stops {
		d.Stops = append(d.Stops, sale.Stop{Name: fmt.Sprint("s", i)})
	}
	for i := range cars {
		d.Classes[0].Cars = append(d.Classes[0].Cars, sale.Car{Name: strconv.Itoa(i), Seats: carSeats, Row: "AB|CD"})
	}
	text, err := json.Marshal(d)
	check(s, err)
	s.want(201, "PUT /v1/sales/"+name, string(text))
	var buyers errgroup.Group
	buyers.SetLimit(1024)
	for row := range cars * 4 / 5 * carSeats / 4 {
		buyers.Go(func() error {
			var p sale.Purchase
			for _, letter := range "ABCD" {
				p.Seats = append(p.Seats, sale.Seat{Car: strconv.Itoa(row / (carSeats / 4)), Seat: fmt.Sprintf("%d%c", row%(carSeats/4)+1, letter)})
				p.Passengers = append(p.Passengers, fmt.Sprintf("%d%c", row, letter))
			}
			held, err := s.api.office.Do(s.Context(), name, &p)
			if err == nil {
				number, _ := sale.ParseNumber(held.Order.Number) // a wrong one is refused below
				_, err = s.api.office.Do(s.Context(), name, sale.Confirm{Order: number})
			}
			return err
		})
	}
	check(s, buyers.Wait())
}

// BenchmarkTicketRoutes times one caller over HTTP, on SQLite, beside a purchase.
func BenchmarkTicketRoutes(b *testing.B) {
	b.Run("train", func(b *testing.B) { benchmarkTicketRoutes(b, 16, 15) })
	b.Run("largest", func(b *testing.B) { benchmarkTicketRoutes(b, sale.MaxStops, sale.MaxSeats/carSeats) })
}

func benchmarkTicketRoutes(b *testing.B, stops, cars int) {
	s := start(b)
	s.fill("big", stops, cars)
	s.fill("other", 16, 15)
	const journey = `{"from":"s1","to":"s9"}`
	// measure times the call that prepare returns, and then undoes its effect on the stock.
	measure := func(name string, status int, prepare func() (target, body string), undo func(answer)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				target, body := prepare()
				b.StartTimer()
				a := s.want(status, target, body)
				b.StopTimer()
				undo(a)
				b.StartTimer()
			}
		})
	}
	fixed := func(target, body string) func() (string, string) {
		return func() (string, string) { return target, body }
	}
	end := func(action, number string) { s.want(200, "POST /v1/orders/"+number+"/"+action, "") }
	endOrder := func(action string) func(answer) {
		return func(a answer) { end(action, decode[sale.Order](b, a).Number) }
	}
	measure("purchase", 201, fixed("POST /v1/sales/big/orders", journey), endOrder("cancel"))
	measure("exchange-within", 201, func() (string, string) { return exchangeOf(s.sell("big", journey)), `{"from":"s10","to":"s12"}` }, endOrder("refund"))
	measure("exchange-across", 201, func() (string, string) { return exchangeOf(s.sell("other", journey)), `{"sale":"big"}` }, endOrder("refund"))
	measure("confirm-two", 200, func() (string, string) {
		return "POST /v1/confirm", fmt.Sprintf(`{"orders":[%q,%q]}`, s.hold("big", journey).Number, s.hold("other", journey).Number)
	}, func(a answer) {
		for _, o := range decode[ConfirmedOrders](b, a).Orders {
			end("refund", o.Number)
		}
	})
	var scanned sale.Order
	measure("check-in", 200, func() (string, string) {
		scanned = s.sell("big", journey)
		return "POST /v1/tickets/" + scanned.Tickets[0].ID + "/check-in", ""
	}, func(answer) { end("refund", scanned.Number) })
	for _, read := range [][2]string{{"passenger", "orders?passenger=7A"}, {"manifest-car", "manifest?car=3&limit=1000"}, {"manifest-leg", "manifest?from=s3&to=s4&limit=1000"}} {
		measure(read[0], 200, fixed("GET /v1/sales/big/"+read[1], ""), func(answer) {})
	}
	car := `{"car":"0"}`
	measure("withdraw", 200, func() (string, string) { return "POST /v1/sales/big/withdraw", car }, func(a answer) {
		s.want(200, "POST /v1/sales/big/unblock", car)
		car = fmt.Sprintf(`{"car":%q}`, decode[sale.Reseating](b, a).Moved[0].Car)
	})
	b.Run("cancel", func(b *testing.B) { // which a sale can be only once
		began := time.Now()
		s.want(200, "POST /v1/sales/big/cancel", `{"reason":"snow"}`)
		took := time.Since(began)
		for b.Loop() {
		}
		b.ReportMetric(float64(took), "ns/op")
	})
}
