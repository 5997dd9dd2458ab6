package zookeeper

import (
	"context"
	"strings"

	"github.com/ticketlock/ticketlock/internal/zkwire"
)

// ValueNames implements [driver.ValueLister]. All values are children of one node.
func (l *lease) ValueNames(ctx context.Context, prefix string) (names []string, err error) {
	r := l.fresh(ctx, zkwire.Children(above(l.valuePath(""))))
	for _, child := range r.Names {
		if name := unescape(child); strings.HasPrefix(name, prefix) {
			names = append(names, name)
		}
	}
	return names, translate(unless(r.Err, zkwire.ErrNoNode))
}
