package redis

import (
	"context"
	"maps"
	"slices"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// ownClaim is what a lease knows of one of its claims. The server has no index by
// lease, so it is told each claim's place. The lease's mutex guards it.
type ownClaim struct {
	place        // without a key until the Join is answered
	inDoubt bool // a Join or Lower has been sent and not answered
	first   bool // a release has announced that it heads its queue
}

// resolveDoubts finds out what became of the changed claims whose last reply was lost.
// The answer is final, since the server then rejects every earlier commit.
func (l *lease) resolveDoubts(ctx context.Context, changes []driver.Change) error {
	doubts, sent := l.doubts(changes)
	if len(doubts) == 0 {
		return nil
	}
	args := []any{sent}
	for _, name := range slices.Compact(slices.Sorted(maps.Values(doubts))) {
		args = append(args, name)
	}
	found, err := l.run(ctx, resolveScript, args...).StringSlice()
	if err != nil {
		return err
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	for _, text := range found {
		if p := parsePlace(text); doubts[p.id()] != "" {
			l.claims[p.id()] = &ownClaim{place: p}
			delete(doubts, p.id())
		}
	}
	for id := range doubts {
		delete(l.claims, id)
	}
	return nil
}

// doubts returns the name of each changed claim that is in doubt, by its id, and the last commit's number.
func (l *lease) doubts(changes []driver.Change) (doubts map[string]string, sent int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	doubts = make(map[string]string)
	for _, c := range changes {
		if s := l.claims[c.ID]; s != nil && s.inDoubt {
			doubts[c.ID] = s.name
		}
	}
	return doubts, l.sent
}

// known returns the places of the claims whose Join was answered, and the others, which may or may not be there.
func (l *lease) known() (places []place, unanswered []driver.Stake) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for id, s := range l.claims {
		if s.Key != "" {
			places = append(places, s.place)
		} else {
			unanswered = append(unanswered, driver.Stake{Name: s.name, ID: id})
		}
	}
	return places, unanswered
}

// noteFirst takes word that nothing is ahead of a claim any more.
func (l *lease) noteFirst(id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s := l.claims[id]; s != nil {
		s.first = true
	}
}

// keyOf returns a claim's key, which is "" unless its Join was answered, and whether
// it has been announced as first. It then stays first, since claims join at the back.
func (l *lease) keyOf(id string) (key string, first bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s := l.claims[id]; s != nil {
		return s.Key, s.first
	}
	return "", false
}

func (l *lease) Claims(ctx context.Context) ([]driver.Stake, error) {
	places, stakes := l.known()
	for some := range slices.Chunk(places, page) {
		args := make([]any, 0, 2*len(some))
		for _, p := range some {
			args = append(args, p.name, p.Key)
		}
		states, err := l.run(ctx, claimsScript, args...).StringSlice()
		if err != nil {
			return nil, err
		}
		for i, state := range states {
			if state != "" {
				stakes = append(stakes, driver.Stake{Name: some[i].name, ID: some[i].id(), Broken: state == "b"})
			}
		}
	}
	return stakes, nil
}
