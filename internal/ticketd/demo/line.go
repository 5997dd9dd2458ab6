package demo

import (
	"context"
	"fmt"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// The ends of the sample line.
const (
	Origin   = "Shanghai"
	Terminus = "Nanjing"
)

const (
	lineZone   = "Asia/Shanghai"
	lineTrains = 12
	lineDays   = 7
)

// LineDate returns the date of the sample line that is some days from today.
func LineDate(days int) string {
	zone, _ := sale.LoadZone("", lineZone) // the program has its own zone files
	return time.Now().In(zone).AddDate(0, 0, days).Format(time.DateOnly)
}

// createLine puts a week of the sample line on sale, but for the names that are taken.
func createLine(ctx context.Context, sales *office.Office) error {
	var absent []office.Series
	for i := range lineTrains {
		series := office.Series{Definition: lineTrain(i)}
		series.Name = series.Definition.Train
		for day := range lineDays {
			date := LineDate(day)
			if _, err := sales.Lookup(ctx, series.Name+"-"+date); office.Classify(err).Kind == office.NotFound {
				series.Dates = append(series.Dates, date)
			} else if err != nil {
				return err
			}
		}
		if len(series.Dates) > 0 {
			absent = append(absent, series)
		}
	}
	_, err := sales.DefineAll(ctx, absent)
	return err
}

// lineTrain returns one of the day's trains, which run each way in turn.
func lineTrain(i int) sale.Definition {
	stations := [...]string{Origin, "Suzhou", "Wuxi", "Changzhou", Terminus}
	clock := func(minutes int) string { return fmt.Sprintf("%02d:%02d", minutes/60, minutes%60) }
	stops := make([]sale.Stop, len(stations))
	for s := range stops {
		leaves := 7*60 + 70*i + 25*s
		stops[s] = sale.Stop{Name: stations[s], Arrive: clock(leaves - 2), Depart: clock(leaves)}
		if i%2 == 1 {
			stops[s].Name = stations[len(stations)-1-s]
		}
	}
	stops[0].Arrive, stops[len(stops)-1].Depart = "", ""
	return sale.Definition{
		Train: fmt.Sprint("Demo", 101+i), Title: stops[0].Name + " – " + stops[len(stops)-1].Name, TimeZone: lineZone, Cutoff: "5m", Stops: stops,
		Classes: []sale.Class{
			{Name: "first", Cars: []sale.Car{{Name: "1", Seats: 48, Row: "AC|DF"}}},
			{Name: "second", Cars: []sale.Car{{Name: "2", Seats: 90, Row: "ABC|DF"}, {Name: "3", Seats: 90, Row: "ABC|DF"}}},
		},
	}
}
