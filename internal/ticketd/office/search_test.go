package office

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/index"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// today is the date of a scene, whose clock begins at 09:00 UTC.
const today = "2027-01-02"

// train has stops written as "NAME HH:MM".
func train(name string, stock int, stops ...string) sale.Definition {
	d := counted(stock)
	d.Train, d.Date, d.TimeZone = name, today, "UTC"
	for _, stop := range stops {
		station, at, _ := strings.Cut(stop, " ")
		d.Stops = append(d.Stops, sale.Stop{Name: station, Depart: at})
	}
	return d
}

func (s *scene) define(name string, d sale.Definition) {
	s.Helper()
	_, err := s.offices[0].Define(s.Context(), name, d)
	check(s, err)
}

// wantFound asks every replica twice, since the second answer comes from a board.
func (s *scene) wantFound(from, to, want string) {
	s.Helper()
	for _, o := range append(s.offices, s.offices...) {
		journeys, err := o.Search(s.Context(), Query{strings.Split(from, ","), strings.Split(to, ","), today})
		check(s, err)
		var got []string
		for _, j := range journeys {
			got = append(got, fmt.Sprintf("%s %s-%s %s %s %v", j.Train, j.From, j.To, j.DepartsAt.Format("15:04"), j.Status, j.Classes))
		}
		if strings.Join(got, "; ") != want {
			s.Fatalf("from %s to %s: %q, want %q", from, to, got, want)
		}
	}
}

func TestASearchShowsEveryChangeAtOnce(t *testing.T) {
	s := newScene(t, 2, train("G1", 2, "Avon 10:00", "Bath 11:00", "Cork 12:00"))
	shows := func(text string) { t.Helper(); s.wantFound("Avon", "Bath", "G1 Avon-Bath "+text) }
	shows("10:00 open [{general 2}]")
	s.must(s.offices[0], &sale.Purchase{From: "Bath"})
	shows("10:00 open [{general 2}]")
	s.must(s.offices[0], &sale.Purchase{})
	shows("10:00 open [{general 1}]")
	s.pass(16 * time.Minute) // the holds run out
	shows("10:00 open [{general 2}]")
	s.must(s.offices[0], sale.Pause{})
	shows("10:00 paused [{general 2}]")
	s.must(s.offices[0], sale.Resume{})

	later := train("G1", 2, "Avon 10:30", "Bath 11:00", "Cork 12:00")
	later.Quotas, later.OpensAt = []sale.Quota{{Keep: 1, Until: "30m"}}, today+"T09:30:00Z"
	s.define(show, later)
	shows("10:30 scheduled [{general 1}]")
	s.pass(15 * time.Minute)
	shows("10:30 open [{general 1}]")
	s.pass(30 * time.Minute) // the quota is released
	shows("10:30 open [{general 2}]")
	s.pass(30 * time.Minute)
	shows("10:30 closed [{general 2}]")
	s.must(s.offices[0], sale.CancelSale{Reason: "Snow"})
	shows("10:30 cancelled [{general 0}]")
}

func TestASearchKeepsTicketsForWaitersWhoComeFirst(t *testing.T) {
	d := train("G1", 2, "Avon 10:00", "Bath 11:00")
	d.WaitersFirst = true
	s := newScene(t, 2, d)
	s.must(s.offices[0], &sale.Purchase{})
	s.wantFound("Avon", "Bath", "G1 Avon-Bath 10:00 open [{general 1}]")
	s.must(s.offices[0], &sale.Purchase{Quantity: new(2), WaitUntil: new(s.now().Add(time.Hour))})
	s.wantFound("Avon", "Bath", "G1 Avon-Bath 10:00 open [{general 0}]")
}

func TestTheIndexFollowsRedefinitionArchiveAndRestore(t *testing.T) {
	s := newScene(t, 2, train("G1", 1, "Avon 10:00", "Bath 11:00"))
	s.define("loop", train("L", 1, "Avon 09:30", "Cork 10:30", "Avon 11:30", "Bath 12:30"))
	const loop, g1, again = "L Avon#1-Bath#1 09:30 open [{general 1}]", "G1 Avon-Bath 10:00 open [{general 1}]", "L Avon-Bath 11:30 open [{general 1}]"
	s.wantFound("Avon", "Bath", loop+"; "+g1+"; "+again)
	s.define(show, train("G1", 1, "Avon 10:00", "Derry 11:00"))
	s.wantFound("Avon", "Bath", loop+"; "+again)
	const toDerry = "G1 Avon-Derry 10:00 open [{general 1}]"
	s.wantFound("AVON,Avon", "derry,Bath", loop+"; "+toDerry+"; "+again)
	_, err := s.offices[1].Search(t.Context(), Query{[]string{"Avon"}, []string{"Dery"}, today})
	if wantCode(t, err, sale.UnknownStop); !strings.HasSuffix(err.Error(), `to: no train calls at "Dery"; did you mean Derry?`) {
		t.Fatal(err)
	}

	store := s.store.database()
	archived, err := store.Read(t.Context(), showLedger, ledger.Mark{}, 1<<20)
	check(t, err)
	s.archive()
	if stations, err := s.offices[1].Stations(t.Context(), ""); err != nil || fmt.Sprint(stations) != "[Avon Bath Cork]" {
		t.Fatalf("stations %v, %v", stations, err)
	}
	restored := catalogue.Listing{Name: "restored", Number: 1}
	s.offices[0].Close()
	s.offices[1].Close()
	s.store.use(s.openDatabase(t.TempDir()))
	s.offices = []*Office{s.start(Options{})}
	store = s.store.database()
	check(t, s.offices[0].Ready(t.Context()))
	check(t, catalogue.Open(store).Reserve(t.Context(), restored.Name, restored.Number))
	err = store.Commit(t.Context(), ledger.Write{Ledger: restored.Ledger(), Entries: archived.Entries})
	check(t, err)
	s.wantFound("Avon", "Derry", "")
	check(t, catalogue.Open(store).Register(t.Context(), restored.Name, restored.Number))
	s.wantFound("Avon", "Derry", toDerry)
}

func TestAnUnreadableTrainDoesNotHideTheOthers(t *testing.T) {
	s := newScene(t, 2, train("G1", 1, "Avon 10:00", "Bath 11:00"))
	s.define("g2", train("G2", 1, "Avon 10:30", "Bath 11:30"))
	const g2 = "; G2 Avon-Bath 10:30 open [{general 1}]"
	s.wantFound("Avon", "Bath", "G1 Avon-Bath 10:00 open [{general 1}]"+g2)
	head, err := s.store.Head(t.Context(), showLedger)
	check(t, err)
	err = s.store.Commit(t.Context(), ledger.Write{Ledger: showLedger, After: head, Entries: []ledger.Entry{{ID: ledger.NewID(), Payload: []byte{sale.FormatVersion + 1}}}})
	check(t, err)
	s.wantFound("Avon", "Bath", "G1 Avon-Bath 10:00 unavailable []"+g2)
}

func TestASavedIndexSparesReadsAndIsNeverTrustedWrongly(t *testing.T) {
	s := newScene(t, 1, train("G1", 1, "Avon 10:00", "Bath 11:00"))
	const trains = 30
	for i := range trains {
		s.define(fmt.Sprint("other", i), train("K", 1, "Cork 10:00", "Derry 11:00"))
	}
	save := func() {
		h, err := s.offices[0].indexedHistory(t.Context())
		check(t, err)
		check(t, h.index.Save(t.Context()))
		s.offices[0].Close()
	}
	save()
	older := s.copyDatabase()
	s.offices[0] = s.start(Options{})
	s.define(show, train("G1", 1, "Avon 10:30", "Bath 11:00")) // which the saved index lacks
	s.offices = append(s.offices, s.start(Options{}))
	before := s.store.reads.Load()
	s.wantFound("Avon", "Bath", "G1 Avon-Bath 10:30 open [{general 1}]")
	if reads := s.store.reads.Load() - before; reads >= trains {
		t.Fatalf("a start and a search took %d reads", reads)
	}
	s.offices[1].Close()
	save()

	// The same index, beside a history in which the train changed otherwise.
	saved, err := s.store.Snapshot(t.Context(), catalogue.Ledger)
	check(t, err)
	s.store.use(older)
	s.offices = []*Office{s.start(Options{})}
	s.define(show, train("G1", 1, "Cork 10:15", "Bath 11:00"))
	check(t, older.SaveSnapshot(t.Context(), catalogue.Ledger, saved))
	s.offices = append(s.offices, s.start(Options{}))
	s.wantFound("Cork", "Bath", "G1 Cork-Bath 10:15 open [{general 1}]")
}

func TestALargeSaleIsCountedFromItsSnapshotOnlyWhileThatIsCurrent(t *testing.T) {
	const orders = 2 * largeSale
	s := newScene(t, 1, counted(orders+10))
	s.race(orders, func(i int) sale.Command { return &sale.Purchase{Buyer: fmt.Sprintf("%040d", i)} })
	s.must(s.offices[0], &sale.Purchase{})
	s.offices[0].Close()
	s.audit() // which checks the snapshot
	restart := func(available, withOrders int) {
		t.Helper()
		s.offices = []*Office{s.start(Options{})}
		if s.wantAvailable(available); s.offices[0].Load().Sales != withOrders {
			t.Fatalf("load %+v, want %d sales with their orders", s.offices[0].Load(), withOrders)
		}
	}
	restart(9, 0)
	old, err := s.store.Snapshot(t.Context(), showLedger)
	check(t, err)
	writer := s.start(Options{})
	s.must(writer, &sale.Purchase{})
	s.wantAvailable(8)
	s.await("a snapshot of the quiet sale", func() bool {
		now, err := s.store.Snapshot(t.Context(), showLedger)
		return err == nil && now.At != old.At
	})
	writer.Close()
	s.offices[0].Close()
	check(t, s.store.SaveSnapshot(t.Context(), showLedger, old))
	restart(8, 1)
	s.offices[0].Close()
	s.pass(time.Hour)
	restart(orders+10, 1)
}

func TestListsFilterCountAndPageBothWays(t *testing.T) {
	s := newScene(t, 2, counted(1))
	for i, name := range []string{"a", "b", "c", "d", "e"} {
		d := train(fmt.Sprint("G", i%2), 3, "Avon 10:00", "Bath 11:00")
		d.Title, d.Date = "Night Mail", fmt.Sprint("2027-01-0", 1+i/2)
		s.define(name, d)
	}
	_, err := s.offices[0].Do(t.Context(), "c", &sale.Purchase{})
	check(t, err)
	_, err = s.offices[0].Do(t.Context(), "d", sale.Pause{})
	check(t, err)
	s.archive()
	for filter, want := range map[index.Filter]string{
		{}:                                    "<> a closed 3, b closed 3, c open 2, d paused 3, e open 3, of 5 with 1",
		{Limit: 2, After: "b"}:                "<c d> c open 2, d paused 3, of 5 with 1",
		{Limit: 2, Before: "d"}:               "<b c> b closed 3, c open 2, of 5 with 1",
		{Limit: 2, Before: "b"}:               "<a> a closed 3, of 5 with 1",
		{Limit: 2, After: "c"}:                "<d> d paused 3, e open 3, of 5 with 1",
		{Date: "2027/1/2", Train: "g1"}:       "<> d paused 3, of 1 with 0",
		{Status: sale.StatusOpen}:             "<> c open 2, e open 3, of 2 with 1",
		{Text: "MAIL g1"}:                     "<> b closed 3, d paused 3, of 2 with 0",
		{Text: "sho"}:                         "<> of 0 with 0",
		{Text: "sho", Archived: true}:         "<> show archived -1, of 1 with 0",
		{Status: index.StatusArchived}:        "<> show archived -1, of 1 with 0",
		{Train: "G", Status: sale.StatusOpen}: "<> of 0 with 0",
	} {
		if filter.Limit == 0 {
			filter.Limit = 100
		}
		page, err := s.offices[1].List(t.Context(), filter, true)
		check(t, err)
		got := "<" + strings.TrimSpace(page.Previous+" "+page.Next) + ">"
		for _, item := range page.Sales {
			got += fmt.Sprintf(" %s %s %d,", item.Name, item.Status, append(item.Availability, sale.Availability{Available: -1})[0].Available)
		}
		if got += fmt.Sprintf(" of %d with %d", page.Totals.Sales, page.Totals.Orders); got != want {
			t.Errorf("%+v:\n got %s\nwant %s", filter, got, want)
		}
	}
	if load := s.offices[1].Load(); load.Sales != 0 {
		t.Errorf("lists loaded the orders of %d sales", load.Sales)
	}
}

func TestADeletedTrainLeavesSearchesAndItsNameStartsAfresh(t *testing.T) {
	s := newScene(t, 2, train("G1", 1, "Avon 10:00", "Bath 11:00"))
	s.define("other", train("K", 1, "Bath 10:00", "Avon 11:00")) // keeps the stations known
	s.wantFound("Avon", "Bath", "G1 Avon-Bath 10:00 open [{general 1}]")
	_, err := s.offices[0].Delete(t.Context(), show)
	check(t, err)
	s.wantFound("Avon", "Bath", "")
	s.define(show, train("G2", 7, "Avon 10:30", "Bath 11:00"))
	s.wantFound("Avon", "Bath", "G2 Avon-Bath 10:30 open [{general 7}]")
}
