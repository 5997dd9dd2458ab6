package sale

const pileChunk = 4096

// A pile is a list that grows in chunks. A slice of millions of items would
// stall the sale, and double its memory, each time that it was copied to grow.
type pile[T any] struct {
	chunks [][]T
	len    int
}

func (p *pile[T]) at(i uint32) *T { return &p.chunks[i/pileChunk][i%pileChunk] }

func (p *pile[T]) push(item T) {
	last := p.len / pileChunk
	if last == len(p.chunks) {
		// The first chunk grows by append, so that a small sale stays small.
		p.chunks = append(p.chunks, make([]T, 0, min(p.len, pileChunk)))
	}
	p.chunks[last] = append(p.chunks[last][:p.len%pileChunk], item)
	p.len++
}

func (p *pile[T]) pop() { p.len-- }
