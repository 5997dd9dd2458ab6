package gtfs

import (
	"archive/zip"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

type files map[string]string

// line has a station with platforms, platforms with no station, and two towns of one name.
var line = files{
	"agency.txt": "agency_name,agency_timezone\nRail,Europe/Berlin\n",
	"routes.txt": "route_id,route_short_name,route_long_name\nr,,Valley line\n",
	"stops.txt": "stop_id,stop_name,stop_lat,stop_lon,parent_station\n" +
		"a1,Platform 1,50.0,8.0,a\na2,Platform 2,50.0,8.0,a\na2x,,,,a2\na,Alt,50.0,8.0,\n" +
		"b1,Berg,50.1,8.0,\nb2,BERG,50.1001,8.0,\nn1,Neustadt,50.2,8.0,\nn2,Neustadt,52.0,9.0,\n",
	"calendar.txt":       "service_id,monday,tuesday,wednesday,thursday,friday,saturday,sunday,start_date,end_date\nweek,1,1,1,1,1,0,0,20270104,20270112\n",
	"calendar_dates.txt": "service_id,date,exception_type\nweek,20270106,2\nweek,20270109,1\nfair,20270110,1\n",
	"trips.txt":          "route_id,service_id,trip_id,trip_short_name\nr,week,night,1\nr,fair,ring,\n",
	"stop_times.txt": "trip_id,arrival_time,departure_time,stop_id,stop_sequence,pickup_type,drop_off_type,shape_dist_traveled\n" +
		"night,24:30:00,24:30:00,n2,30,,,40\nnight,23:40:00,23:41:00,a1,1,,,0\nnight,23:45:00,23:50:00,a2x,2,,,0\nnight,,,b2,10,1,2,10\n" +
		"ring,,8:00:00,a1,1,,,\nring,,,b1,2,0,1,\nring,,,n1,3,,,\nring,08:30:00,,a2,4,,,\n",
	"frequencies.txt": "trip_id,start_time,end_time,headway_secs\nring,10:00:00,11:00:00,1800\nring,09:00:00,10:00:00,3600\n",
}

const lineRead = `1 on Valley line, days [4 5 7 8 9 11 12], starts []
 Alt 23:40:00 23:50:00
 Berg 24:00:00 24:00:00 no pickup
 Neustadt (n2) 24:30:00 24:30:00
 on Valley line, days [10], starts [09:00:00 10:00:00 10:30:00]
 Alt 08:00:00 08:00:00
 Berg 08:10:00 08:10:00 no drop-off
 Neustadt (n1) 08:20:00 08:20:00
 Alt 08:30:00 08:30:00
`

func (f files) fs() fstest.MapFS {
	m := fstest.MapFS{}
	for name, text := range f {
		m[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return m
}

func (f files) each(change func(name, text string) (string, string)) files {
	changed := files{}
	for name, text := range f {
		name, text = change(name, text)
		changed[name] = text
	}
	return changed
}

func (f files) replace(pairs ...string) files {
	return f.each(func(name, text string) (string, string) { return name, strings.NewReplacer(pairs...).Replace(text) })
}

func (f files) in(folder string) files {
	return f.each(func(name, text string) (string, string) { return folder + "/" + name, text })
}

func describe(feed *Feed, err error) string {
	if err != nil {
		return err.Error()
	}
	var b strings.Builder
	newYear, _ := ParseDate("20270101")
	for _, trip := range feed.Trips {
		var days []int
		for day := range 31 {
			if trip.Service.Runs(newYear + Date(day)) {
				days = append(days, day+1)
			}
		}
		fmt.Fprintf(&b, "%s on %s, days %v, starts %v\n", trip.Name, trip.Route.Name, days, trip.Starts)
		for _, c := range trip.Calls {
			fmt.Fprintf(&b, " %s %v %v%s%s\n", c.Station, c.Arrive, c.Depart, map[bool]string{true: " no pickup"}[c.NoPickup], map[bool]string{true: " no drop-off"}[c.NoDropOff])
		}
	}
	return b.String()
}

func TestAFeedReadsAlikeHoweverItIsSaved(t *testing.T) {
	for name, f := range map[string]files{
		"plain":       line,
		"BOM":         line.each(func(name, text string) (string, string) { return name, "\uFEFF" + text }),
		"CRLF":        line.replace("\n", "\r\n"),
		"CR":          line.replace("\n", "\r"),
		"floats":      line.replace("20270109,1", "20270109.0,1.0", ",1800", ",1800.0"),
		"semicolons":  line.replace(",", ";", ".", ","),
		"tabs":        line.replace(",", "\t"),
		"spaces":      line.replace(",", " , "),
		"empty rows":  line.replace("\n", "\n,,\n\n"),
		"short rows":  line.replace(",,,\n", "\n"),
		"letter case": line.replace("trip_id", "Trip ID").each(func(name, text string) (string, string) { return strings.ToUpper(name), text }),
		"spellings":   line.replace("20270109", "2027-01-09", "23:50:00", "23:50", "Alt", `"Alt"`),
		"in a folder": line.in("feed/2027"),
	} {
		if got := describe(Read(f.fs())); got != lineRead {
			t.Errorf("%s:\n%s", name, got)
		}
	}
}

func TestAZipWithAFolderInside(t *testing.T) {
	path := filepath.Join(t.TempDir(), "feed.zip")
	var zipped strings.Builder
	archive, content := zip.NewWriter(&zipped), line.in("gtfs")
	content["__MACOSX/gtfs/._stop_times.txt"] = "\x00"
	if archive.AddFS(content.fs()) != nil || archive.Close() != nil || os.WriteFile(path, []byte(zipped.String()), 0o600) != nil {
		t.Fatal("cannot write the zip file")
	}
	if got := describe(Open(path)); got != lineRead {
		t.Error(got)
	}
}

func TestABrokenFeedIsRefusedWithItsFileAndLine(t *testing.T) {
	twoFeeds, noTrips := line.in("a"), maps.Clone(line)
	maps.Copy(twoFeeds, line.in("b"))
	delete(noTrips, "trips.txt")
	for want, f := range map[string]files{
		"not a GTFS feed":                         {},
		"a feed in a and another in b":            twoFeeds,
		"the feed has no trips.txt":               noTrips,
		"agency.txt line 1: lines end in":         line.replace("timezone\n", "timezone\r"),
		`"WEEK" of calendar_dates.txt is spelled`: line.replace("week,20270106", "WEEK,20270106"),
		`is spelled "Week" in calendar.txt`:       line.replace("week,1,", "Week,1,"),
		"agency.txt line 2: agency_timezone":      line.replace("Europe/Berlin", "Berlin"),
		"agency.txt line 3: agency_timezone is":   line.replace("Berlin\n", "Berlin\nBus,Europe/Paris\n"),
		"stops.txt line 1: the header has no":     line.replace("stop_name", "name"),
		"stops.txt line 2: its parent_station":    line.replace("8.0,a\na2,", "8.0,a1\na2,"),
		"stops.txt line 4: parent_station":        line.replace(",,,,a2", ",,,,zz"),
		"stops.txt line 5: stop_name is empty":    line.replace("Alt", ""),
		"stops.txt line 5: stop_name is not UTF":  line.replace("Alt", "K\xf6ln"),
		"stops.txt line 5: stop_name runs over":   line.replace("Alt", `"Alt`),
		"stops.txt line 7: stop_id":               line.replace("b2,BERG", "b1,BERG"),
		"routes.txt line 2: the row has more":     line.replace("Valley line", "Valley, upper"),
		"routes.txt line 2: the row has over":     line.replace("Valley line", strings.Repeat("x", 2*maxRowBytes)),
		"calendar.txt line 2: end_date":           line.replace("20270112", "01/12/2027"),
		"calendar_dates.txt line 3: 2027-01-06":   line.replace("20270109", "20270106"),
		"trips.txt line 3: service_id":            line.replace("r,fair", "r,fare"),
		"stop_times.txt line 2: stop_id":          line.replace("n2,30", "n3,30"),
		"stop_times.txt line 3: departure_time":   line.replace("23:41:00", "23:61:00"),
		`stop_times.txt line 2: trip "night" ar`:  line.replace("24:30:00", "00:30:00"),
		`stop_times.txt line 4: trip "night" ha`:  line.replace("a2x,2", "a2x,1"),
		`stop_times.txt line 9: trip "ring" nee`:  line.replace("08:30:00", ""),
		"stop_times.txt line 5: pickup_type":      line.replace("10,1,2", "10,4,2"),
		"frequencies.txt line 2: headway_secs":    line.replace(",1800", ",0"),
		"frequencies.txt line 2: the frequencie":  line.replace("11:00:00,1800", "700:00:00,1"),
	} {
		if got := describe(Read(f.fs())); !strings.Contains(got, want) {
			t.Errorf("%.300s\nwant %s", got, want)
		}
	}
}
