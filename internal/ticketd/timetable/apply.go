package timetable

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/ticketd/apiclient"
	"github.com/ticketlock/ticketlock/internal/ticketd/gtfs"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// concurrentCalls lets the server write many sales in one step.
const concurrentCalls = 64

// A Report says what became of the sales of a timetable.
type Report struct {
	Created, Unchanged int
	Changed            []string // names
	Refused            []string // names with reasons, of the sales that could not be created or changed
	// Strays are the sales on the server whose names are like the timetable's,
	// on its dates, but which it does not have. They are left as they are.
	Strays []string
}

// Done returns how many of the timetable's sales have been dealt with.
func (r *Report) Done() int { return r.Created + r.Unchanged + len(r.Changed) + len(r.Refused) }

// Apply creates the sales of some dates on a server, or changes them to match.
// It may be interrupted and repeated. It calls progress after each sale, never
// twice at once. After an error, the report covers what was done until then.
func (t *Timetable) Apply(ctx context.Context, server apiclient.Client, from gtfs.Date, days int, progress func(done int)) (Report, error) {
	var (
		mu      sync.Mutex
		report  Report
		planned = map[string]bool{}
	)
	calls, callCtx := errgroup.WithContext(ctx)
	calls.SetLimit(concurrentCalls)
	for s := range t.Sales(from, days) {
		if planned[s.Name] = true; callCtx.Err() != nil {
			break
		}
		calls.Go(func() error {
			var outcome sale.Outcome
			if s.Err == nil {
				if outcome, s.Err = server.Define(callCtx, s.Name, s.Definition); s.Err != nil && !apiclient.Refused(s.Err) {
					return fmt.Errorf("%s: %w", s.Name, s.Err)
				}
			}
			mu.Lock()
			report.add(s, outcome)
			progress(report.Done())
			mu.Unlock()
			return nil
		})
	}
	err := calls.Wait()
	slices.Sort(report.Changed)
	slices.Sort(report.Refused)
	if err == nil {
		report.Strays, err = t.strays(ctx, server, from, days, planned)
	}
	return report, err
}

func (r *Report) add(s Sale, outcome sale.Outcome) {
	switch {
	case s.Err != nil:
		r.Refused = append(r.Refused, s.Name+": "+s.Err.Error())
	case outcome.Created:
		r.Created++
	case outcome.Changed:
		r.Changed = append(r.Changed, s.Name)
	default:
		r.Unchanged++
	}
}

func (t *Timetable) strays(ctx context.Context, server apiclient.Client, from gtfs.Date, days int, planned map[string]bool) (names []string, err error) {
	listings, err := server.Sales(ctx)
	for _, l := range listings {
		date, dateErr := gtfs.ParseDate(l.Name[max(len(l.Name)-len("2027-01-15"), 0):])
		if dateErr == nil && date >= from && date < from+gtfs.Date(days) && strings.HasPrefix(l.Name, t.Plan.Prefix) && !planned[l.Name] && !l.Archived {
			names = append(names, l.Name)
		}
	}
	return names, err
}
