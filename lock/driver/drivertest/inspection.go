package drivertest

import (
	"os"
	"time"

	"github.com/ticketlock/ticketlock/lock"
)

func inspectionChecks() []check {
	return []check{
		{"InspectShowsHoldersThenWaiters", inspectShowsHoldersThenWaiters},
		{"DiagnoseReportsTheLease", diagnoseReportsTheLease},
	}
}

func inspectShowsHoldersThenWaiters(f *fixture) {
	start := time.Now()
	a, b := f.client(lock.WithLabel("夜间任务")), f.client()
	h := f.take(a.RWMutex(f.name).RLock)
	f.queue(a, b.RWMutex(f.name).Lock).waits()

	host, err := os.Hostname()
	f.ok(err)
	claims := f.claims(b)
	holder, waiter := claims[0], claims[1]
	if !holder.Holding || holder.Kind != "read" || holder.Token != h.Token() || holder.Foreign || holder.Broken ||
		holder.Host != host || holder.PID != os.Getpid() || holder.Label != "夜间任务" ||
		holder.Age < glance/2 || holder.Age > time.Since(start)+time.Second {
		f.Fatalf("holder = %+v, with token %d", holder, h.Token())
	}
	if waiter.Holding || waiter.Kind != "write" || waiter.Token <= holder.Token {
		f.Fatalf("waiter = %+v, behind %+v", waiter, holder)
	}
	f.fails(b.Break(f.ctx, f.name, waiter.Token), lock.ErrNotHeld)
	f.fails(b.Break(f.ctx, f.name, h.Token()-1), lock.ErrNotHeld)
}

func diagnoseReportsTheLease(f *fixture) {
	d, err := f.client().Diagnose(f.ctx)
	if f.ok(err); d.TTL != longTTL || d.Margin <= 0 {
		f.Fatalf("diagnosis = %+v", d)
	}
	for _, finding := range d.Findings {
		if finding.Problem == "" || finding.Remedy == "" {
			f.Fatalf("finding = %+v, want a problem and a remedy", finding)
		}
	}
}
