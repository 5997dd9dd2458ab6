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

func (q *queue) add(id uint32, rank int64) {
	if missing := int(id) + 1 - len(*q.slots); missing > 0 {
		*q.slots = append(*q.slots, make([]uint32, missing)...)
	}
	(*q.slots)[id] = uint32(len(q.items))
	q.items = append(q.items, ranked{rank, id})
	heap.Fix(q, len(q.items)-1)
}

func (q *queue) remove(id uint32) { heap.Remove(q, int((*q.slots)[id])) }

// first must not be called on an empty queue.
func (q *queue) first() ranked { return q.items[0] }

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
func (q *queue) Push(any) { panic("sale: use queue.add") }

func (q *queue) Pop() any {
	q.items = q.items[:len(q.items)-1]
	return nil
}
