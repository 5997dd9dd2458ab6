package office

import "context"

// SalesAhead lists by name the sales that a wrong clock has left in the future.
// Unlike Trouble, it also finds those that are not in memory.
func (o *Office) SalesAhead(ctx context.Context) (names []string, err error) {
	h, err := o.indexedHistory(ctx)
	if err != nil {
		return nil, err
	}
	latest := o.env.options.Now().Add(2 * o.env.options.MaxSkew).UnixMilli()
	for _, listing := range h.catalogue.InStore() {
		if state := h.index.State(listing); state.Stamp > latest && !state.Unreadable && listing.Refusal() == nil {
			names = append(names, listing.Name)
		}
	}
	return names, nil
}
