// Package ledgertest is the suite that every ledger.Store passes.
package ledgertest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// A Subject is one empty store.
type Subject struct {
	// Open returns a new connection to it, as another replica would have.
	Open func() (ledger.Store, error)
	// Corrupt changes a stored payload behind the store's back.
	Corrupt func(name string, position int64) error
	// Drop deletes a stored entry behind the store's back.
	Drop func(name string, position int64) error
}

// Run checks the whole contract of ledger.Store. It calls empty once a test.
func Run(t *testing.T, empty func(*testing.T) Subject) {
	for _, test := range []struct {
		name string
		run  func(*fixture)
	}{
		{"ReadsWhatWasAppended", readsWhatWasAppended},
		{"StaleWriterCannotCommit", staleWriterCannotCommit},
		{"ResentAppendLandsOnce", resentAppendLandsOnce},
		{"RewrittenLedgerIsNoticed", rewrittenLedgerIsNoticed},
		{"PagesAreBounded", pagesAreBounded},
		{"DamageIsNamedByPosition", damageIsNamedByPosition},
		{"DeadlinesFollowAppends", deadlinesFollowAppends},
		{"AnyNameIsItsOwnLedger", anyNameIsItsOwnLedger},
		{"RemoveNeedsTheHead", removeNeedsTheHead},
		{"LimitsAreEnforced", limitsAreEnforced},
		{"CancelledCallsFail", cancelledCallsFail},
		{"RacingWritersMakeOneHistory", racingWritersMakeOneHistory},
		{"EachOfACrowdGetsItsOwnAnswer", eachOfACrowdGetsItsOwnAnswer},
		{"LogFollowsEveryWrite", logFollowsEveryWrite},
		{"LogPagesAreBounded", logPagesAreBounded},
		{"LostMarkIsNoticed", lostMarkIsNoticed},
		{"DamageDoesNotStopTheLog", damageDoesNotStopTheLog},
		{"FollowerMissesNothing", followerMissesNothing},
		{"StatusTellsTheClock", statusTellsTheClock},
		{"CommitIsAllOrNone", commitIsAllOrNone},
		{"CommitMayRemove", commitMayRemove},
		{"CommitOfManyLedgers", commitOfManyLedgers},
		{"RacingCommitsStayWhole", racingCommitsStayWhole},
		{"SnapshotsAreAnchored", snapshotsAreAnchored},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := &fixture{T: t, subject: empty(t)}
			f.store = f.connect()
			test.run(f)
		})
	}
}

// To returns a write of one new entry per payload.
func To(name string, after ledger.Mark, payloads ...string) ledger.Write {
	w := ledger.Write{Ledger: name, After: after}
	for _, p := range payloads {
		w.Entries = append(w.Entries, ledger.Entry{ID: ledger.NewID(), Payload: []byte(p)})
	}
	return w
}

type fixture struct {
	*testing.T
	subject Subject
	store   ledger.Store
}

func (f *fixture) connect() ledger.Store {
	f.Helper()
	s, err := f.subject.Open()
	f.want(err, nil)
	f.Cleanup(func() { f.want(s.Close(), nil) })
	return s
}

func (f *fixture) want(err, target error) {
	f.Helper()
	if !errors.Is(err, target) {
		f.Fatalf("error = %v, want %v", err, target)
	}
}

func (f *fixture) append(name string, mark ledger.Mark, payloads ...string) ledger.Mark {
	f.Helper()
	return f.appendDue(name, mark, time.Time{}, payloads...)
}

func (f *fixture) appendDue(name string, mark ledger.Mark, deadline time.Time, payloads ...string) ledger.Mark {
	f.Helper()
	a := To(name, mark, payloads...)
	a.Deadline = deadline
	f.want(f.commit(a), nil)
	return a.Last()
}

func (f *fixture) read(name string, after ledger.Mark, maxBytes int) ledger.Page {
	f.Helper()
	page, err := f.store.Read(f.Context(), name, after, maxBytes)
	f.want(err, nil)
	return page
}

func (f *fixture) readError(name string, after ledger.Mark) error {
	_, err := f.store.Read(f.Context(), name, after, 1<<20)
	return err
}

func (f *fixture) payloads(name string) []string {
	f.Helper()
	var all []string
	for page, err := range ledger.Pages(f.Context(), f.store, name, ledger.Mark{}) {
		f.want(err, nil)
		for _, e := range page.Entries {
			all = append(all, string(e.Payload))
		}
	}
	return all
}

func (f *fixture) wantPayloads(name string, want ...string) {
	f.Helper()
	if got := f.payloads(name); !slices.Equal(got, want) {
		f.Fatalf("ledger %q holds %.40q, want %.40q", name, got, want)
	}
}

func (f *fixture) wantHead(name string, want ledger.Mark) {
	f.Helper()
	if got, err := f.store.Head(f.Context(), name); got != want || err != nil {
		f.Fatalf("head = %v, %v; want %v", got, err, want)
	}
}

func (f *fixture) wantDue(until time.Time, want ...ledger.Deadline) {
	f.Helper()
	if got, err := f.store.Deadlines(f.Context(), until, 100); fmt.Sprint(got) != fmt.Sprint(want) || err != nil {
		f.Fatalf("due = %v, %v; want %v", got, err, want)
	}
}

// wantLog checks the whole log, as the ledgers' names with "+" or "-" and a position.
// Changes of different logs have no order, so it compares them log by log.
func (f *fixture) wantLog(want ...string) {
	f.Helper()
	changes, _ := f.changes(ledger.Cursor{}, 0)
	got := make([]string, len(changes))
	for i, c := range changes {
		got[i] = fmt.Sprintf("%s %s%d", c.Ledger, map[bool]string{false: "+", true: "-"}[c.Removed], c.Entry.Position)
	}
	byLog := func(a, b string) int {
		return f.store.LogOf(a[:strings.LastIndex(a, " ")]) - f.store.LogOf(b[:strings.LastIndex(b, " ")])
	}
	slices.SortStableFunc(got, byLog)
	slices.SortStableFunc(want, byLog)
	if !slices.Equal(got, want) {
		f.Fatalf("log = %q, want %q", got, want)
	}
}

// changes reads to the end of the logs, and checks that they have no gap.
func (f *fixture) changes(after ledger.Cursor, maxBytes int) (all []ledger.Change, end ledger.Cursor) {
	f.Helper()
	for more := true; more; {
		page, err := f.store.Changes(f.Context(), after, maxBytes)
		f.want(err, nil)
		for _, c := range page.Changes {
			if previous := after.Mark(f.store.LogOf(c.Ledger)); c.Mark.Log != previous.Log || c.Mark.Position != previous.Position+1 {
				f.Fatalf("change %+v follows %+v", c.Mark, previous)
			}
			after = after.Advance(c.Mark)
		}
		if !page.Next.Equal(after) || len(page.Changes) > ledger.MaxEntries || page.More && len(page.Changes) == 0 {
			f.Fatalf("a page of %d changes ends at %v, and says %v, more %v", len(page.Changes), after, page.Next, page.More)
		}
		all, more = append(all, page.Changes...), page.More
	}
	return all, after
}

// together returns n names of ledgers that one commit can cover.
func (f *fixture) together(n int) (names []string) {
	for i := 0; len(names) < n; i++ {
		if name := fmt.Sprint("t", i); f.store.LogOf(name) == f.store.LogOf("t0") {
			names = append(names, name)
		}
	}
	return names
}

func (f *fixture) commit(writes ...ledger.Write) error {
	return f.store.Commit(f.Context(), writes...)
}
