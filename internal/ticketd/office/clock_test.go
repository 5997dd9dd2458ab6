package office

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

func TestAReplicaWithAWrongClockWritesNothing(t *testing.T) {
	for direction, wrong := range map[string]time.Duration{"ahead of": 24 * time.Hour, "behind": -24 * time.Hour} {
		s := newScene(t, 1, counted(10))
		order := s.must(s.offices[0], &sale.Purchase{})
		var offset atomic.Int64
		options := Options{MaxSkew: time.Hour, Now: func() time.Time { return s.now().Add(time.Duration(offset.Load())) }}
		running := s.start(options)
		s.must(running, &sale.Purchase{})
		offset.Store(int64(wrong))
		commits := s.store.commits.Load()
		for _, o := range []*Office{running, s.start(options)} {
			if message := s.fails(o, WrongClock, &sale.Purchase{}); !strings.Contains(message, direction+" the store's") {
				t.Fatalf("%q does not say that the clock is %s the store's", message, direction)
			}
			wantCode(t, o.Ready(t.Context()), WrongClock)
			o.expireLoaded()
			o.expireUnloaded()
			if skew := o.Trouble().ClockSkew; (skew - wrong).Abs() > time.Hour {
				t.Fatalf("the skew is %s, want %s", skew, wrong)
			}
		}
		if commits != s.store.commits.Load() {
			t.Fatal("a replica with a wrong clock wrote")
		}
		offset.Store(0)
		s.wantState(running, order, sale.Held)
	}
}

func TestASaleThatIsAheadIsNamedAndBroughtBack(t *testing.T) {
	s := newScene(t, 1, counted(10))
	s.pass(24 * time.Hour) // the store's clock too, as on the embedded store
	order := s.must(s.offices[0], &sale.Purchase{})
	s.offices[0].Close()
	s.pass(-24 * time.Hour)
	o := s.start(Options{MaxSkew: time.Hour})
	s.await("the trouble, although the sale is not loaded", func() bool { return o.Trouble() == Trouble{SaleAhead: show} })
	s.wantState(o, order, sale.Held)
	s.must(o, sale.ResetClock{})
	s.await("the end of the trouble", func() bool { return o.Trouble() == Trouble{} })
	s.pass(30 * time.Minute)
	s.wantState(o, order, sale.Expired)
}
