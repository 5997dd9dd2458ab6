// Package gtfs reads the timetable in a GTFS feed: which trips run on which
// dates, and where and when they call. It knows nothing of sales.
//
// It takes feeds as agencies publish them. What it cannot read for certain it
// refuses, with the file and the line.
package gtfs

import (
	"archive/zip"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"
	_ "time/tzdata" // for a machine that has no zone files
)

// A Feed is a timetable.
type Feed struct {
	Zone   *time.Location // of all its times
	Routes map[string]*Route
	Trips  []*Trip // in the order of trips.txt
	// First and Last are the dates between which its services run.
	First, Last Date
}

// A Route is a group of trips that travellers know as one line.
type Route struct {
	ID   string
	Name string // the short one if there is one
}

// A Trip is one train's way along its stations, on each date of its service.
type Trip struct {
	ID      string
	Line    int    // in trips.txt
	Name    string // the train's public number, if it has one
	Route   *Route
	Service *Service
	// Calls are in order of travel, and all have times. Two in a row are never at
	// one station. There may be fewer than two.
	Calls []Call
	// Starts are the times at which a trip in frequencies.txt leaves its first
	// station, in order. Its Calls then give only the times between stations.
	Starts []Time
}

// A Call is a train's stop at a station.
type Call struct {
	Station             string // its name, which no other station of the feed has
	Arrive, Depart      Time
	NoPickup, NoDropOff bool
}

// A Time counts seconds from the start of a service date, and may pass 24 hours.
type Time int32

// On returns the instant of t on a date. GTFS counts from 12 hours before noon,
// which is not midnight on a day when the clocks change.
func (t Time) On(date Date, zone *time.Location) time.Time {
	return date.Noon(zone).Add(time.Duration(t)*time.Second - 12*time.Hour)
}

func (t Time) String() string { return fmt.Sprintf("%02d:%02d:%02d", t/3600, t/60%60, t%60) }

// Open reads the feed in a zip file or a folder.
func Open(name string) (*Feed, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	files := os.DirFS(name)
	if !info.IsDir() {
		archive, err := zip.OpenReader(name)
		if err != nil {
			return nil, fmt.Errorf("%s is neither a folder nor a zip file: %w", name, err)
		}
		defer archive.Close()
		files = archive
	}
	feed, err := Read(files)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return feed, nil
}

// Read reads the feed at the top of files, or in a folder below.
func Read(files fs.FS) (*Feed, error) {
	folder, err := findFolder(files)
	if err != nil {
		return nil, err
	}
	r := &reader{
		folder: folder, feed: &Feed{Routes: map[string]*Route{}},
		stops: map[string]*stop{}, services: map[string]*Service{}, trips: map[string]*tripRows{},
	}
	for _, step := range []func() error{
		r.readAgencies, r.readRoutes, r.readStops, r.readCalendars, r.readTrips, r.checkServices, r.readStopTimes, r.buildCalls, r.readFrequencies,
	} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return r.feed, nil
}

// A reader holds the rows that later files refer to, by their ids.
type reader struct {
	folder   folder
	feed     *Feed
	stops    map[string]*stop
	services map[string]*Service
	trips    map[string]*tripRows
	starts   int // of all trips in frequencies.txt
}

// A folder has the paths of a feed's files, by their names in lower case.
type folder struct {
	files fs.FS
	paths map[string]string
}

// findFolder finds the folder nearest the top that has a stop_times.txt.
func findFolder(files fs.FS) (folder, error) {
	for _, pattern := range []string{"*", "*/*", "*/*/*", "*/*/*/*"} {
		paths, err := fs.Glob(files, pattern)
		if err != nil {
			return folder{}, err
		}
		var found []string
		for _, p := range paths {
			if strings.EqualFold(path.Base(p), stopTimesFile) {
				found = append(found, path.Dir(p))
			}
		}
		if len(found) > 1 {
			return folder{}, fmt.Errorf("there is a feed in %s and another in %s; give one of them", found[0], found[1])
		}
		if len(found) == 1 {
			f := folder{files, map[string]string{}}
			for _, p := range paths {
				if path.Dir(p) == found[0] {
					f.paths[strings.ToLower(path.Base(p))] = p
				}
			}
			return f, nil
		}
	}
	return folder{}, errors.New("this is not a GTFS feed: it has no " + stopTimesFile)
}

func (r *reader) readAgencies() error {
	err := r.folder.read("agency.txt", []string{"agency_timezone"}, func(row *row) {
		name := row.required("agency_timezone")
		zone, err := time.LoadLocation(name)
		switch {
		case err != nil || name == "Local":
			row.fail("agency_timezone %.40q is not a time zone such as Asia/Shanghai", name)
		case r.feed.Zone != nil && r.feed.Zone.String() != name:
			row.fail("agency_timezone is %s, but all agencies of a feed must have the same, and an earlier one has %s", name, r.feed.Zone)
		default:
			r.feed.Zone = zone
		}
	})
	if err == nil && r.feed.Zone == nil {
		return errors.New("agency.txt lists no agency, so the feed has no time zone")
	}
	return err
}

func (r *reader) readRoutes() error {
	return r.folder.read("routes.txt", []string{"route_id"}, func(row *row) {
		route := &Route{ID: row.required("route_id")}
		route.Name = cmp.Or(row.text("route_short_name"), row.text("route_long_name"), route.ID)
		define(row, r.feed.Routes, "route_id", route)
	})
}
