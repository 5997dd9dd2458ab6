package zookeeper

import (
	"context"
	"slices"
	"strings"

	"github.com/ticketlock/ticketlock/internal/zkwire"
	"github.com/ticketlock/ticketlock/lock/driver"
)

// recipe is a family of node names. We wait for the claims of every family, but
// another library sees only its own, and would hold beside a claim of any other.
type recipe uint8

const (
	mutexRecipe recipe = iota
	latchRecipe
	readWriteRecipe
	semaphoreRecipe
)

// Curator's semaphore keeps its claims one level down, in these children.
const (
	leasesChild = "leases" // a node for each holder, and one for the first waiter
	locksChild  = "locks"  // a mutex that all waiters queue for
)

var recipes = [...]driver.RecipeError{
	mutexRecipe: {
		Theirs: "Curator's InterProcessMutex or LeaderSelector, or another library's mutex",
		Advice: "use Mutex, or ticketlock run with neither --write nor --shared",
	},
	latchRecipe:     {Theirs: "Curator's LeaderLatch", Advice: "use Election"},
	readWriteRecipe: {Theirs: "Curator's InterProcessReadWriteLock", Advice: "use RWMutex, or ticketlock run --write or --shared"},
	semaphoreRecipe: {
		Theirs: "Curator's InterProcessSemaphoreMutex or InterProcessSemaphoreV2",
		Advice: "no recipe here shares it, so use InterProcessMutex in Java and Mutex here",
	},
}

// unlike returns an error if the queue has a foreign claim that does not see ours.
func unlike(queue []node, ours node) error {
	for _, n := range queue {
		if n.id == "" && n.recipe != ours.recipe {
			clash := recipes[n.recipe]
			return &clash
		}
	}
	return nil
}

// overtakes reports whether the foreign claim n holds, by the rule of a library that sees only its own recipe.
func overtakes(ahead []node, n node) bool {
	return !slices.ContainsFunc(ahead, func(other node) bool {
		return other.recipe == n.recipe && (other.Kind != driver.Reader || n.Kind != driver.Reader)
	})
}

// semaphoreLeases picks from the children of a semaphore's leases node its claims, first to last.
func semaphoreLeases(children []string) (queue []node) {
	for _, child := range children {
		if n, ok := parseNode(strings.Replace(child, "-lease-", "-"+lockMarker, 1)); ok && strings.Contains(child, "-lease-") {
			n.Key, n.recipe = leasesChild+"/"+child, semaphoreRecipe
			queue = append(queue, n)
		}
	}
	return sorted(queue)
}

// revokeUnlike watches the children of these parents, and ends our claims under those that have an unlike recipe.
func (l *lease) revokeUnlike(ctx context.Context, parents []*parent) {
	if len(parents) == 0 {
		return
	}
	listings := each(parents, func(p *parent) zkwire.Op { return zkwire.Children(p.path).Watched() })
	queues, results := make(map[*parent][]node), l.session.Pipeline(ctx, listings...)
	for i, r := range results {
		queues[parents[i]], _ = l.withSemaphore(ctx, parents[i].path, r) // after a failure no watch stands
		if slices.Contains(r.Names, leasesChild) {
			r.Watch.Release() // it would miss a new lease, so we list again at each tick
			results[i].Watch = nil
		}
	}

	clashes := make(map[string]error)
	l.mu.Lock()
	for i, p := range parents {
		p.childWatch.Release()
		p.childWatch = results[i].Watch
	}
	for id, c := range l.claims {
		if err := unlike(queues[c.parent], c.node); err != nil && c.node.Key != "" {
			clashes[id] = err
		}
	}
	l.mu.Unlock()
	for id, err := range clashes {
		l.owner.Revoked(id, err)
	}
}
