package sale

import "container/heap"

// A queue yields ids by ascending rank, and can drop any of them in O(log n).
type queue struct {
	items []ranked
	slots *slots
}

type ranked struct {
	rank int64
	id   uint32
}

// slots records where each id is in its queue. Queues that never hold the same
// id may share one.
type slots []uint32

// change adds an id at a rank (sign +1), or removes it (-1).
func (q *queue) change(id uint32, rank int64, sign int) {
	if sign < 0 {
		heap.Remove(q, int((*q.slots)[id]))
		return
	}
	if missing := int(id) + 1 - len(*q.slots); missing > 0 {
		*q.slots = append(*q.slots, make([]uint32, missing)...)
	}
	(*q.slots)[id] = uint32(len(q.items))
	q.items = append(q.items, ranked{rank, id})
	heap.Fix(q, len(q.items)-1)
}

// first must not be called on an empty queue.
func (q *queue) first() ranked { return q.items[0] }

// firstRank is never for an empty queue.
func (q *queue) firstRank() int64 {
	if len(q.items) == 0 {
		return never
	}
	return q.items[0].rank
}

func (q *queue) Len() int { return len(q.items) }

func (q *queue) Less(i, j int) bool {
	a, b := q.items[i], q.items[j]
	return a.rank < b.rank || a.rank == b.rank && a.id < b.id
}

func (q *queue) Swap(i, j int) {
	q.items[i], q.items[j] = q.items[j], q.items[i]
	(*q.slots)[q.items[i].id], (*q.slots)[q.items[j].id] = uint32(i), uint32(j)
}

// Push and Pop pass no item, since boxing one would allocate.
func (q *queue) Push(any) { panic("sale: use queue.change") }

func (q *queue) Pop() any {
	q.items = q.items[:len(q.items)-1]
	return nil
}
