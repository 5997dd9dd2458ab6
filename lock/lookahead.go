package lock

import "context"

// lookahead takes the names of a [MultiMutex] in order, but asks for later ones
// early, so that their claims travel in one commit.
//
// It cannot deadlock, because it keeps a later name only while it waits for the
// backend's first answer. Once a name proves to have someone ahead, or a call for
// it fails, it withdraws from all later ones, and waits with only earlier names
// held. It cannot starve, because it keeps its place in the queue of that name.
type lookahead struct {
	mutex *MultiMutex
	asked []*waiter // for the next names
	// reach is how many names to ask for next. It falls to one at a collision and then
	// doubles, so the claims made in vain are at most a few for each name.
	reach int
}

// take waits for the first of the names that remain.
func (a *lookahead) take(ctx, parent context.Context, names []string) (*Hold, error) {
	if ctx.Err() != nil {
		return nil, ended(ctx)
	}
	if len(a.asked) == 0 {
		a.ask(parent, names[:min(a.reach, len(names))])
		a.reach = 2 * len(a.asked)
	}
	w := a.asked[0]
	if a.asked = a.asked[1:]; len(a.asked) > 0 {
		select {
		case <-w.answered:
		case <-ctx.Done():
		case <-w.delayed:
			a.withdraw(ctx)
			a.reach = 1
		}
	}
	return w.await(ctx)
}

// ask stands in the lines of the names, up to the first that other goroutines are
// using. So each waiter but the last is first in its line, and is told of any delay.
func (a *lookahead) ask(parent context.Context, names []string) {
	base, outer := a.mutex.base, Held(parent)
	w := base.newWaiter(parent, outer)
	base.client.mu.Lock()
	defer base.client.mu.Unlock()
	for i, name := range names {
		r := a.mutex.request(name)
		last := i == len(names)-1 || r.client.inUse(r)
		w.delayed, a.asked = make(chan struct{}, 1), append(a.asked, w)
		if r.enter(w, outer); last {
			return
		}
		// Not w.hold.ctx itself, which looks at the lease of a claim that the hold has yet to get.
		w = base.newWaiter(w.hold.ctx.Context, &w.hold)
	}
}

// withdraw gives up the names that were asked for early, and frees those that were granted.
func (a *lookahead) withdraw(ctx context.Context) {
	var granted []*Hold
	for _, w := range a.asked {
		if w.giveUp(context.Canceled); w.err == nil {
			granted = append(granted, &w.hold)
		}
		w.hold.ctx.cancel(nil)
	}
	a.asked = nil
	_ = unlock(ctx, granted...) // nothing was done under them, and they go on leaving in any case
}
