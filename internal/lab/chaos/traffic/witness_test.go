package traffic

import (
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/history"
)

func TestLiveContextPastItsLeaseCountsOnlyOnceTheProcessIsAwake(t *testing.T) {
	var w witness
	w.saw(time.Second, true)
	for i := range wakingGlances { // far apart, as on a starved machine
		w.saw(history.Time(1+i)*time.Hour, false)
	}
	if w.record.Sure != time.Second {
		t.Fatalf("sure until %v, though its timers may not have run since 1s", w.record.Sure)
	}
	if w.saw(24*time.Hour, false); w.record.Sure != time.Hour {
		t.Fatalf("sure until %v, want the first glance after the pause", w.record.Sure)
	}
}
