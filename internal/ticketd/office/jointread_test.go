package office

import (
	"sync"
	"testing"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// One replica makes an exchange while another, which has the same request, is between
// its reads of the two ledgers. Half of the exchange would give it a false refusal.
func TestARepeatIsNotAnsweredFromHalfAnExchange(t *testing.T) {
	for _, readEarly := range []string{showLedger, catalogue.Listing{Name: "later", Number: 2}.Ledger()} {
		t.Run(readEarly, func(t *testing.T) {
			s := newScene(t, 1, counted(2))
			first := s.offices[0]
			_, err := first.Define(t.Context(), "later", counted(2))
			check(t, err)
			exchange := sale.Exchange{Order: numberOf(sellTo(t, first, show, sale.Purchase{Passengers: []string{"ann"}}))}

			store := &faultyStore{now: s.now}
			store.use(s.store.database())
			second := New(store, nil, Options{Now: s.now, Patience: patient, MaxSkew: patient})
			t.Cleanup(second.Close)

			var made sale.Outcome
			exchanged := make(chan struct{})
			exchangeOnce := sync.OnceFunc(func() {
				defer close(exchanged)
				var err error
				if made, err = first.Exchange(t.Context(), exchange, "later"); err != nil {
					t.Error(err)
				}
			})
			inject(&store.onCommit, func(_ string, commit func() error) error {
				store.onCommit.Store(nil)
				logStalled, _ := s.stall(&store.onChanges, false)
				<-logStalled // so the second replica learns only from its reads
				inject(&store.onRead, func(name string, read func() error) error {
					if name == readEarly {
						defer exchangeOnce()
					} else {
						<-exchanged
					}
					return read()
				})
				if _, err := first.Do(t.Context(), show, &sale.Purchase{}); err != nil {
					t.Error(err)
				}
				return commit() // conflicts with that purchase
			})

			repeat, err := second.Exchange(t.Context(), exchange, "later")
			if err != nil || repeat.Changed || repeat.Orders[0].Number != made.Orders[0].Number {
				t.Errorf("the repeat got %+v, %v; want %+v", repeat, err, made.Orders)
			}
		})
	}
}
