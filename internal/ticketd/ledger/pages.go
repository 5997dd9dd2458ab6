package ledger

import (
	"context"
	"iter"
)

// pageBytes keeps a long read from holding up a store's other callers.
const pageBytes = 1 << 20

// Pages reads a ledger from after up to the head that its first read saw, or
// a little further, so it ends even while writers keep appending. It yields at
// least one page or an error, and stops after an error.
func Pages(ctx context.Context, s Store, name string, after Mark) iter.Seq2[Page, error] {
	return func(yield func(Page, error) bool) {
		page, err := s.Read(ctx, name, after, pageBytes)
		end := page.Head
		for yield(page, err) && err == nil && page.Last().Position < end {
			page, err = s.Read(ctx, name, page.Last(), pageBytes)
		}
	}
}
