package sql

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/ticketlock/ticketlock/lock/driver"
)

func (l *lease) Load(ctx context.Context, name string) (value driver.Value, err error) {
	err = l.read(ctx, func(ctx context.Context, s *session) error {
		value, err = s.load(ctx, name)
		return err
	})
	return value, err
}

func (s *session) load(ctx context.Context, name string) (driver.Value, error) {
	found, err := collect(ctx, s, "SELECT version, data FROM ticketlock_values WHERE name = "+s.name(name),
		func(v *driver.Value) []any { return []any{&v.Version, &v.Data} })
	if len(found) == 0 {
		return driver.Value{}, err
	}
	return found[0], err
}

func (l *lease) Swap(ctx context.Context, name string, version int64, data []byte) error {
	swapped, err := l.swap(ctx, name, version, data)
	if err == nil && !swapped {
		return driver.ErrConflict
	}
	l.watches.valueChanged(stripeOf(name))
	return err
}

func (l *lease) swap(ctx context.Context, name string, version int64, data []byte) (swapped bool, err error) {
	if len(name) > driver.MaxName || len(data) > driver.MaxValue {
		return false, refused("the value or its name is too long")
	}
	if version == 0 && len(data) == 0 {
		value, err := l.Load(ctx, name)
		return value.Version == 0, err
	}
	err = l.call(ctx, func(ctx context.Context, s *session) error {
		swapped, err = s.swap(ctx, name, version, data)
		return err
	})
	return swapped, err
}

// swap draws versions at random, so that none returns after a value was removed.
func (s *session) swap(ctx context.Context, name string, version int64, data []byte) (bool, error) {
	var notify string
	if s.notifyFormat != "" {
		notify = fmt.Sprintf(s.notifyFormat, stripeOf(name))
	}
	next := 1 + rand.Int64N(math.MaxInt64)
	switch {
	case version == 0:
		return s.write(ctx, notify+s.insertNew, "ticketlock_values (name, version, data)", fmt.Sprintf("%s, %d, %s", s.name(name), next, s.bytes(data)))
	case len(data) == 0:
		return s.write(ctx, "%sDELETE FROM ticketlock_values WHERE name = %s AND version = %d", notify, s.name(name), version)
	}
	return s.write(ctx, "%sUPDATE ticketlock_values SET version = %d, data = %s WHERE name = %s AND version = %d",
		notify, next, s.bytes(data), s.name(name), version)
}

// versions leaves out the values that do not exist, whose version is 0.
func (s *session) versions(ctx context.Context, names []string) (map[string]int64, error) {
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
