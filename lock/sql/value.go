package sql

import (
	"context"
	"fmt"

	"github.com/ticketlock/ticketlock/lock/driver"
)

func (l *lease) Load(ctx context.Context, name string) (driver.Value, error) {
	return ask(ctx, l, func(ctx context.Context, s session) (driver.Value, error) {
		found, err := collect(ctx, s, "SELECT version, data FROM ticketlock_values WHERE name = "+s.name(name),
			func(v *driver.Value) []any { return []any{&v.Version, &v.Data} })
		if len(found) == 0 {
			return driver.Value{}, err
		}
		return found[0], err
	})
}

func (l *lease) Swap(ctx context.Context, name string, version int64, data []byte) error {
	swapped, err := l.swap(ctx, name, version, data)
	if err == nil && !swapped {
		return driver.ErrConflict
	}
	l.watches.valueChanged(stripeOf(name))
	return err
}

func (l *lease) swap(ctx context.Context, name string, version int64, data []byte) (bool, error) {
	if len(name) > driver.MaxName || len(data) > driver.MaxValue {
		return false, refused("the value or its name is too long")
	}
	if version == 0 && len(data) == 0 {
		value, err := l.Load(ctx, name)
		return value.Version == 0, err
	}
	return ask(ctx, l, func(ctx context.Context, s session) (bool, error) {
		return s.write(ctx, s.announceValue(name)+s.swapStatement(name, version, data))
	})
}

// swapStatement draws versions at random, so that none returns after a value was removed.
func (d *dialect) swapStatement(name string, version int64, data []byte) string {
	if version == 0 {
		return fmt.Sprintf(d.insertNew, "ticketlock_values (name, version, data)", fmt.Sprintf("%s, %d, %s", d.name(name), randomID(), d.bytes(data)))
	}
	unchanged := fmt.Sprintf("name = %s AND version = %d", d.name(name), version)
	if len(data) == 0 {
		return "DELETE FROM ticketlock_values WHERE " + unchanged
	}
	return fmt.Sprintf("UPDATE ticketlock_values SET version = %d, data = %s WHERE %s", randomID(), d.bytes(data), unchanged)
}

func (d *dialect) announceValue(name string) string {
	if d.announceFormat == "" {
		return ""
	}
	return fmt.Sprintf(d.announceFormat, stripeOf(name))
}

// versions leaves out the values that do not exist, whose version is 0.
func (s session) versions(ctx context.Context, names []string) (map[string]int64, error) {
	type row struct {
		name    string
		version int64
	}
	rows, err := collect(ctx, s, "SELECT name, version FROM ticketlock_values WHERE name IN ("+list(names, s.name)+")",
		func(r *row) []any { return []any{&r.name, &r.version} })
	versions := make(map[string]int64, len(rows))
	for _, r := range rows {
		versions[r.name] = r.version
	}
	return versions, err
}
