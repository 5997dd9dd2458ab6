// Package timetable turns a GTFS feed and a plan into a sale for each train and date.
package timetable

import (
	"archive/zip"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/gtfs"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
	"github.com/ticketlock/ticketlock/internal/ticketd/salefile"
)

// MaxDays is the most dates that can be put on sale at once.
const MaxDays = 366

const maxPrefix = 24 // bytes

// A Plan says which feed to sell, for how many days, and by what rules.
type Plan struct {
	GTFS   string                     `json:"gtfs"`   // a zip file or a folder, relative to the plan
	Days   *int                       `json:"days"`   // if nil, the command must say
	Prefix string                     `json:"prefix"` // of every sale's name, to keep two feeds apart
	Sale   sale.Definition            `json:"sale"`   // for every train
	Routes map[string]sale.Definition `json:"routes"` // by route_id: the fields that differ from Sale

	lines salefile.Lines // also tells a field that a route clears from one that it leaves out
}

// Load reads a plan file and the feed that it names.
func Load(path string) (*Timetable, error) {
	if isFeed(path) {
		return nil, fmt.Errorf("%s is a feed, not a plan; give a file that names it and says what each train sells, such as:\n\n"+
			"gtfs: %q\ndays: 15\nsale: {classes: [{name: standard, stock: 100}]}", path, path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	plan, err := ReadPlan(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	feedPath := filepath.FromSlash(plan.GTFS)
	if !filepath.IsAbs(feedPath) {
		feedPath = filepath.Join(filepath.Dir(path), feedPath)
	}
	feed, err := gtfs.Open(feedPath)
	if err != nil {
		return nil, err
	}
	t, err := New(plan, feed)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

// isFeed reports whether a path is that of a zip file, or of a feed's folder.
func isFeed(path string) bool {
	if archive, err := zip.OpenReader(path); err == nil {
		return archive.Close() == nil
	}
	_, err := os.Stat(filepath.Join(path, "stop_times.txt"))
	return err == nil
}

// ReadPlan reads YAML or JSON. Its errors name the line and the field at fault.
func ReadPlan(r io.Reader) (Plan, error) {
	p, lines, err := salefile.Decode[Plan](r)
	if err != nil {
		return Plan{}, err
	}
	p.GTFS, p.Prefix, p.lines = strings.TrimSpace(p.GTFS), strings.TrimSpace(p.Prefix), lines
	switch {
	case p.GTFS == "":
		err = p.fault("gtfs", "name the feed's zip file or folder")
	case p.Days != nil && (*p.Days < 1 || *p.Days > MaxDays):
		err = p.fault("days", "must be from 1 to %d, not %d", MaxDays, *p.Days)
	case p.Prefix != "" && (len(p.Prefix) > maxPrefix || catalogue.CheckName(p.Prefix) != nil):
		err = p.fault("prefix", `is up to %d bytes of letters, digits, ".", "_" and "-", and begins with a letter or digit`, maxPrefix)
	}
	return p, err
}

func (p Plan) fault(field, format string, args ...any) error {
	return p.lines.Locate(sale.Refusal{Code: sale.Invalid, Field: field, Detail: fmt.Sprintf(format, args...)})
}

// checkRoutes refuses a route that the feed lacks, which is most likely a slip.
func (p Plan) checkRoutes(feed *gtfs.Feed) error {
	for _, id := range slices.Sorted(maps.Keys(p.Routes)) {
		if feed.Routes[id] == nil {
			return p.fault(routeField(id), "the feed has no such route_id; it has %.400s", strings.Join(slices.Sorted(maps.Keys(feed.Routes)), ", "))
		}
	}
	return nil
}

func routeField(id string) string { return "routes[" + id + "]" }

// rulesFor returns what the definitions of a route's trains have in common.
// stations are those of the whole feed.
func (p Plan) rulesFor(route string, feed *gtfs.Feed, stations map[string]bool) (sale.Definition, error) {
	rules := p.Sale
	merged, own := reflect.ValueOf(&rules).Elem(), reflect.ValueOf(p.Routes[route])
	for i := range merged.NumField() {
		if name, _, _ := strings.Cut(merged.Type().Field(i).Tag.Get("json"), ","); p.routeSets(route, name) {
			merged.Field(i).Set(own.Field(i))
		}
	}
	rules.TimeZone = cmp.Or(strings.TrimSpace(rules.TimeZone), feed.Zone.String())
	refusal, refused := errors.AsType[sale.Refusal](checkRules(rules, stations))
	if !refused {
		return rules, nil
	}
	part, top := "sale", refusal.Field[:strings.IndexAny(refusal.Field+".", ".[")]
	if p.routeSets(route, top) {
		part = routeField(route)
	} else if len(p.Routes) > 0 && p.lines["sale."+top] == 0 {
		refusal.Detail += fmt.Sprintf(" (for route %.80s)", route)
	}
	return rules, p.fault(part+"."+refusal.Field, "%s", refusal.Detail)
}

func (p Plan) routeSets(route, field string) bool { return p.lines[routeField(route)+"."+field] != 0 }

// checkRules finds the faults that every train would have, by trying the rules on an imagined one.
func checkRules(rules sale.Definition, stations map[string]bool) error {
	const fromFeed = "comes from the feed, so a plan cannot set it"
	refuse := func(field, detail string) error {
		return sale.Refusal{Code: sale.Invalid, Field: field, Detail: detail}
	}
	switch {
	case len(rules.Stops) > 0:
		return refuse("stops", fromFeed)
	case rules.Train != "":
		return refuse("train", fromFeed)
	case rules.Date != "":
		return refuse("date", fromFeed)
	}
	for i, quota := range rules.Quotas {
		for _, end := range [][2]string{{"from", quota.From}, {"to", quota.To}} {
			if end[1] != "" && !stations[end[1]] {
				return refuse(fmt.Sprintf("quotas[%d].%s", i, end[0]), fmt.Sprintf("no train of the feed calls at %.80q", end[1]))
			}
		}
	}
	// The date is early, so that it opens before any closes_at.
	rules.Date, rules.Quotas = "1980-01-01", nil
	rules.Stops = []sale.Stop{{Name: "first", Depart: "12:00"}, {Name: "last", Arrive: "13:00"}}
	_, err := rules.Normalize()
	return err
}
