package office

import (
	"slices"
	"time"
)

const (
	sweepInterval = 250 * time.Millisecond

	// An idle sale leaves memory after idleBase, and later the longer it would take
	// to load again. Over budget it leaves sooner, but a large sale must still have
	// been idle for a while, or two that are in use would keep pushing each other out.
	idleBase          = 30 * time.Second
	idlePerByte       = 10 * time.Microsecond
	idleLongest       = 15 * time.Minute
	overBudgetPerByte = 50 * time.Nanosecond

	// Kept inventories and boards may each take one part in so many of the budget.
	// Desks have whatever those leave.
	inventoriesShare = 2
	boardsShare      = 6
)

func (o *Office) sweep() { o.history.Load().dropIdle(time.Now()) }

// dropIdle drops the sales that have been idle for long, and then the least
// recently used until the rest fit the budget. The history may be nil.
func (h *history) dropIdle(now time.Time) {
	if h == nil {
		return
	}
	total := h.cachedBytes()
	var spare []*desk
	for _, d := range h.allDesks() {
		if d.used.Swap(false) || len(d.queue.waiting()) > 0 || d.reads.busy() {
			d.lastUse = now
		}
		size, idle := d.size.Load(), now.Sub(d.lastUse)
		if idle >= min(idleBase+time.Duration(size)*idlePerByte, idleLongest) {
			h.drop(d)
			continue
		}
		if total += size; idle > time.Duration(size)*overBudgetPerByte {
			spare = append(spare, d)
		}
	}
	if len(spare) == 0 || total <= h.env.options.MemoryBudget {
		return
	}
	slices.SortFunc(spare, func(a, b *desk) int { return a.lastUse.Compare(b.lastUse) })
	for ; len(spare) > 0 && total > h.env.options.MemoryBudget; spare = spare[1:] {
		h.drop(spare[0])
		total -= spare[0].size.Load()
	}
}

func (h *history) cachedBytes() int64 { return h.inventories.size() + h.boards.size() }

// A Load is the work that an office has in hand.
type Load struct {
	Sales  int   // in memory with their orders
	Bytes  int64 // that count against the memory budget
	Queued int   // commands that await an answer, over all sales
}

// Load does no I/O.
func (o *Office) Load() (load Load) {
	h := o.history.Load()
	if h != nil {
		load.Bytes = h.cachedBytes()
	}
	for _, d := range h.allDesks() {
		load.Sales++
		load.Bytes += d.size.Load()
		load.Queued += len(d.queue.waiting()) + d.joints.queued()
	}
	return load
}
