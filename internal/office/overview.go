package office

import (
	"context"

	"github.com/ticketlock/ticketlock/internal/sale"
)

// View calls look on a sale's committed state, so that several things can be
// read of one moment. Batches wait for look, which must neither change the sale
// nor keep it.
func (o *Office) View(ctx context.Context, name string, look func(*sale.Sale)) error {
	_, err := view(ctx, o, name, func(s *sale.Sale) (struct{}, error) {
		look(s)
		return struct{}{}, nil
	})
	return err
}
