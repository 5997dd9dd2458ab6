package office

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

func TestIdleSalesKeepNoMoreOrdersThanTheLargest(t *testing.T) {
	now, o := time.Now(), &Office{desks: map[string]*desk{}}
	add := func(name string, orders int, idle time.Duration) {
		d := &desk{sale: sale.New(name, 1), idleSince: now.Add(-idle)}
		batch := d.sale.Begin(now)
		_, err := batch.Decide(sale.Define{Definition: counted(orders)})
		check(t, err)
		for range orders {
			_, err := batch.Decide(&sale.Purchase{})
			check(t, err)
		}
		entry, _ := batch.End()
		check(t, d.sale.Apply(entry))
		o.desks[name] = d
	}
	add("recent", 3000, idleBase-time.Second)
	add("latest-idle", 2000, idleBase)
	add("no-room", 2000, idleBase+100*time.Millisecond)
	add("fits", 1000, idleBase+200*time.Millisecond)
	add("outstayed", 1, idleBase+50*time.Millisecond)

	o.dropIdle(now)
	if kept := strings.Join(slices.Sorted(maps.Keys(o.desks)), " "); kept != "fits latest-idle recent" {
		t.Fatalf("kept %s", kept)
	}
}
