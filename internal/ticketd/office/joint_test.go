package office

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/audit"
	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/redisledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/sqlledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
	"github.com/ticketlock/ticketlock/lock/memory"
)

var twoTrains = []string{"early", "late"}

// A line is two replicas that sell twoTrains.
type line struct {
	*testing.T
	store   ledger.Store
	offices []*Office
}

func newLine(t *testing.T, seats int, open func() (ledger.Store, error)) *line {
	l, locks := &line{T: t}, memory.New()
	for range 2 {
		store, err := open()
		check(t, err)
		t.Cleanup(func() { check(t, store.Close()) })
		o := New(store, (&scene{TB: t}).lockClient(locks), Options{Patience: patient})
		t.Cleanup(o.Close)
		l.store, l.offices = store, append(l.offices, o)
	}
	for _, name := range twoTrains {
		_, err := l.offices[0].Define(t.Context(), name, sale.Definition{Classes: []sale.Class{
			{Name: "seat", Cars: []sale.Car{{Name: "1", Seats: seats}}}, {Name: "standing", Stock: new(sale.MaxStock)},
		}})
		check(t, err)
	}
	return l
}

// onSQLite gives the replicas one writer, as the embedded store has. Two would poll
// for the file's lock, which is unfair whatever the desks do.
func onSQLite(t *testing.T) func() (ledger.Store, error) {
	store := (&scene{TB: t}).openDatabase(t.TempDir())
	return func() (ledger.Store, error) { return borrowedStore{store}, nil }
}

type borrowedStore struct{ ledger.Store }

func (borrowedStore) Close() error { return nil }

func sellTo(t testing.TB, o *Office, name string, p sale.Purchase) sale.Order {
	held, err := o.Do(t.Context(), name, &p)
	check(t, err)
	sold, err := o.Do(t.Context(), name, sale.Confirm{Order: numberOf(held.Order)})
	check(t, err)
	return sold.Order
}

// rush keeps both trains busy with purchases through a replica, until stop.
func (l *line) rush(o *Office) (stop func()) {
	ctx, cancel := context.WithCancel(l.Context())
	var buyers sync.WaitGroup
	for i := range 8 {
		buyers.Go(func() {
			for ctx.Err() == nil {
				if _, err := o.Do(l.Context(), twoTrains[i%2], &sale.Purchase{Class: "standing"}); err != nil {
					l.Errorf("a purchase beside the exchanges: %v", err)
					return
				}
			}
		})
	}
	return func() { cancel(); buyers.Wait() }
}

// commute has travellers change trains until each has done so often enough. They
// take turns at the given replicas. In the end each must have exactly one ticket.
func (l *line) commute(travellers, changes int, through ...*Office) {
	var unfinished, longest atomic.Int64
	unfinished.Store(int64(travellers))
	orders := make([]sale.Order, travellers)
	for i := range orders {
		orders[i] = sellTo(l.T, through[0], twoTrains[i%2], sale.Purchase{Class: "seat", Passengers: []string{fmt.Sprint("p", i)}})
	}
	ctx, cancel := context.WithTimeout(l.Context(), 2*patient)
	defer cancel()
	var crowd sync.WaitGroup
	for i := range orders {
		crowd.Go(func() {
			for try, made := 0, 0; unfinished.Load() > 0 && !l.Failed(); try++ {
				began := time.Now()
				out, err := through[(i+try)%len(through)].Exchange(ctx, sale.Exchange{Order: numberOf(orders[i])}, twoTrains[(i+made+1)%2])
				longest.Store(max(longest.Load(), time.Since(began).Milliseconds()))
				if err == nil {
					if orders[i], made = out.Orders[0], made+1; made == changes {
						unfinished.Add(-1)
					}
				} else if codeOf(err) != sale.SoldOut {
					l.Errorf("traveller %d, after %d changes: %v", i, made, err)
				}
			}
		})
	}
	crowd.Wait()
	l.Logf("the longest exchange took about %d ms", longest.Load())
	l.wantOnlyTicketsIn(orders)
}

func (l *line) wantOnlyTicketsIn(orders []sale.Order) {
	var exchanges audit.Exchanges
	valid := map[string][]string{}
	for i, name := range twoTrains {
		report, err := audit.Sale(l.Context(), l.store, audit.Listing{Name: name, Number: int64(i + 1)}, nil)
		if check(l, err); !report.Clean() {
			l.Fatalf("the audit found %v", report.Findings)
		}
		exchanges.Add(report)
		for o := range report.All() {
			for _, passenger := range o.Travelling {
				valid[passenger] = append(valid[passenger], o.Number)
			}
		}
	}
	if verdict, err := exchanges.Check(l.Context(), l.store); err != nil || !verdict.Clean() {
		l.Errorf("the audit of exchanges: %+v, %v", verdict, err)
	}
	for _, o := range orders {
		if has := valid[o.Passengers[0]]; len(has) != 1 || has[0] != o.Number {
			l.Errorf("%s was told %s, and has %v", o.Passengers[0], o.Number, has)
		}
	}
}

func TestFortyTravellersChangeBetweenTwoNearlyFullTrains(t *testing.T) {
	t.Parallel()
	for name, opener := range map[string]func(*testing.T) func() (ledger.Store, error){
		"sqlite": onSQLite,
		"redis": func(t *testing.T) func() (ledger.Store, error) {
			url := clustertest.Redis(t, cluster.RedisOptions{}).URL()
			return func() (ledger.Store, error) { return redisledger.Open(t.Context(), url, true) }
		},
		"postgres": func(t *testing.T) func() (ledger.Store, error) {
			url := clustertest.Database(t, clustertest.Postgres(t, cluster.PostgresOptions{}))
			return func() (ledger.Store, error) { return sqlledger.OpenPostgres(t.Context(), url, true) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLine(t, 21, opener(t))
			defer l.rush(l.offices[0])()
			l.commute(40, 3, l.offices...)
		})
	}
}

func TestExchangesGetInBesideAnotherReplicasRush(t *testing.T) {
	t.Parallel()
	l := newLine(t, 2, onSQLite(t))
	defer l.rush(l.offices[0])()
	l.commute(1, 8, l.offices[1])
}

func TestRedisClusterRefusesToJoinSalesOfDifferentSlots(t *testing.T) {
	t.Parallel()
	url := clustertest.RedisCluster(t, cluster.RedisOptions{}).Nodes[0].URL() + "?cluster=true"
	l := newLine(t, 2, func() (ledger.Store, error) { return redisledger.Open(t.Context(), url, true) })
	if l.store.LogOf(catalogue.Listing{Name: "early", Number: 1}.Ledger()) == l.store.LogOf(catalogue.Listing{Name: "late", Number: 2}.Ledger()) {
		t.Fatal("the test needs trains in different slots")
	}
	o := l.offices[0]
	old := sellTo(t, o, "early", sale.Purchase{Class: "seat", Passengers: []string{"ann"}})
	_, err := o.Exchange(t.Context(), sale.Exchange{Order: numberOf(old)}, "late")
	wantCode(t, err, SalesApart)
	out, err := o.Exchange(t.Context(), sale.Exchange{Order: numberOf(old), Terms: sale.Purchase{Class: "standing"}}, "early")
	check(t, err)
	l.wantOnlyTicketsIn(out.Orders)
}

func TestAnExchangeWithinASaleIsOneAppendAndNoRead(t *testing.T) {
	s := newScene(t, 1, counted(1))
	old := sellTo(t, s.offices[0], show, sale.Purchase{})
	stalled, _ := s.stall(&s.store.onChanges, false)
	<-stalled // so a read of the log would never end
	calls := s.store.calls()
	_, err := s.offices[0].Exchange(t.Context(), sale.Exchange{Order: numberOf(old)}, show)
	if check(t, err); s.store.calls() != calls+1 {
		t.Errorf("it took %d calls", s.store.calls()-calls)
	}
}

func TestAJointCommandSeesWhatAnotherReplicaAcknowledged(t *testing.T) {
	s := newScene(t, 2, counted(1))
	a, b := s.offices[0], s.offices[1]
	_, err := a.Define(t.Context(), "back", counted(1))
	check(t, err)
	out, back := s.must(a, &sale.Purchase{}), sellTo(t, a, "back", sale.Purchase{})
	_, err = b.Do(t.Context(), "back", sale.Refund{Order: numberOf(back)})
	check(t, err)
	// Were the other order still confirmed, only the show's ledger would be written to, and checked.
	_, err = a.ConfirmAll(t.Context(), []sale.Number{numberOf(out), numberOf(back)})
	wantCode(t, err, "order_refunded")
	s.wantState(b, out, sale.Held)
}

func TestAnExchangeWhoseReplyIsLostIsMadeOnce(t *testing.T) {
	s := newScene(t, 1, counted(1))
	o := s.offices[0]
	_, err := o.Define(t.Context(), "later", counted(2))
	check(t, err)
	old := sellTo(t, o, show, sale.Purchase{})
	var dropped atomic.Bool
	inject(&s.store.onCommit, func(_ string, call func() error) error {
		if err := call(); err != nil || dropped.Swap(true) {
			return err
		}
		return errUnreachable
	})
	out, err := o.Exchange(t.Context(), sale.Exchange{Order: numberOf(old)}, "later")
	check(t, err)
	if later, err := o.Summary(t.Context(), "later"); err != nil || later.Orders != 1 || !out.Changed {
		t.Errorf("%+v, and then %+v, %v", out, later, err)
	}
	s.wantState(o, old, sale.Exchanged)
}
