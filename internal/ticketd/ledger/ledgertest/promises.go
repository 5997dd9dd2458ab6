package ledgertest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

func noon() time.Time { return time.Date(2030, 5, 1, 12, 0, 0, 0, time.UTC) }

func readsWhatWasAppended(f *fixture) {
	f.wantHead("a", ledger.Mark{})
	f.wantPayloads("a")
	large := strings.Repeat("票\x00\xff", 1<<19)
	first := f.append("a", ledger.Mark{}, "one")
	head := f.append("a", first, "", "\x00\xff'\r\n", large, "last")
	f.append("b", ledger.Mark{}, "other")

	f.store = f.connect()
	f.wantHead("a", head)
	f.wantPayloads("a", "one", "", "\x00\xff'\r\n", large, "last")
	if page := f.read("a", head, 1); len(page.Entries) != 0 || page.More() || page.Last() != head {
		f.Fatalf("page after the head = %+v", page)
	}
}

func staleWriterCannotCommit(f *fixture) {
	first := f.append("a", ledger.Mark{}, "1")
	f.append("a", first, "2")
	for _, mark := range []ledger.Mark{{}, first} {
		stale := To("a", mark, "stale", "stale")
		stale.Deadline = noon()
		f.want(f.commit(stale), ledger.ErrConflict)
	}
	f.wantPayloads("a", "1", "2")
	f.wantDue(noon())
}

func resentAppendLandsOnce(f *fixture) {
	var head ledger.Mark
	for range 2 {
		a := To("a", head, "x", "y")
		a.Deadline = noon()
		f.want(f.commit(a), nil)
		f.want(f.commit(a), nil)
		head = f.append("a", a.Last(), "z")
		f.want(f.commit(a), nil)
	}
	f.wantPayloads("a", "x", "y", "z", "x", "y", "z")
	f.wantHead("a", head)
	f.wantDue(noon())
}

func rewrittenLedgerIsNoticed(f *fixture) {
	old := f.append("a", ledger.Mark{}, "1", "2")
	f.want(f.commit(ledger.Write{Ledger: "a", After: old, Remove: true}), nil)
	var head ledger.Mark
	for range 4 { // empty, shorter, as long, longer
		f.want(f.readError("a", old), ledger.ErrDiverged)
		f.want(f.commit(To("a", old, "stale")), ledger.ErrDiverged)
		head = f.append("a", head, "new")
	}
	f.wantPayloads("a", "new", "new", "new", "new")
}

func pagesAreBounded(f *fixture) {
	ten := slices.Repeat([]string{"0123456789"}, ledger.MaxEntries)
	first := f.append("a", ledger.Mark{}, strings.Repeat("x", 100))
	head := f.append("a", f.append("a", first, ten...), ten...)
	for maxBytes, want := range map[int]int{0: 1, 1: 1, 10: 1, 11: 2, 30: 3, 1 << 20: ledger.MaxEntries} {
		if page := f.read("a", first, maxBytes); len(page.Entries) != want || page.Head != head.Position || !page.More() {
			f.Errorf("%d bytes gave %d entries and head %d, want %d and %d", maxBytes, len(page.Entries), page.Head, want, head.Position)
		}
	}
	if got := len(f.payloads("a")); int64(got) != head.Position {
		f.Fatalf("read %d entries, want %d", got, head.Position)
	}
}

func damageIsNamedByPosition(f *fixture) {
	f.append("sound", ledger.Mark{}, "1")
	for kind, damage := range map[string]func(string, int64) error{"corrupt": f.subject.Corrupt, "drop": f.subject.Drop} {
		for position := int64(1); position <= 3; position++ {
			name := fmt.Sprint(kind, position)
			f.append(name, ledger.Mark{}, "1", "2", "3")
			f.want(damage(name, position), nil)
			err := f.readError(name, ledger.Mark{})
			f.want(err, ledger.ErrDamaged)
			if want := fmt.Sprintf("entry at position %d", position); !strings.Contains(err.Error(), want) {
				f.Errorf("error %q lacks %q", err, want)
			}
		}
	}
	f.wantPayloads("sound", "1")
}

func deadlinesFollowAppends(f *fixture) {
	soon, later := noon().Add(time.Millisecond), noon().Add(time.Hour)
	a := f.appendDue("a", ledger.Mark{}, later, "")
	b := f.appendDue("b", ledger.Mark{}, noon().Add(time.Nanosecond), "")
	f.append("idle", ledger.Mark{}, "")
	f.wantDue(soon.Add(-time.Nanosecond))
	f.wantDue(soon, ledger.Deadline{Name: "b", At: soon})
	f.wantDue(later, ledger.Deadline{Name: "b", At: soon}, ledger.Deadline{Name: "a", At: later})
	if first, err := f.store.Deadlines(f.Context(), later, 1); len(first) != 1 || first[0].Name != "b" {
		f.Fatalf("the first deadline = %v, %v", first, err)
	}
	if got := f.read("a", a, 1).Deadline; !got.Equal(later) {
		f.Fatalf("the page's deadline = %v, want %v", got, later)
	}

	f.appendDue("a", a, noon(), "")
	b = f.append("b", b, "")
	f.wantDue(later, ledger.Deadline{Name: "a", At: noon()})
	if got := f.read("b", b, 1).Deadline; !got.IsZero() {
		f.Fatalf("a cleared deadline = %v", got)
	}
}

func anyNameIsItsOwnLedger(f *fixture) {
	names := []string{"'; --", "(", "A", "a", "a ", "a/b", "a:names", strings.Repeat("z", ledger.MaxName), "{x}", "}{", "é", "京沪"}
	var logged []string
	for _, name := range names {
		f.append(name, ledger.Mark{}, name)
		logged = append(logged, name+" +1")
	}
	f.wantLog(logged...)
	changes, _ := f.changes(ledger.Cursor{}, 100)
	for _, c := range changes {
		if f.wantPayloads(c.Ledger, c.Ledger); string(c.Payload) != c.Ledger {
			f.Errorf("the change of ledger %q brings %q", c.Ledger, c.Payload)
		}
	}
}

func removeNeedsTheHead(f *fixture) {
	f.append("kept", ledger.Mark{}, "1")
	first := f.append("a", ledger.Mark{}, "1")
	head := f.appendDue("a", first, noon(), "2")
	for _, wrong := range []ledger.Mark{{}, first, {Position: head.Position, ID: ledger.NewID()}} {
		f.want(f.commit(ledger.Write{Ledger: "a", After: wrong, Remove: true}), ledger.ErrConflict)
	}
	f.wantPayloads("a", "1", "2")

	f.want(f.commit(ledger.Write{Ledger: "a", After: head, Remove: true}), nil)
	f.want(f.commit(ledger.Write{Ledger: "a", After: head, Remove: true}), nil)
	f.wantHead("a", ledger.Mark{})
	f.wantLog("kept +1", "a +1", "a +2", "a -2")
	f.wantDue(noon())
	f.wantPayloads("kept", "1")
}

func limitsAreEnforced(f *fixture) {
	for _, name := range []string{"", "a\x00", "\xff", strings.Repeat("z", ledger.MaxName+1)} {
		f.want(f.commit(To(name, ledger.Mark{}, "x")), ledger.ErrInvalid)
		f.want(f.readError(name, ledger.Mark{}), ledger.ErrInvalid)
	}
	for _, a := range []ledger.Write{
		{Ledger: "a"},
		{Ledger: "a", Entries: []ledger.Entry{{}}},
		{Ledger: "a", Entries: []ledger.Entry{{ID: ledger.NewID(), Payload: make([]byte, ledger.MaxPayload+1)}}},
		To("a", ledger.Mark{}, make([]string, ledger.MaxEntries+1)...),
		To("a", ledger.Mark{Position: -1, ID: ledger.NewID()}, "x"),
		To("a", ledger.Mark{Position: 1}, "x"),
	} {
		f.want(f.commit(a), ledger.ErrInvalid)
	}
	f.want(f.commit(), ledger.ErrInvalid)
	f.want(f.commit(To("a", ledger.Mark{}, "1"), To("a", ledger.Mark{}, "2")), ledger.ErrInvalid)
	f.want(f.commit(ledger.Write{Ledger: "a", Remove: true, Entries: To("a", ledger.Mark{}, "1").Entries}), ledger.ErrInvalid)
	f.wantLog()
}

func cancelledCallsFail(f *fixture) {
	ctx, cancel := context.WithCancel(f.Context())
	cancel()
	f.want(f.store.Commit(ctx, To("a", ledger.Mark{}, "x")), context.Canceled)
	_, err := f.store.Read(ctx, "a", ledger.Mark{}, 1)
	f.want(err, context.Canceled)
	f.append("a", ledger.Mark{}, "x")
}

// Each writer appends the position that it expects its entry to have.
func racingWritersMakeOneHistory(f *fixture) {
	const writers, each = 8, 10
	replicas := []ledger.Store{f.store, f.connect()}
	var group errgroup.Group
	for i := range writers {
		group.Go(func() error { return count(f.Context(), replicas[i%2], "shared", each) })
		group.Go(func() error { return count(f.Context(), replicas[i%2], fmt.Sprint("own", i), each) })
	}
	f.want(group.Wait(), nil)
	var want []string
	for i := range writers * each {
		want = append(want, fmt.Sprint(i+1))
	}
	f.wantPayloads("shared", want...)
	for i := range writers {
		f.wantPayloads(fmt.Sprint("own", i), want[:each]...)
	}
}

func count(ctx context.Context, s ledger.Store, name string, times int) error {
	var head ledger.Mark
	for times > 0 {
		page, err := s.Read(ctx, name, head, 1<<20)
		if err != nil {
			return err
		}
		head = page.Last()
		if err = s.Commit(ctx, To(name, head, fmt.Sprint(head.Position+1))); err == nil {
			times--
		} else if !errors.Is(err, ledger.ErrConflict) {
			return err
		}
	}
	return nil
}

// A store may send calls together, also two appends that want the same position.
func eachOfACrowdGetsItsOwnAnswer(f *fixture) {
	var group errgroup.Group
	for i := range 100 {
		group.Go(func() error {
			return contend(f.Context(), f.store, fmt.Sprint(`"crowd", 第`, i), noon().Add(time.Duration(i)*time.Second))
		})
	}
	f.want(group.Wait(), nil)
}

func contend(ctx context.Context, s ledger.Store, name string, deadline time.Time) error {
	first := To(name, ledger.Mark{}, name)
	if err := s.Commit(ctx, first); err != nil {
		return err
	}
	won, lost := To(name, first.Last(), "one"), To(name, first.Last(), "other")
	won.Deadline, lost.Deadline = deadline, deadline
	raced := make(chan error)
	go func() { raced <- s.Commit(ctx, lost) }()
	winner, loser := s.Commit(ctx, won), <-raced
	if winner != nil {
		won, lost, winner, loser = lost, won, loser, winner
	}
	news, failed := s.Read(ctx, name, first.Last(), 1)
	none, failedAgain := s.Read(ctx, name, won.Last(), 1)
	_, diverged := s.Read(ctx, name, lost.Last(), 1)
	if err := errors.Join(winner, failed, failedAgain); err != nil {
		return err
	}
	if !errors.Is(loser, ledger.ErrConflict) || !errors.Is(diverged, ledger.ErrDiverged) ||
		news.Last() != won.Last() || none.Last() != won.Last() || none.Head != 2 || !none.Deadline.Equal(deadline) {
		return fmt.Errorf("ledger %s: %+v won, and the loser got %w and %w; reads gave %+v and %+v", name, won, loser, diverged, news, none)
	}
	return nil
}
