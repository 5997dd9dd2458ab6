package drivertest

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/ticketlock/ticketlock/lock/driver"
)

func contractChecks() []check {
	return []check{
		{"QueueKeepsOrderAndShapes", queueKeepsOrderAndShapes},
		{"SerialsRiseAcrossAnEmptyQueue", serialsRiseAcrossAnEmptyQueue},
		{"AwaitWakesOnlyForItsClaims", awaitWakesOnlyForItsClaims},
		{"OneBadChangeFailsAlone", oneBadChangeFailsAlone},
		{"TheLargestGroupFits", theLargestGroupFits},
		{"ClosedLeaseIsOver", closedLeaseIsOver},
		{"ValuesChangeByCompareAndSet", valuesChangeByCompareAndSet},
	}
}

type deafOwner struct{}

func (deafOwner) Expired()              {}
func (deafOwner) Broken(string)         {}
func (deafOwner) Revoked(string, error) {}

// bare is a lease with no client on top.
type bare struct {
	driver.Lease
	f *fixture
}

func (f *fixture) bare() bare {
	f.Helper()
	backend := f.backend()
	l, err := backend.Open(f.ctx, longTTL, deafOwner{})
	f.ok(err)
	f.Cleanup(func() {
		_ = l.Close(context.Background()) // some checks have closed it already
		_ = backend.Close()
	})
	return bare{l, f}
}

func newJoin(name string, shape driver.Shape) driver.Change {
	id := fmt.Sprintf("%08x-0000-8000-8000-%012x", rand.Uint32(), rand.Uint64()>>16)
	return driver.Change{Op: driver.Join, Name: name, ID: id, Shape: shape, Note: []byte("note")}
}

func with(op driver.Op, c driver.Change) driver.Change {
	if c.Op = op; op == driver.Lower {
		c.Shape = driver.Reader.Shape()
	}
	return c
}

func (b bare) commit(changes ...driver.Change) driver.Outcome {
	b.f.Helper()
	outcomes := b.Commit(b.f.ctx, changes)
	for _, o := range outcomes {
		b.f.ok(o.Err)
	}
	return outcomes[len(changes)-1]
}

func (b bare) join(shape driver.Shape) driver.Change {
	b.f.Helper()
	c := newJoin(b.f.name, shape)
	b.commit(c)
	return c
}

func (b bare) sees(id string, want ...driver.Shape) []driver.Claim {
	b.f.Helper()
	ahead, err := b.Ahead(b.f.ctx, b.f.name, id)
	b.f.ok(err)
	if !slices.EqualFunc(ahead, want, func(c driver.Claim, s driver.Shape) bool { return c.Shape == s }) {
		b.f.Fatalf("ahead = %v, want %v", ahead, want)
	}
	return ahead
}

func queueKeepsOrderAndShapes(f *fixture) {
	a, b := f.bare(), f.bare()
	writer, reader, part := driver.Writer.Shape(), driver.Reader.Shape(), driver.Shape{Kind: driver.Slots, Weight: 2, Capacity: 7}
	first, second := a.join(writer), b.join(part)
	third := newJoin(f.name, driver.Candidate.Shape())
	outcome := a.commit(third)
	if ahead := a.sees(third.ID, writer, part); outcome.Listed && !slices.Equal(outcome.Ahead, ahead) {
		f.Fatalf("Join listed %v, and Ahead %v", outcome.Ahead, ahead)
	}

	for range 2 { // both are safe to repeat
		a.commit(with(driver.Lower, first))
		b.commit(with(driver.Leave, second))
		b.sees("", reader, third.Shape)
	}
	_, err := b.Ahead(f.ctx, f.name, second.ID)
	f.fails(err, driver.ErrGone)

	a.commit(with(driver.Leave, first))
	stakes, err := a.Claims(f.ctx)
	if f.ok(err); !slices.Equal(stakes, []driver.Stake{{Name: f.name, ID: third.ID}}) {
		f.Fatalf("claims = %v, want only %s", stakes, third.ID)
	}
}

func serialsRiseAcrossAnEmptyQueue(f *fixture) {
	var last int64
	for range 3 {
		l, c := f.bare(), newJoin(f.name, driver.Mutex.Shape())
		first := l.commit(c).Serial
		second := l.commit(with(driver.Leave, c), newJoin(f.name, c.Shape)).Serial
		if first <= last || second <= first || second > driver.MaxSerial {
			f.Fatalf("serials %d and %d came after %d", first, second, last)
		}
		last = second
		f.ok(l.Close(f.ctx))
	}
}

func awaitWakesOnlyForItsClaims(f *fixture) {
	a, b := f.bare(), f.bare()
	writer := driver.Writer.Shape()
	first, second, mine := a.join(writer), a.join(writer), b.join(writer)
	await := func(claims ...driver.Claim) *pending {
		return f.start(func(ctx context.Context) error { return b.Await(ctx, f.name, claims) })
	}
	ahead := b.sees(mine.ID, writer, writer)

	waiting := await(ahead[1])
	waiting.waits()
	a.commit(with(driver.Leave, first))
	waiting.waits()
	a.commit(with(driver.Lower, second))
	f.ok(waiting.result())
	f.ok(await(ahead[0]).result()) // it left before the call
	f.ok(await(ahead[1]).result()) // it changed before the call

	waiting = await(b.sees(mine.ID, driver.Reader.Shape())...)
	waiting.waits()
	f.ok(a.Close(f.ctx))
	f.ok(waiting.result())
}

func oneBadChangeFailsAlone(f *fixture) {
	l, mutex := f.bare(), driver.Mutex.Shape()
	never := newJoin(f.name, driver.Writer.Shape())
	outcomes := l.Commit(f.ctx, []driver.Change{with(driver.Lower, never), with(driver.Leave, newJoin(f.name, mutex)), newJoin(f.name, mutex)})
	f.fails(outcomes[0].Err, driver.ErrGone)
	f.ok(outcomes[1].Err)
	f.ok(outcomes[2].Err)
	l.sees("", mutex)
}

func theLargestGroupFits(f *fixture) {
	l := f.bare()
	changes := make([]driver.Change, driver.MaxGroup)
	for i := range changes {
		name := fmt.Sprintf("%s/%03d", f.name, i)
		changes[i] = newJoin(name+strings.Repeat("𠮷", (driver.MaxName-len(name))/4), driver.Candidate.Shape())
		changes[i].Note = bytes.Repeat([]byte{0xff, 0}, driver.MaxNote/2)
	}
	l.commit(changes...)
	records, err := l.Inspect(f.ctx, changes[7].Name)
	if f.ok(err); len(records) != 1 || !bytes.Equal(records[0].Note, changes[7].Note) {
		f.Fatalf("found %d records, want one with the whole note", len(records))
	}
	for i, c := range changes {
		changes[i] = with(driver.Leave, c)
	}
	l.commit(changes...)
	stakes, err := l.Claims(f.ctx)
	if f.ok(err); len(stakes) != 0 {
		f.Fatalf("%d claims are left", len(stakes))
	}
}

func closedLeaseIsOver(f *fixture) {
	a, b := f.bare(), f.bare()
	a.join(driver.Mutex.Shape())
	f.ok(a.Close(f.ctx))
	if _, err := a.Renew(f.within(patience)); err == nil {
		f.Fatal("a closed lease was renewed")
	}
	if a.Commit(f.within(patience), []driver.Change{newJoin(f.name, driver.Mutex.Shape())})[0].Err == nil {
		f.Fatal("a closed lease joined a queue")
	}
	b.sees("")
}

func valuesChangeByCompareAndSet(f *fixture) {
	a, b := f.bare(), f.bare()
	var seen driver.Value
	for _, data := range [][]byte{[]byte("one"), bytes.Repeat([]byte{0, 0xff}, driver.MaxValue/2), nil} {
		old := seen.Version
		waiting := f.start(func(ctx context.Context) error { return b.AwaitValue(ctx, f.name, old) })
		waiting.waits()
		f.fails(a.Swap(f.ctx, f.name, old+1, []byte("wrong")), driver.ErrConflict)
		f.ok(a.Swap(f.ctx, f.name, old, data))
		f.fails(b.Swap(f.ctx, f.name, old, []byte("late")), driver.ErrConflict)
		f.ok(waiting.result())
		f.ok(b.AwaitValue(f.within(patience), f.name, old))

		var err error
		seen, err = b.Load(f.ctx, f.name)
		if f.ok(err); !bytes.Equal(seen.Data, data) || (seen.Version == 0) != (data == nil) {
			f.Fatalf("loaded %d bytes at version %d after storing %d", len(seen.Data), seen.Version, len(data))
		}
	}
}
