package timetable

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/ticketd/apiclient"
	"github.com/ticketlock/ticketlock/internal/ticketd/gtfs"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// maxRetiming is how far the departure of a train that is named after it may
// move, for it to be still the same train.
const maxRetiming = time.Hour

const concurrentLookups = 16

// namesOn returns the names that end in one of some dates. It leaves out the dates
// beyond the feed's calendar: an edition that begins next week drops no train of this one.
func (t *Timetable) namesOn(names []string, from gtfs.Date, days int) map[string]bool {
	dates, found := map[string]bool{}, map[string]bool{}
	for day := range gtfs.Date(days) {
		dates[(from + day).String()] = from+day >= t.Feed.First && from+day <= t.Feed.Last
	}
	for _, name := range names {
		if dates[name[max(len(name)-len(time.DateOnly), 0):]] {
			found[name] = true
		}
	}
	return found
}

// reconcile deals with the sales of an earlier edition of the feed whose names
// this one lacks. A train that was retimed keeps its sale, and so is renamed in
// sales: a second would sell its seats again. The others are paused.
func (t *Timetable) reconcile(ctx context.Context, server apiclient.Client, sales []Sale, existing map[string]bool, report *Report) error {
	var fresh []*Sale
	for i, s := range sales {
		if !existing[s.Name] && s.Err == nil {
			fresh = append(fresh, &sales[i])
		}
		delete(existing, s.Name)
	}
	strays, err := t.ownSales(ctx, server, existing)
	if err != nil {
		return err
	}
	kept := keepRetimed(strays, fresh)
	for _, s := range strays {
		if kept[s.Name] || s.Status == sale.StatusCancelled || s.Status == sale.StatusClosed {
			continue
		}
		if _, err := server.ChangeSale(ctx, s.Name, "pause"); err != nil {
			return err
		}
		report.Dropped = append(report.Dropped, s.Name)
	}
	return nil
}

// ownSales returns those of the named sales that this plan could have made.
func (t *Timetable) ownSales(ctx context.Context, server apiclient.Client, names map[string]bool) ([]sale.Summary, error) {
	summaries := make([]sale.Summary, len(names))
	lookups, ctx := errgroup.WithContext(ctx)
	lookups.SetLimit(concurrentLookups)
	next := 0
	for name := range names {
		if !strings.HasPrefix(name, t.Plan.Prefix) {
			continue
		}
		summary := &summaries[next]
		next++
		lookups.Go(func() error {
			s, err := server.Summary(ctx, name)
			if err == nil && t.couldHaveMade(s) {
				*summary = s
			} else if apiclient.Refused(err) || apiclient.NotFound(err) {
				return nil
			}
			return err
		})
	}
	err := lookups.Wait()
	return slices.DeleteFunc(summaries, func(s sale.Summary) bool { return s.Name == "" }), err
}

func (t *Timetable) couldHaveMade(s sale.Summary) bool {
	d := s.Definition
	return d.Date != "" && strings.HasSuffix(s.Name, "-"+d.Date) && strings.HasPrefix(s.Name, shortestName(t.Plan.Prefix, d.Train)+"-") &&
		(t.stations[d.Stops[0].Name] || t.stations[d.Stops[len(d.Stops)-1].Name])
}

// keepRetimed gives fresh sales the names of the strays that they replace, the
// closest in time first, and returns those names.
func keepRetimed(strays []sale.Summary, fresh []*Sale) map[string]bool {
	type service struct{ train, date, origin string }
	type match struct {
		old   string
		fresh *Sale
		apart time.Duration
	}
	serviceOf := func(d *sale.Definition) service { return service{d.Train, d.Date, d.Stops[0].Name} }
	candidates := map[service][]*Sale{}
	for _, s := range fresh {
		candidates[serviceOf(&s.Definition)] = append(candidates[serviceOf(&s.Definition)], s)
	}
	var matches []match
	for _, old := range strays {
		departure := old.Definition.Departure()
		for _, s := range candidates[serviceOf(&old.Definition)] {
			// A cancelled train stays so at its own time. One at another time may be its replacement.
			if apart := s.Departure().Sub(departure).Abs(); apart == 0 || apart <= maxRetiming && old.Status != sale.StatusCancelled {
				matches = append(matches, match{old.Name, s, apart})
			}
		}
	}
	slices.SortFunc(matches, func(a, b match) int {
		return cmp.Or(cmp.Compare(a.apart, b.apart), strings.Compare(a.old, b.old), strings.Compare(a.fresh.Name, b.fresh.Name))
	})
	kept := map[string]bool{}
	for _, m := range matches {
		if !kept[m.old] && !kept[m.fresh.Name] {
			kept[m.old], m.fresh.Name = true, m.old
		}
	}
	return kept
}
