package timetable

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/ticketd/apiclient"
	"github.com/ticketlock/ticketlock/internal/ticketd/gtfs"
	"github.com/ticketlock/ticketlock/internal/ticketd/index"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

const concurrentLookups = 16

// salesOn returns the sales whose names end in one of some dates. It leaves out the dates
// beyond the feed's calendar: an edition that begins next week drops no train of this one.
func (t *Timetable) salesOn(sales []index.Item, from gtfs.Date, days int) map[string]*index.Item {
	dates, found := map[string]bool{}, map[string]*index.Item{}
	for day := range gtfs.Date(days) {
		dates[(from + day).String()] = from+day >= t.Feed.First && from+day <= t.Feed.Last
	}
	for i, s := range sales {
		if dates[s.Name[max(len(s.Name)-len(time.DateOnly), 0):]] {
			found[s.Name] = &sales[i]
		}
	}
	return found
}

// A reconciler sees to it that a new edition of a feed gives no train a second
// sale, which would sell its seats again.
type reconciler struct {
	*Timetable
	server apiclient.Client
	report *Report

	mu         sync.Mutex               // for the lookups
	existing   map[string]*index.Item   // the server's sales, by name
	own        map[string]*sale.Summary // those that were looked up, and that this plan could have made
	unreadable map[string]error         // these sell nothing, but may have tickets
}

// reconcile gives each train the name of the sale that it has, pauses the sales
// that are left over, and refuses a new train that may be one of those.
func (t *Timetable) reconcile(ctx context.Context, server apiclient.Client, sales []Sale, existing map[string]*index.Item, report *Report) error {
	r := &reconciler{Timetable: t, server: server, report: report, existing: existing, own: map[string]*sale.Summary{}, unreadable: map[string]error{}}
	trains, err := r.unsettled(ctx, sales)
	if err != nil {
		return err
	}
	added, dropped := r.rename(trains)
	withTickets, err := r.pause(ctx, dropped)
	if err != nil {
		return err
	}
	for _, s := range sales {
		delete(r.unreadable, s.Name) // defining it will report it
	}
	for name, err := range r.unreadable {
		report.Unreadable = append(report.Unreadable, name+": "+err.Error())
	}
	unreadable := slices.Sorted(maps.Keys(r.unreadable))
	for _, s := range added {
		s.Err = r.doubt(s, withTickets[s.Date], unreadable)
	}
	return nil
}

// unsettled returns the trains whose names may not lead to their own sales, and
// looks up the sales of their services. That is so where the names are not those on
// the server, and where trains could have swapped names. A swap matters even to
// sales without orders, since the first may come before they are changed.
func (r *reconciler) unsettled(ctx context.Context, sales []Sale) (trains []*Sale, err error) {
	strays, sizes, inDoubt := maps.Clone(r.existing), map[service]int{}, map[service]bool{}
	for _, s := range sales {
		delete(strays, s.Name)
		sizes[serviceOf(&s.Definition)]++
	}
	for _, s := range sales {
		if service := serviceOf(&s.Definition); r.existing[s.Name] == nil || sizes[service] > 1 {
			inDoubt[service] = true
		}
	}
	if err := r.lookUp(ctx, slices.Collect(maps.Keys(strays))); err != nil {
		return nil, err
	}
	for _, stray := range r.own {
		inDoubt[serviceOf(&stray.Definition)] = true
	}
	var names []string
	for i, s := range sales {
		if s.Err == nil && inDoubt[serviceOf(&s.Definition)] {
			if trains = append(trains, &sales[i]); r.existing[s.Name] != nil {
				names = append(names, s.Name)
			}
		}
	}
	err = r.lookUp(ctx, names)
	// Where a sale tells nothing, its name is all that there is to go by.
	return slices.DeleteFunc(trains, func(s *Sale) bool { return r.existing[s.Name] != nil && r.own[s.Name] == nil }), err
}

func (r *reconciler) lookUp(ctx context.Context, names []string) error {
	lookups, ctx := errgroup.WithContext(ctx)
	lookups.SetLimit(concurrentLookups)
	for _, name := range names {
		if !strings.HasPrefix(name, r.Plan.Prefix) {
			continue
		}
		lookups.Go(func() error {
			s, err := r.server.Summary(ctx, name)
			r.mu.Lock()
			defer r.mu.Unlock()
			if err == nil && r.couldHaveMade(s) {
				r.own[name] = &s
			}
			return r.note(name, err)
		})
	}
	return lookups.Wait()
}

// note takes in an error that concerns one sale alone, and passes on any other.
func (r *reconciler) note(name string, err error) error {
	switch {
	case apiclient.NotFound(err):
		delete(r.existing, name)
	case apiclient.Refused(err), apiclient.Unreadable(err):
		r.unreadable[name] = err
	default:
		return err
	}
	return nil
}

func (t *Timetable) couldHaveMade(s sale.Summary) bool {
	d := s.Definition
	return d.Date != "" && t.couldName(s.Name, serviceOf(&d)) && (t.stations[d.Stops[0].Name] || t.stations[d.Stops[len(d.Stops)-1].Name])
}

// couldName reports whether a train of a service may have been given a name, by namesOf or by freeName.
func (t *Timetable) couldName(name string, s service) bool {
	rest, begins := strings.CutPrefix(name, shortestName(t.Plan.Prefix, s.train))
	return begins && strings.HasSuffix(rest, "-"+s.date) && (rest[0] == '-' || rest[0] == '.')
}

// rename returns the trains that have no sale, and the sales that have no train.
func (r *reconciler) rename(trains []*Sale) (added []*Sale, dropped []*sale.Summary) {
	oldRuns := map[service][]*run{}
	for name, s := range r.own {
		oldRuns[serviceOf(&s.Definition)] = append(oldRuns[serviceOf(&s.Definition)], newRun(name, &s.Definition))
	}
	for service, trains := range groupBy(trains, func(s *Sale) service { return serviceOf(&s.Definition) }) {
		if oldRuns[service] == nil {
			added = append(added, trains...)
			continue
		}
		wanted := make([]*run, len(trains))
		for i, s := range trains {
			wanted[i] = newRun(s.Name, &s.Definition)
		}
		pairRuns(oldRuns[service], slices.Clone(wanted))
		for i, s := range trains {
			if was := wanted[i].pair; was != nil {
				s.Name = was.name
			} else {
				s.Name, added = r.freeName(s), append(added, s)
			}
		}
	}
	for _, runs := range oldRuns {
		for _, old := range unpaired(runs) {
			dropped = append(dropped, r.own[old.name])
		}
	}
	return added, dropped
}

// freeName numbers a new train whose name another has kept from before it was retimed.
func (r *reconciler) freeName(s *Sale) string {
	name := s.Name
	for n := 2; r.existing[name] != nil; n++ {
		name = fmt.Sprintf("%s.%d-%s", strings.TrimSuffix(s.Name, "-"+s.Date), n, s.Date)
	}
	return name
}

// pause returns, by date, those of the sales that have tickets once they take no more orders.
func (r *reconciler) pause(ctx context.Context, dropped []*sale.Summary) (map[string][]*sale.Summary, error) {
	slices.SortFunc(dropped, func(a, b *sale.Summary) int { return strings.Compare(a.Name, b.Name) })
	withTickets := map[string][]*sale.Summary{}
	for _, s := range dropped {
		if s.Status == sale.StatusCancelled {
			continue
		}
		if s.Status != sale.StatusClosed {
			if paused, err := r.server.ChangeSale(ctx, s.Name, "pause"); err == nil {
				s, r.report.Dropped = &paused, append(r.report.Dropped, s.Name)
			} else if err := r.note(s.Name, err); err != nil {
				return nil, err
			}
		}
		if slices.ContainsFunc(s.Availability, func(a sale.Availability) bool { return a.Held+a.Sold > 0 }) {
			withTickets[s.Definition.Date] = append(withTickets[s.Definition.Date], s)
		}
	}
	return withTickets, nil
}

// doubt says why a new train must wait for an operator, or returns nil.
func (r *reconciler) doubt(s *Sale, withTickets []*sale.Summary, unreadable []string) error {
	for _, old := range withTickets {
		if mayBecome(&old.Definition, &s.Definition) {
			return fmt.Errorf("it may be the train of sale %s, which has tickets; cancel that sale, or create this one by hand and exchange them", old.Name)
		}
	}
	for _, name := range unreadable {
		if r.couldName(name, serviceOf(&s.Definition)) {
			return fmt.Errorf("it may be the train of sale %s, which cannot be read", name)
		}
	}
	return nil
}
