package ledgertest

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

func commitIsAllOrNone(f *fixture) {
	names := f.together(3)
	a, b, c := names[0], names[1], names[2]
	headA, headB := f.append(a, ledger.Mark{}, "1"), f.append(b, ledger.Mark{}, "1")
	f.want(f.commit(To(a, headA, "no"), To(c, ledger.Mark{}, "no"), To(b, ledger.Mark{}, "no")), ledger.ErrConflict)
	f.want(f.commit(To(a, headA, "no"), To(b, ledger.Mark{Position: 1, ID: headA.ID}, "no")), ledger.ErrDiverged)
	if other := "a"; f.store.LogOf(other) != f.store.LogOf(a) {
		f.want(f.commit(To(a, headA, "no"), To(other, ledger.Mark{}, "no")), ledger.ErrApart)
	}

	writes := []ledger.Write{To(b, headB, "2", "3"), To(a, headA, "2"), To(c, ledger.Mark{}, "1")}
	writes[1].Deadline = noon()
	f.want(f.commit(writes...), nil)
	f.want(f.commit(ledger.Write{Ledger: b, After: writes[0].Last(), Remove: true}), nil)
	f.want(f.commit(writes...), nil) // sent again, after one of its ledgers has gone
	f.wantPayloads(a, "1", "2")
	f.wantPayloads(c, "1")
	f.wantDue(noon(), ledger.Deadline{Name: a, At: noon()})
	f.wantLog(a+" +1", b+" +1", b+" +2", b+" +3", a+" +2", c+" +1", b+" -3")
}

func commitMayRemove(f *fixture) {
	names := f.together(3)
	index, old, absent := names[0], names[1], names[2]
	first := f.append(old, ledger.Mark{}, "1")
	head := f.append(old, first, "2")
	writes := []ledger.Write{To(index, ledger.Mark{}, "gone"), {Ledger: absent, Remove: true}, {Ledger: old, After: first, Remove: true}}
	f.want(f.commit(writes...), ledger.ErrConflict)
	f.wantPayloads(index)

	writes[2].After = head
	f.want(f.commit(writes...), nil)
	f.want(f.commit(writes...), nil)
	f.wantPayloads(old)
	f.wantLog(old+" +1", old+" +2", index+" +1", old+" -2")
}

func commitOfManyLedgers(f *fixture) {
	var creations, removals []ledger.Write
	for _, name := range f.together(ledger.MaxEntries + 1) {
		w := To(name, ledger.Mark{}, name)
		creations, removals = append(creations, w), append(removals, ledger.Write{Ledger: name, After: w.Last(), Remove: true})
	}
	f.want(f.commit(creations...), ledger.ErrInvalid)
	f.want(f.commit(creations[1:]...), nil)
	f.wantPayloads(creations[ledger.MaxEntries].Ledger, creations[ledger.MaxEntries].Ledger)
	f.want(f.commit(removals[1:]...), nil)
	if all, _ := f.changes(ledger.Cursor{}, 0); len(all) != 2*ledger.MaxEntries {
		f.Fatalf("%d changes were logged", len(all))
	}
}

// Writers on two replicas append the same payload to two ledgers, naming them in either order.
func racingCommitsStayWhole(f *fixture) {
	const writers, each = 6, 5
	names, replicas := f.together(2), []ledger.Store{f.store, f.connect()}
	var group errgroup.Group
	for i := range writers {
		group.Go(func() error {
			store, first, second := replicas[i%2], names[i/2%2], names[1-i/2%2]
			for n := 0; n < each; {
				one, err := store.Head(f.Context(), first)
				other, otherErr := store.Head(f.Context(), second)
				if err = errors.Join(err, otherErr); err == nil {
					err = store.Commit(f.Context(), To(first, one, fmt.Sprint(i, n)), To(second, other, fmt.Sprint(i, n)))
				}
				if err == nil {
					n++
				} else if !errors.Is(err, ledger.ErrConflict) {
					return err
				}
			}
			return nil
		})
	}
	f.want(group.Wait(), nil)
	payloads := f.payloads(names[0])
	if f.wantPayloads(names[1], payloads...); len(slices.Compact(slices.Sorted(slices.Values(payloads)))) != writers*each {
		f.Fatalf("the ledgers hold %q", payloads)
	}
}
