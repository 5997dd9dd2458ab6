package sql

import (
	"context"
	"fmt"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// ValueNames implements [driver.ValueLister]. It needs only the right to select.
func (b *Backend) ValueNames(ctx context.Context, prefix string) ([]string, error) {
	return valueNames(ctx, b.readWithoutLease, prefix)
}

func (l *lease) ValueNames(ctx context.Context, prefix string) ([]string, error) {
	return valueNames(ctx, l.read, prefix)
}

func valueNames(ctx context.Context, read func(context.Context, operation) error, prefix string) (names []string, err error) {
	err = read(ctx, func(ctx context.Context, s *session) error {
		names, err = column[string](ctx, s,
			fmt.Sprintf("SELECT name FROM ticketlock_values WHERE SUBSTRING(name FROM 1 FOR %d) = %s", len(prefix), s.name(prefix)))
		return err
	})
	return names, err
}

// Load implements [driver.ValueLister]. It needs only the right to select.
func (b *Backend) Load(ctx context.Context, name string) (value driver.Value, err error) {
	err = b.readWithoutLease(ctx, func(ctx context.Context, s *session) error {
		value, err = s.load(ctx, name)
		return err
	})
	return value, err
}
