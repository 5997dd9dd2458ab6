package zookeeper

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/ticketlock/ticketlock/lock"
)

// refuseUnlikeRecipes pairs recipes of which Curator's does not wait for ours.
func refuseUnlikeRecipes(t *testing.T, c *lock.Client, java peer) {
	type acquire = func(context.Context) (*lock.Hold, error)
	ours := map[string]func(name string) acquire{
		"Mutex":   func(name string) acquire { return c.Mutex(name).Lock },
		"RWMutex": func(name string) acquire { return c.RWMutex(name).Lock },
		"Election": func(name string) acquire {
			return func(ctx context.Context) (*lock.Hold, error) {
				term, err := c.Election(name).Campaign(ctx, "go")
				if err != nil {
					return nil, err
				}
				return term.Hold, nil
			}
		},
	}
	for _, pair := range []struct{ ours, theirs, advice string }{
		{"Mutex", "write", "use RWMutex"},
		{"Mutex", "read", "use RWMutex"},
		{"Mutex", "lead", "use Election"},
		{"Mutex", "semaphore", "use InterProcessMutex"},
		{"RWMutex", "mutex", "use Mutex"},
		{"Election", "select", "use Mutex"},
	} {
		name := "unlike/" + pair.ours + "-" + pair.theirs
		advised := func(when string, err, want error) {
			if !errors.Is(err, want) || !strings.Contains(err.Error(), pair.advice) {
				t.Errorf("%s, %s: error = %v, want %v with %q", name, when, err, want, pair.advice)
			}
		}
		java.does(t, pair.theirs+" /"+name)
		_, err := ours[pair.ours](name)(t.Context())
		advised("Curator first", err, lock.ErrRefused)
		awaitClaims(t, c, name, 1)
		if names, err := c.Names(t.Context(), name); !slices.Contains(names, name) {
			t.Errorf("Names = %q (%v), want %s", names, err, name)
		}
		java.does(t, "release")
		awaitClaims(t, c, name, 0)

		h := take(t, ours[pair.ours](name))
		java.does(t, pair.theirs+" /"+name)
		eventually(t, "the hold to end", func() bool { return h.Context().Err() != nil })
		advised("Curator second", context.Cause(h.Context()), lock.ErrLost)
		_ = h.Unlock() // it is lost
		java.does(t, "release")
	}

	// A bare lease with a deaf owner stays in the queue, as a client of an earlier release would.
	check(t, bareLease(t, backend(t, "zk://"+sharedAddr(t))).Commit(t.Context(), joins("unlike/shown", 1))[0].Err)
	java.does(t, "write /unlike/shown0")
	if claims := awaitClaims(t, c, "unlike/shown0", 2); !claims[0].Holding || !claims[1].Holding {
		t.Errorf("claims = %+v, want two holders", claims)
	}
	java.does(t, "release")
}
