package ledgertest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

func (f *fixture) status() ledger.Status {
	f.Helper()
	status, err := f.store.Status(f.Context())
	f.want(err, nil)
	return status
}

func logFollowsEveryWrite(f *fixture) {
	f.wantLog()
	w := To("a", ledger.Mark{}, "one", "")
	f.want(f.commit(w), nil)
	changes, cursor := f.changes(ledger.Cursor{}, 100)
	if len(changes) != 2 || string(changes[0].Payload) != "one" || changes[1].Payload == nil || changes[1].Entry != w.Last() {
		f.Fatalf("changes = %+v", changes)
	}
	f.want(f.commit(w), nil)
	f.want(f.commit(To("a", ledger.Mark{}, "refused")), ledger.ErrConflict)

	for range 2 {
		f.want(f.commit(ledger.Write{Ledger: "a", After: w.Last(), Remove: true}), nil)
	}
	f.append("a", ledger.Mark{}, "anew")
	f.wantLog("a +1", "a +2", "a -2", "a +1")
	if news, end := f.changes(cursor, 100); len(news) != 2 || string(news[1].Payload) != "anew" || !end.Equal(f.status().Head) {
		f.Fatalf("later changes = %+v", news)
	}
	if all, _ := f.changes(ledger.Cursor{}, 100); all[0].Payload != nil {
		f.Fatalf("the change of a removed entry brings %q", all[0].Payload)
	}
}

func logPagesAreBounded(f *fixture) {
	ten := slices.Repeat([]string{"0123456789"}, ledger.MaxEntries)
	f.append("a", f.append("a", ledger.Mark{}, ten...), ten...)
	for maxBytes, want := range map[int]int{0: ledger.MaxEntries, 1: 1, 10: 1, 11: 2, 30: 3, 1 << 20: ledger.MaxEntries} {
		page, err := f.store.Changes(f.Context(), ledger.Cursor{}, maxBytes)
		if len(page.Changes) != want || !page.More || (page.Changes[0].Payload == nil) != (maxBytes == 0) {
			f.Errorf("%d bytes gave %d changes, more %v, %v; want %d", maxBytes, len(page.Changes), page.More, err, want)
		}
	}
	if all, _ := f.changes(ledger.Cursor{}, 5000); len(all) != 2*ledger.MaxEntries {
		f.Fatalf("read %d changes", len(all))
	}
}

func lostMarkIsNoticed(f *fixture) {
	wantLost := func(mark ledger.LogMark, head int64) {
		f.Helper()
		_, err := f.store.Changes(f.Context(), ledger.Cursor{}.Advance(mark), 1)
		f.want(err, ledger.ErrDiverged)
		if lost, ok := errors.AsType[*ledger.LostError](err); !ok || lost.Mark != mark || lost.Head != head {
			f.Fatalf("error = %v, want the loss of %+v from a log of %d", err, mark, head)
		}
	}
	log := f.store.LogOf("a")
	wantLost(ledger.LogMark{Log: log, Position: 1, ID: 1}, 0)
	f.append("a", ledger.Mark{}, "1", "2")
	end := f.status().Head.Mark(log)
	wantLost(ledger.LogMark{Log: log, Position: 1, ID: end.ID + 1}, 2)
	wantLost(ledger.LogMark{Log: log, Position: 2, ID: end.ID + 1}, 2)
	wantLost(ledger.LogMark{Log: log, Position: 3, ID: end.ID}, 2)
	wantLost(ledger.LogMark{Log: log + 1, Position: 2, ID: end.ID}, 0)
}

func damageDoesNotStopTheLog(f *fixture) {
	f.append("a", ledger.Mark{}, "1", "2", "3")
	f.want(errors.Join(f.subject.Corrupt("a", 1), f.subject.Drop("a", 2)), nil)
	if all, _ := f.changes(ledger.Cursor{}, 100); len(all) != 3 || all[0].Payload != nil || all[1].Payload != nil || string(all[2].Payload) != "3" {
		f.Fatalf("changes = %+v", all)
	}
}

// A copy that is made from the log alone, while two replicas write, equals the ledgers.
func followerMissesNothing(f *fixture) {
	const ledgers, each = 12, 15
	replicas := []ledger.Store{f.connect(), f.connect()}
	var group errgroup.Group
	for i := range ledgers {
		group.Go(func() error { return count(f.Context(), replicas[i%2], fmt.Sprint(i), each) })
	}
	done := make(chan error, 1)
	go func() { done <- group.Wait() }()
	copies, cursor := map[string][]string{}, ledger.Cursor{}
	for last := false; !last; {
		last = len(done) > 0
		var changes []ledger.Change
		changes, cursor = f.changes(cursor, 1<<20)
		for _, c := range changes {
			copies[c.Ledger] = append(copies[c.Ledger], string(c.Payload))
		}
	}
	f.want(<-done, nil)
	for i := range ledgers {
		f.wantPayloads(fmt.Sprint(i), copies[fmt.Sprint(i)]...)
	}
}

func statusTellsTheClock(f *fixture) {
	before := time.Now().Add(-2 * time.Millisecond)
	status := f.status()
	page, err := f.store.Changes(f.Context(), status.Head, 0)
	f.want(err, nil)
	if status.Now.Before(before) || page.Now.Before(status.Now) || page.Now.After(time.Now().Add(time.Millisecond)) {
		f.Fatalf("after %v, the store's clock said %v and %v", before, status.Now, page.Now)
	}
}

func snapshotsAreAnchored(f *fixture) {
	want := func(s ledger.Snapshot) {
		f.Helper()
		if got, err := f.store.Snapshot(f.Context(), "a"); got.At != s.At || string(got.Data) != string(s.Data) || err != nil {
			f.Fatalf("snapshot = %v, %.20q, %v; want %v, %.20q", got.At, got.Data, err, s.At, s.Data)
		}
	}
	want(ledger.Snapshot{})
	first := f.append("a", ledger.Mark{}, "1")
	head := f.append("a", first, "2")
	saved := ledger.Snapshot{At: head, Data: []byte(strings.Repeat("\x00\xff", 1<<16))}
	for _, s := range []ledger.Snapshot{{At: first, Data: []byte("old")}, saved} {
		f.want(f.store.SaveSnapshot(f.Context(), "a", s), nil)
		want(s)
	}
	f.want(f.store.SaveSnapshot(f.Context(), "a", ledger.Snapshot{At: ledger.Mark{Position: 2, ID: first.ID}, Data: []byte("x")}), ledger.ErrDiverged)
	want(saved)
	f.want(f.store.SaveSnapshot(f.Context(), "a", ledger.Snapshot{At: head}), nil)
	want(ledger.Snapshot{})

	f.want(f.store.SaveSnapshot(f.Context(), "a", saved), nil)
	f.want(f.commit(ledger.Write{Ledger: "a", After: head, Remove: true}), nil)
	f.want(f.store.SaveSnapshot(f.Context(), "a", saved), ledger.ErrDiverged)
	want(ledger.Snapshot{})
	f.wantLog("a +1", "a +2", "a -2")
}
