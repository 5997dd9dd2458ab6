package httpapi

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// pieceSize is about how many bytes of a seat map are spelled out at a time.
const pieceSize = 24 << 10

// A SeatMap shows every seat on every leg.
type SeatMap struct {
	Cars []CarMap `json:"cars" nullable:"false"`
}

// A CarMap shows one class's seats in one car.
type CarMap struct {
	Class string      `json:"class"`
	Car   string      `json:"car"`
	Row   string      `json:"row,omitempty" doc:"The pattern that the seats repeat"`
	Seats []SeatState `json:"seats" nullable:"false"`
}

// A SeatState shows one seat on every leg.
type SeatState struct {
	Seat string `json:"seat"`
	Legs string `json:"legs" example:"ss.h" doc:"One character for each leg: . free, h held, s sold, b blocked"`
}

func (a *API) seatRoutes() {
	register(a, route{pattern: "GET /v1/sales/{sale}/seats", id: "get-seat-map", summary: "Show every seat on every leg", role: access.Reader}, a.seatMap)
	register(a, route{pattern: "POST /v1/sales/{sale}/block", id: "block-seats", summary: "Take seats out of the sale", role: access.Admin, maxBody: largeBody}, a.block)
	register(a, route{pattern: "POST /v1/sales/{sale}/unblock", id: "unblock-seats", summary: "Put blocked seats back on sale", role: access.Admin, maxBody: largeBody}, a.unblock)
}

// seatMap writes its answer in pieces. Spelled out whole, the largest is 80 MB.
func (a *API) seatMap(c *call, in *struct {
	salePath
	Class string `query:"class" doc:"Only this class"`
	Car   string `query:"car" doc:"Only this car"`
}) (SeatMap, error) {
	seats, err := a.office.SeatMap(c.ctx, in.Sale, in.Class)
	if err != nil {
		return SeatMap{}, err
	}
	cars := seats.Plans()
	defer a.outbox.Hold(c.w, copySize(cars))()
	if in.Car != "" {
		cars = slices.DeleteFunc(cars, func(car sale.Plan) bool { return car.Name != in.Car })
	}
	c.setHeader("Content-Type", jsonType)
	return SeatMap{}, writeCars(c, cars)
}

// copySize returns the bytes of a sale.SeatMap, which has two bits for each seat and leg.
func copySize(cars []sale.Plan) (size int) {
	for i := range cars {
		size += cars[i].Seats * cars[i].Legs / 4
	}
	return size
}

// writeCars writes the JSON of a SeatMap.
func writeCars(c *call, cars []sale.Plan) (err error) {
	b := []byte(`{"cars":[`)
	for i := range cars {
		car := &cars[i]
		b = appendJSON(appendComma(b, i), &CarMap{Class: car.Class, Car: car.Name, Row: car.Row, Seats: []SeatState{}})
		b = bytes.TrimSuffix(b, []byte("]}\n")) // leaves the list of seats open
		for seat := range car.Seats {
			if b = appendSeat(appendComma(b, seat), car, seat); len(b) < pieceSize {
				continue
			}
			if b, err = b[:0], c.write(b); err != nil {
				return err
			}
		}
		b = append(b, "]}"...)
	}
	return c.write(append(b, "]}\n"...))
}

func appendComma(b []byte, index int) []byte {
	if index == 0 {
		return b
	}
	return append(b, ',')
}

// appendSeat appends the JSON of a SeatState. A seat's name has only letters and digits.
func appendSeat(b []byte, car *sale.Plan, seat int) []byte {
	b = fmt.Appendf(b, `{"seat":"%s","legs":"`, car.SeatName(seat))
	for leg := range car.Legs {
		b = append(b, car.State(seat, leg))
	}
	return append(b, `"}`...)
}

type selectionInput struct {
	salePath
	Body sale.Selection
}

func (a *API) block(c *call, in *selectionInput) (sale.Summary, error) {
	return a.changeSale(c, in.Sale, sale.Block(in.Body))
}

func (a *API) unblock(c *call, in *selectionInput) (sale.Summary, error) {
	return a.changeSale(c, in.Sale, sale.Unblock(in.Body))
}
