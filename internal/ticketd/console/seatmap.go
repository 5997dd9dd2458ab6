package console

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// These keep a page small whatever the venue.
const (
	carsPerPage = 120
	drawnSeats  = 6_000  // above this, or the next, a car is shown as a bar
	drawnCells  = 40_000 // seats times legs
	listedSeats = 400    // in a car that is open, likewise
	listedCells = 4_000
)

// A seatMap shows either a page of cars or the seats of one.
type seatMap struct {
	Cars  []carTile
	Drawn bool
	Width int // of the widest drawing, so that all have one scale
	Open  *openCar
	Pager pager
}

// A pager holds the page parameters of a page's neighbours, or "" for none.
type pager struct {
	Previous, Next string
	At, Of         int
}

// paginate returns the bounds of a page, counted from 0, or of the last page if there are fewer.
func paginate(items, perPage, page int) (from, to int, p pager) {
	p.Of = max((items+perPage-1)/perPage, 1)
	page = min(page, p.Of-1)
	if p.At = page + 1; page > 0 {
		p.Previous = strconv.Itoa(page - 1)
	}
	if p.At < p.Of {
		p.Next = strconv.Itoa(page + 1)
	}
	return page * perPage, min(items, (page+1)*perPage), p
}

// findCar returns one class's part of a car, or nil.
func findCar(plans []sale.Plan, class, car string) *sale.Plan {
	if i := slices.IndexFunc(plans, func(plan sale.Plan) bool { return plan.Name == car && plan.Class == class }); i >= 0 {
		return &plans[i]
	}
	return nil
}

func newSeatMap(plans []sale.Plan, stops []sale.Stop, view saleView) (m seatMap) {
	if plan := findCar(plans, view.Class, view.Car); plan != nil {
		m.Open, m.Pager = newOpenCar(plan, stops, stretch{0, plan.Legs}, view.Page)
		return m
	}
	var from, to, seats, cells int
	from, to, m.Pager = paginate(len(plans), carsPerPage, view.Page)
	for _, plan := range plans {
		seats, cells = seats+plan.Seats, cells+plan.Seats*plan.Legs
	}
	m.Drawn = seats <= drawnSeats && cells <= drawnCells
	for i := from; i < to; i++ {
		tile := carTile{Plan: &plans[i], Gauge: measure(&plans[i])}
		tile.BeginsClass = i == from || plans[i].Class != plans[i-1].Class
		if m.Drawn {
			tile.draw(len(stops) > 0)
		}
		m.Cars, m.Width = append(m.Cars, tile), max(m.Width, tile.Width)
	}
	return m
}

func stateName(state byte) string {
	return [...]string{"free", "held", "sold", "blocked"}[strings.IndexByte(".hsb", state)]
}

func measure(plan *sale.Plan) gauge {
	var cells [256]int64
	for seat := range plan.Seats {
		for leg := range plan.Legs {
			cells[plan.State(seat, leg)]++
		}
	}
	return gauge{Held: cells['h'], Sold: cells['s'], Blocked: cells['b'], Capacity: int64(plan.Seats) * int64(plan.Legs)}
}

// A stretch is the legs between two stops, which are given by index.
type stretch struct{ from, to int }

// A run is a seat's state on some legs.
type run struct {
	state string
	stretch
}

func runsOf(plan *sale.Plan, seat int) (runs []run) {
	for leg := range plan.Legs {
		if state := stateName(plan.State(seat, leg)); leg > 0 && runs[len(runs)-1].state == state {
			runs[len(runs)-1].to++
		} else {
			runs = append(runs, run{state, stretch{leg, leg + 1}})
		}
	}
	return runs
}

// aislesOf returns, for each place in a row, the number of aisles before it. A
// car without rows is folded at the given width.
func aislesOf(plan *sale.Plan, fold int) (aisles []int) {
	if plan.Benches == nil {
		return make([]int, fold)
	}
	for i, seats := range plan.Benches {
		aisles = append(aisles, slices.Repeat([]int{i}, seats)...)
	}
	return aisles
}

// A carTile is a car in the overview.
type carTile struct {
	*sale.Plan
	Gauge       gauge
	BeginsClass bool // on this page

	Paths                 map[string]*strings.Builder // by state
	Stroke, Width, Height int
}

// draw makes each seat a short line, divided into its legs. A vehicle's rows
// stand side by side, and a hall's one behind another.
func (t *carTile) draw(vehicle bool) {
	const legLength = 6
	length, aisle := legLength*t.Legs, 3*t.Legs // so that the legs divide a seat evenly
	aisles, stroke := aislesOf(t.Plan, 25), length
	if vehicle {
		aisles, stroke = aislesOf(t.Plan, 4), 4*t.Legs
	}
	across, down := length+t.Legs, stroke+t.Legs
	t.Paths, t.Stroke = map[string]*strings.Builder{}, stroke
	for seat := range t.Seats {
		row, place := seat/len(aisles), seat%len(aisles)
		x, y := place*across+aisles[place]*aisle, row*down
		if vehicle {
			x, y = row*across, place*down+aisles[place]*aisle
		}
		t.Width, t.Height = max(t.Width, x+length), max(t.Height, y+stroke)
		for _, r := range runsOf(t.Plan, seat) {
			if t.Paths[r.state] == nil {
				t.Paths[r.state] = new(strings.Builder)
			}
			fmt.Fprintf(t.Paths[r.state], "M%d %dh%d", x+r.from*legLength, y+stroke/2, (r.to-r.from)*legLength)
		}
	}
}

// An openCar lists some rows of a car's seats by name.
type openCar struct {
	*sale.Plan
	Rows  [][]listedSeat
	Mixed []listedSeat // those whose legs differ
}

type listedSeat struct {
	Name, Story string
	Value       string   // in a form; see seatsOf
	States      []string // by leg
	AfterAisle  bool
	Free        bool // on every leg of the journey
}

// seatsOf reads the values of ticked seats. A seat's name has no space.
func seatsOf(values []string) (seats []sale.Seat) {
	for _, value := range values {
		seat, car, _ := strings.Cut(value, " ")
		seats = append(seats, sale.Seat{Car: car, Seat: seat})
	}
	return seats
}

func newOpenCar(plan *sale.Plan, stops []sale.Stop, journey stretch, page int) (*openCar, pager) {
	car, aisles := &openCar{Plan: plan}, aislesOf(plan, 5)
	rows := max(min(listedSeats, listedCells/plan.Legs)/len(aisles), 1)
	from, to, pages := paginate(plan.Seats, rows*len(aisles), page)
	var seats []listedSeat
	for i := from; i < to; i++ {
		runs, place := runsOf(plan, i), i%len(aisles)
		seat := listSeat(plan.SeatName(i), runs, stops, journey)
		seat.Value, seat.AfterAisle = seat.Name+" "+plan.Name, place > 0 && aisles[place] != aisles[place-1]
		if seats = append(seats, seat); len(runs) > 1 {
			car.Mixed = append(car.Mixed, seat)
		}
	}
	car.Rows = slices.Collect(slices.Chunk(seats, len(aisles)))
	return car, pages
}

func listSeat(name string, runs []run, stops []sale.Stop, journey stretch) listedSeat {
	seat := listedSeat{Name: name}
	var story []string
	for _, r := range runs {
		seat.States = append(seat.States, slices.Repeat([]string{r.state}, r.to-r.from)...)
		seat.Free = seat.Free || r.state == "free" && r.from <= journey.from && journey.to <= r.to
		if len(runs) == 1 {
			story = append(story, r.state)
		} else {
			story = append(story, r.state+" from "+stops[r.from].Name+" to "+stops[r.to].Name)
		}
	}
	seat.Story = strings.Join(story, ", ")
	return seat
}
