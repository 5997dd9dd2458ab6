package timetable

import (
	"context"
	"iter"
	"net/url"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/ticketd/apiclient"
	"github.com/ticketlock/ticketlock/internal/ticketd/gtfs"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

const (
	// concurrentRequests lets the server work on one while the store commits another.
	concurrentRequests = 3
	// daysAtOnce bounds the sales that are in memory. A train is sent once for that many dates.
	daysAtOnce = 31
)

// A Report says what became of the sales of a timetable.
type Report struct {
	Created, Unchanged int
	Changed            []string // names
	Refused            []string // names with reasons, of the sales that could not be created or changed
	Dropped            []string // sales that an earlier edition of the feed had, and that are now paused
	Unreadable         []string // names with reasons, of such sales that are damaged or being restored
	Outdated           []string // refused sales that offered stops or times which their trains no longer keep, and are now paused
	Paused             []string // sales of the timetable that take no orders
}

// Done returns how many of the timetable's sales have been dealt with.
func (r *Report) Done() int { return r.Created + r.Unchanged + len(r.Changed) + len(r.Refused) }

// Apply creates the sales of some dates on a server, or changes them to match,
// and pauses those that the feed has dropped or outdated. It may be interrupted and
// repeated. It calls progress after each request, never twice at once. After an
// error, the report covers what was done until then.
func (t *Timetable) Apply(ctx context.Context, server apiclient.Client, from gtfs.Date, days int, progress func(done int)) (report Report, err error) {
	existing, err := server.ListSales(ctx, url.Values{"counts": {"false"}})
	for end := from + gtfs.Date(days); from < end && err == nil; from += daysAtOnce {
		span := min(int(end-from), daysAtOnce)
		sales := slices.Collect(t.Sales(from, span))
		if err = t.reconcile(ctx, server, sales, t.salesOn(existing.Sales, from, span), &report); err == nil {
			err = report.send(ctx, server, sales, progress)
		}
	}
	for _, names := range [][]string{report.Changed, report.Refused, report.Dropped, report.Unreadable, report.Outdated, report.Paused} {
		slices.Sort(names)
	}
	return report, err
}

func (r *Report) send(ctx context.Context, server apiclient.Client, sales []Sale, progress func(done int)) error {
	for _, s := range sales {
		if s.Err != nil {
			r.Refused = append(r.Refused, s.Name+": "+s.Err.Error())
		}
	}
	var mu sync.Mutex
	unchangeable := map[string]bool{}
	requests, sending := errgroup.WithContext(ctx)
	requests.SetLimit(concurrentRequests)
	for series := range inRequests(seriesOf(sales)) {
		requests.Go(func() error {
			results, err := server.DefineAll(sending, series)
			mu.Lock()
			defer mu.Unlock()
			for _, result := range results {
				r.add(result)
				if result.Code == sale.LayoutFixed || result.Code == sale.BelowCommitted {
					unchangeable[result.Name] = true
				}
			}
			progress(r.Done())
			return err
		})
	}
	if err := requests.Wait(); err != nil {
		return err
	}
	return r.pauseOutdated(ctx, server, sales, unchangeable)
}

func (r *Report) add(d office.Defined) {
	if d.Paused {
		r.Paused = append(r.Paused, d.Name)
	}
	switch d.Result {
	case office.Refused:
		r.Refused = append(r.Refused, d.Name+": "+d.Detail)
	case office.Created:
		r.Created++
	case office.Changed:
		r.Changed = append(r.Changed, d.Name)
	case office.Unchanged:
		r.Unchanged++
	}
}

// seriesOf gathers the sales that differ only in their dates, which are those that share their stops.
func seriesOf(sales []Sale) (series []office.Series) {
	type key struct {
		name  string
		stops *sale.Stop
	}
	indexes := map[key]int{}
	for _, s := range sales {
		if s.Err != nil {
			continue
		}
		k := key{strings.TrimSuffix(s.Name, "-"+s.Date), &s.Stops[0]}
		i, seen := indexes[k]
		if !seen {
			i, indexes[k] = len(series), len(series)
			series = append(series, office.Series{Name: k.name, Definition: s.Definition})
		}
		series[i].Dates = append(series[i].Dates, s.Date)
	}
	return series
}

func inRequests(series []office.Series) iter.Seq[[]office.Series] {
	return func(yield func([]office.Series) bool) {
		for len(series) > 0 {
			n := 0
			for sales := 0; n < len(series) && sales+len(series[n].Dates) <= office.MaxDefined; n++ {
				sales += len(series[n].Dates)
			}
			if !yield(series[:n]) {
				return
			}
			series = series[n:]
		}
	}
}
