package network

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
)

// The shape of China's high-speed network in 2016: 3,700 trains that call about
// eight times each, at 668 stations. A search finds 17 trains on average, and
// about 100 at most.
const (
	RealTrains = 3700
	stations   = 668

	// Generated trains run along one ring of stations.
	longestRun    = 54 // stations, with those that are passed
	hubEvery      = 6  // every train calls at a hub
	localCallRate = 0.08
)

// Stock is the places that every train has in each of its classes.
const Stock = 10_000

// Classes returns the classes of every train.
func Classes() []string { return []string{"second", "first", "business"} }

// Generate writes a GTFS feed of that shape into dir, always the same one.
func Generate(dir string, trains int) error {
	var stops, trips, calls strings.Builder
	for station := range stations {
		fmt.Fprintf(&stops, "%d,Station %[1]d\n", station)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for train := range trains {
		fmt.Fprintf(&trips, "G,daily,G%d,G%[1]d\n", train)
		first, direction, length := random.IntN(stations), 1-2*random.IntN(2), 4+random.IntN(longestRun-4)
		start := 6*60 + random.IntN(12*60) // minutes
		for i := range length {
			station, at := (first+direction*i+stations)%stations, start+5*i
			if i == 0 || i == length-1 || station%hubEvery == 0 || random.Float64() < localCallRate {
				fmt.Fprintf(&calls, "G%d,%[2]s,%[2]s,%d,%d\n", train, fmt.Sprintf("%02d:%02d:00", at/60, at%60), station, i+1)
			}
		}
	}
	write := func(name, header, rows string) error {
		return os.WriteFile(filepath.Join(dir, name+".txt"), []byte(header+"\n"+rows), 0o600)
	}
	return errors.Join(
		write("agency", "agency_name,agency_timezone", "Railway,Asia/Shanghai\n"),
		write("routes", "route_id,route_short_name,route_type", "G,G,2\n"),
		write("calendar", "service_id,monday,tuesday,wednesday,thursday,friday,saturday,sunday,start_date,end_date", "daily,1,1,1,1,1,1,1,20200101,20991231\n"),
		write("stops", "stop_id,stop_name", stops.String()),
		write("trips", "route_id,service_id,trip_id,trip_short_name", trips.String()),
		write("stop_times", "trip_id,arrival_time,departure_time,stop_id,stop_sequence", calls.String()),
	)
}

// WritePlan writes into dir a plan that sells one day of a feed, and returns its path.
func WritePlan(dir, feed string) (string, error) {
	feed, err := filepath.Abs(feed)
	if err != nil {
		return "", err
	}
	var classes []string
	for _, name := range Classes() {
		classes = append(classes, fmt.Sprintf(`{"name":%q,"stock":%d}`, name, Stock))
	}
	path := filepath.Join(dir, "plan.json")
	plan := fmt.Sprintf(`{"gtfs":%q, "days":1, "sale":{"hold":"24h", "classes":[%s]}}`, feed, strings.Join(classes, ","))
	return path, os.WriteFile(path, []byte(plan), 0o600)
}
