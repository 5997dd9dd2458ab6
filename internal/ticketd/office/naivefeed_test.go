package office_test

import (
	"archive/zip"
	"cmp"
	"encoding/csv"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/ticketd/gtfs"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/sqlledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/timetable"
)

// TICKETLOCK_GTFS adds feeds to this test, as ZIP=FIRST_DATE,ZIP=FIRST_DATE.
func TestSearchesAgreeWithANaiveReadingOfTheFeed(t *testing.T) {
	feeds := map[string]string{writeFeed(t): "2027-03-12"} // New York's clocks change on the 14th
	for feed := range strings.FieldsFuncSeq(os.Getenv("TICKETLOCK_GTFS"), func(r rune) bool { return r == ',' }) {
		path, date, _ := strings.Cut(feed, "=")
		feeds[path] = date
	}
	for path, date := range feeds {
		t.Run(filepath.Base(path), func(t *testing.T) {
			const days, queries = 3, 3000
			first := must(time.Parse(time.DateOnly, date))
			rides, o := readRides(must(zip.OpenReader(path)), first, days), sellFeed(t, path, date, days)
			pairs := slices.SortedFunc(maps.Keys(rides), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) })
			random, found := rand.New(rand.NewPCG(1, 2)), 0
			for range queries {
				q := office.Query{Date: first.AddDate(0, 0, random.IntN(days+1)).Format(time.DateOnly)}
				for range 1 + random.IntN(2) {
					pair, turned := pairs[random.IntN(len(pairs))], random.IntN(8)/7
					q.From, q.To = append(q.From, pair[turned]), append(q.To, pair[1-turned])
				}
				var got, want []string
				for _, from := range slices.Compact(slices.Clone(q.From)) {
					for _, to := range slices.Compact(slices.Clone(q.To)) {
						want = append(want, rides[[2]string{from, to}][q.Date]...)
					}
				}
				journeys := must(o.Search(t.Context(), q))
				for _, j := range journeys {
					from, _, _ := strings.Cut(j.From, "#")
					to, _, _ := strings.Cut(j.To, "#")
					got = append(got, describeRide(j.Train, from, to, j.DepartsAt, j.ArrivesAt))
				}
				inOrder := slices.IsSortedFunc(journeys, func(a, b *office.Journey) int { return a.DepartsAt.Compare(b.DepartsAt) })
				slices.Sort(got)
				if slices.Sort(want); !inOrder || !slices.Equal(got, want) {
					t.Fatalf("%+v, in order: %v\n got %q\nwant %q", q, inOrder, got, want)
				}
				found += len(got)
			}
			if t.Logf("%d queries found %d journeys", queries, found); found < queries {
				t.Error("that is too few to show anything")
			}
		})
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func describeRide(train, from, to string, departs, arrives time.Time) string {
	return strings.Join([]string{departs.Format(time.RFC3339), arrives.Format(time.RFC3339), train, from, to}, " ")
}

func sellFeed(t *testing.T, feed, date string, days int) *office.Office {
	plan := filepath.Join(t.TempDir(), "plan.json")
	must(0, os.WriteFile(plan, fmt.Appendf(nil, `{"gtfs":%q,"sale":{"classes":[{"name":"c","stock":9}]}}`, feed), 0o600))
	store := must(sqlledger.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "ledger.db")))
	o := office.New(store, nil, office.Options{Patience: time.Minute})
	t.Cleanup(func() {
		o.Close()
		store.Close()
	})
	var defines errgroup.Group
	defines.SetLimit(256)
	for s := range must(timetable.Load(plan)).Sales(must(gtfs.ParseDate(date)), days) {
		defines.Go(func() error {
			_, err := o.Define(t.Context(), s.Name, s.Definition)
			return cmp.Or(s.Err, err)
		})
	}
	return must(o, defines.Wait())
}

// readRides lists every way to ride, by its stations and then by the local date of
// leaving. It shares no code with package gtfs.
func readRides(feed *zip.ReadCloser, first time.Time, days int) map[[2]string]map[string][]string {
	defer feed.Close()
	zone := must(time.LoadLocation(readTable(feed, "agency")[0]["agency_timezone"]))
	stops, routes, calls := group(readTable(feed, "stops"), "stop_id"), group(readTable(feed, "routes"), "route_id"), group(readTable(feed, "stop_times"), "trip_id")
	calendars, exceptions := group(readTable(feed, "calendar"), "service_id"), group(readTable(feed, "calendar_dates"), "service_id")
	station := func(call row) string {
		return stops[cmp.Or(stops[call["stop_id"]][0]["parent_station"], call["stop_id"])][0]["stop_name"]
	}
	rides := map[[2]string]map[string][]string{}
	for _, trip := range readTable(feed, "trips") {
		way, train := calls[trip["trip_id"]], cmp.Or(trip["trip_short_name"], routes[trip["route_id"]][0]["route_short_name"])
		slices.SortFunc(way, func(a, b row) int {
			return must(strconv.Atoi(a["stop_sequence"])) - must(strconv.Atoi(b["stop_sequence"]))
		})
		for day := range days {
			noon := time.Date(first.Year(), first.Month(), first.Day()+day, 12, 0, 0, 0, zone)
			if !runs(calendars[trip["service_id"]], exceptions[trip["service_id"]], noon) {
				continue
			}
			at := func(clock string) time.Time {
				return noon.Add(must(time.ParseDuration(strings.Replace(strings.Replace(clock, ":", "h", 1), ":", "m", 1)+"s")) - 12*time.Hour)
			}
			for i, from := range way {
				for _, to := range way[i+1:] {
					if from["pickup_type"] == "1" || to["drop_off_type"] == "1" {
						continue
					}
					pair, departs := [2]string{station(from), station(to)}, at(from["departure_time"])
					if rides[pair] == nil {
						rides[pair] = map[string][]string{}
					}
					date := departs.Format(time.DateOnly)
					rides[pair][date] = append(rides[pair][date], describeRide(train, pair[0], pair[1], departs, at(to["arrival_time"])))
				}
			}
		}
	}
	return rides
}

func runs(calendar, exceptions []row, day time.Time) bool {
	date := day.Format("20060102")
	if i := slices.IndexFunc(exceptions, func(e row) bool { return e["date"] == date }); i >= 0 {
		return exceptions[i]["exception_type"] == "1"
	}
	return slices.ContainsFunc(calendar, func(c row) bool {
		return c["start_date"] <= date && date <= c["end_date"] && c[strings.ToLower(day.Weekday().String())] == "1"
	})
}

type row map[string]string

// readTable returns no rows for a file that the feed lacks.
func readTable(feed fs.FS, name string) (rows []row) {
	text, _ := fs.ReadFile(feed, name+".txt")
	records := must(csv.NewReader(strings.NewReader(strings.TrimPrefix(string(text), "\ufeff"))).ReadAll())
	for _, record := range records[min(1, len(records)):] {
		r := row{}
		for i, column := range records[0] {
			r[column] = strings.TrimSpace(record[i])
		}
		rows = append(rows, r)
	}
	return rows
}

func group(rows []row, column string) map[string][]row {
	groups := map[string][]row{}
	for _, r := range rows {
		groups[r[column]] = append(groups[r[column]], r)
	}
	return groups
}

// writeFeed makes up trains that run past midnight, call twice at a station, use
// its platforms, and at some stops take nobody on or let nobody off.
func writeFeed(t *testing.T) string {
	const stations, trips = 12, 60
	files := map[string]string{
		"agency":         "agency_name,agency_timezone\nRail,America/New_York\n",
		"routes":         "route_id,route_short_name,route_type\nR,R,2\n",
		"calendar":       "service_id,monday,tuesday,wednesday,thursday,friday,saturday,sunday,start_date,end_date\n0,1,1,1,1,1,1,1,20270101,20271231\n1,0,0,0,0,0,1,1,20270101,20271231\n",
		"calendar_dates": "service_id,date,exception_type\n1,20270313,2\n2,20270313,1\n",
		"stops":          "stop_id,stop_name,parent_station\n",
		"trips":          "route_id,service_id,trip_id,trip_short_name\n",
		"stop_times":     "trip_id,arrival_time,departure_time,stop_id,stop_sequence,pickup_type,drop_off_type\n",
	}
	for s := range stations {
		files["stops"] += fmt.Sprintf("%d,Town %[1]d,\n%[1]d-0,Up,%[1]d\n%[1]d-1,Down,%[1]d\n", s)
	}
	random := rand.New(rand.NewPCG(3, 4))
	clock := func(minutes int) string { return fmt.Sprintf("%02d:%02d:00", minutes/60, minutes%60) }
	for trip := range trips {
		files["trips"] += fmt.Sprintf("R,%d,T%d,T%[2]d\n", trip%3, trip)
		for i, station, at := 0, random.IntN(stations), random.IntN(24*60); i < 2+trip%7; i++ {
			files["stop_times"] += fmt.Sprintf("T%d,%s,%s,%d-%d,%d,%d,%d\n", trip, clock(at), clock(at+2), station, trip%2, i, random.IntN(6)/5, random.IntN(6)/5)
			station, at = (station+1+random.IntN(stations-1))%stations, at+5+random.IntN(90)
		}
	}
	path := filepath.Join(t.TempDir(), "made-up.zip")
	file := must(os.Create(path))
	archive := zip.NewWriter(file)
	for name, text := range files {
		must(must(archive.Create(name + ".txt")).Write([]byte(text)))
	}
	return must(path, cmp.Or(archive.Close(), file.Close()))
}
