package office

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/follow"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// MaxDefined is the most sales in one call of DefineAll.
const MaxDefined = 1000

// definedAtOnce is enough for a store to group the calls.
const definedAtOnce = 64

// A Series is one sale or, with dates, the same train on each of them.
type Series struct {
	Name       string          `json:"name" example:"G1304"`
	Dates      []string        `json:"dates,omitempty" doc:"Each gives a sale named NAME-DATE, whose definition has that date"`
	Definition sale.Definition `json:"definition"`
}

// A Result is what became of a sale that was to be defined.
type Result string

// The results of DefineAll.
const (
	Created   Result = "created"
	Changed   Result = "changed"
	Unchanged Result = "unchanged"
	Refused   Result = "refused"
)

// Defined tells of one sale of a Series.
type Defined struct {
	Name   string    `json:"name"`
	Result Result    `json:"result" enum:"created,changed,unchanged,refused"`
	Paused bool      `json:"paused,omitempty"`
	Code   sale.Code `json:"code,omitempty" doc:"Of a refusal"`
	Detail string    `json:"detail,omitempty"`
}

// A draft is a sale on its way to a Result.
type draft struct {
	Defined
	definition sale.Definition // normalized, but not checked against its date
	listing    catalogue.Listing
	first      ledger.Write // of a sale that is new
}

// DefineAll is Define for many sales, each with its own result. New sales share
// commits, and only a sale that changes is loaded. After an error some may have
// been defined, and the call can be repeated.
func (o *Office) DefineAll(ctx context.Context, series []Series) ([]Defined, error) {
	drafts, err := draftsOf(series)
	if err != nil {
		return nil, err
	}
	h, err := o.freshHistory(ctx)
	if err != nil {
		return nil, err
	}
	for _, step := range []func(context.Context, []*draft) error{h.enter, h.compare, h.create} {
		if err := step(ctx, drafts); err != nil {
			return nil, o.env.failure(ctx, err)
		}
	}
	err = eachOpen(drafts, definedAtOnce, func(d *draft) error { return o.redefine(ctx, h, d) })
	results := make([]Defined, len(drafts))
	for i, d := range drafts {
		results[i] = d.Defined
	}
	return results, err
}

func draftsOf(series []Series) (drafts []*draft, err error) {
	for _, s := range series {
		if len(drafts)+max(len(s.Dates), 1) > MaxDefined {
			return nil, sale.Refusal{Code: sale.Invalid, Field: "sales", Detail: fmt.Sprintf("one request defines at most %d sales", MaxDefined)}
		}
		drafts = append(drafts, s.drafts()...)
	}
	named := make(map[string]bool, len(drafts))
	for _, d := range drafts {
		if named[d.Name] {
			return nil, sale.Refusal{Code: sale.Invalid, Field: "sales", Detail: fmt.Sprintf("sale %.130q is given twice", d.Name)}
		}
		named[d.Name] = true
		_ = d.refuse(catalogue.CheckName(d.Name))
	}
	return drafts, nil
}

// drafts normalizes the definition as seldom as it can, since that is most of
// the work for a sale that is unchanged.
func (s Series) drafts() (drafts []*draft) {
	if len(s.Dates) == 0 {
		d := &draft{Defined: Defined{Name: s.Name}}
		_ = d.normalize(s.Definition)
		return []*draft{d}
	}
	normalized := false
	for _, text := range s.Dates {
		d := &draft{Defined: Defined{Name: s.Name + "-" + text}}
		drafts = append(drafts, d)
		date, err := sale.ParseDate("dates", text)
		if err != nil {
			_ = d.refuse(err)
			continue
		}
		s.Definition.Date = date.Format(time.DateOnly)
		d.Name, d.definition = s.Name+"-"+s.Definition.Date, s.Definition
		if !normalized && d.normalize(s.Definition) == nil && d.Result == "" {
			s.Definition, normalized = d.definition, true
		}
	}
	return drafts
}

func (d *draft) normalize(definition sale.Definition) (err error) {
	d.definition, err = definition.Normalize()
	return d.refuse(err)
}

// refuse makes a Refusal the draft's result, and passes on any other error.
func (d *draft) refuse(err error) error {
	refusal, refused := errors.AsType[sale.Refusal](err)
	if !refused {
		return err
	}
	d.Result, d.Code, d.Detail = Refused, refusal.Code, refusal.Error()
	return nil
}

// eachOpen works on the drafts that have no result yet, until one fails.
func eachOpen(drafts []*draft, atOnce int, work func(*draft) error) error {
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(atOnce)
	for _, d := range drafts {
		if d.Result == "" && failed.Err() == nil {
			group.Go(func() error { return work(d) })
		}
	}
	return group.Wait()
}

// enter gives each draft its listing. A name is taken only for a sound definition.
func (h *history) enter(ctx context.Context, drafts []*draft) error {
	_ = eachOpen(drafts, runtime.GOMAXPROCS(0), func(d *draft) error {
		if _, listed := h.catalogue.Named(d.Name); listed {
			return nil
		}
		return d.normalize(d.definition)
	})
	var open []*draft
	var names []string
	for _, d := range drafts {
		if d.Result == "" {
			open, names = append(open, d), append(names, d.Name)
		}
	}
	listings, err := h.catalogue.EnterAll(ctx, names)
	for i, listing := range listings {
		open[i].listing = listing
		_ = open[i].refuse(listing.Refusal())
	}
	return err
}

// compare settles the drafts that are unchanged, and decides the first entry of those that are new.
func (h *history) compare(ctx context.Context, drafts []*draft) error {
	return eachOpen(drafts, definedAtOnce, func(d *draft) error {
		if h.witness.Head(d.listing.Ledger()).Position == 0 {
			return d.decideFirst(h.env)
		}
		skim, err := h.skim(ctx, d.listing.Ledger())
		if Classify(h.env.failure(ctx, err)).Code == StoreUnavailable {
			return err
		}
		// Of any other error, the sale's desk will find the cause.
		if d.Paused = skim.Paused; err == nil && skim.Definition == d.definition.Digest() {
			d.Result = Unchanged
		}
		return nil
	})
}

func (d *draft) decideFirst(e *env) error {
	now := e.options.Now()
	if err := e.haltedAt(now); err != nil {
		return err
	}
	batch := sale.New(d.Name, d.listing.Number).Begin(now)
	if _, err := batch.Decide(sale.Define{Definition: d.definition}); err != nil {
		return d.refuse(err)
	}
	entry, deadline := batch.End()
	d.first = ledger.Write{Ledger: d.listing.Ledger(), Entries: []ledger.Entry{{ID: ledger.NewID(), Payload: entry}}, Deadline: deadline}
	return nil
}

// create commits the first entries. It leaves open those of a commit in which
// some ledger turns out not to be empty.
func (h *history) create(ctx context.Context, drafts []*draft) error {
	// A ledger is also empty once its sale is archived or deleted, which is recorded first.
	if err := h.catalogue.Refresh(ctx); err != nil {
		return err
	}
	var writes []ledger.Write
	byLedger := map[string]*draft{}
	for _, d := range drafts {
		if now, _ := h.catalogue.Named(d.Name); d.first.Entries != nil && now == d.listing {
			writes, byLedger[d.first.Ledger] = append(writes, d.first), d
		}
	}
	for _, commit := range ledger.Group(h.env.store, writes) {
		err := follow.Commit(h.env.ctx, h.env.store, h.env.options.Patience, commit...)
		if errors.Is(err, ledger.ErrConflict) || errors.Is(err, ledger.ErrDamaged) {
			continue
		} else if err != nil {
			return err
		}
		for _, w := range commit {
			h.witness.Note(w.Ledger, w.Last())
			h.skims.keep(w.Ledger, skimmed{}.with(w.Entries[0].Payload, w.Last()))
			byLedger[w.Ledger].Result = Created
		}
	}
	return nil
}

// redefine takes a draft to its sale's desk, and does not keep the sale in memory for that.
func (o *Office) redefine(ctx context.Context, h *history, d *draft) error {
	wasLoaded := h.desk(d.Name) != nil
	out, err := o.Do(ctx, d.Name, sale.Define{Definition: d.definition})
	if desk := h.desk(d.Name); desk != nil && !wasLoaded {
		h.drop(desk)
	}
	switch p := Classify(err); {
	case p.Code == LedgerUnreadable: // which concerns this sale alone
		d.Result, d.Code, d.Detail = Refused, p.Code, p.Detail
	case err != nil:
		return d.refuse(err)
	case out.Created:
		d.Result = Created
	case out.Changed:
		d.Result = Changed
	default:
		d.Result = Unchanged
	}
	return nil
}
