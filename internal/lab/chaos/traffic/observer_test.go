package traffic

import (
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/history"
)

func TestLiveContextPastItsLeaseCountsOnlyOnceTheProcessIsAwake(t *testing.T) {
	var o observer
	o.saw(time.Second, true)
	for i := range wakingLooks { // far apart, as on a starved machine
		o.saw(history.Time(1+i)*time.Hour, false)
	}
	if o.record.Sure != time.Second {
		t.Fatalf("sure until %v, though its timers may not have run since 1s", o.record.Sure)
	}
	if o.saw(24*time.Hour, false); o.record.Sure != time.Hour {
		t.Fatalf("sure until %v, want the first look after the pause", o.record.Sure)
	}
}
