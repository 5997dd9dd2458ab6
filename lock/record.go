package lock

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// Record describes what a name keeps on the backend when no client is there.
type Record struct {
	// Recipe is "event", "latch", "barrier", "register", "once" or "election".
	// It is empty if the name has no record.
	Recipe string
	// Set is whether an event is set.
	Set bool
	// Count is what a latch started from, and Remaining what is left of it.
	Count, Remaining int64
	// Key, Started and Outcome describe the latest run under [Mutex.Once]. The outcome
	// is "succeeded", "failed", "ended" after [ErrNoOutcome], or "unfinished" while it
	// runs and after a crash.
	Key     string
	Started time.Time
	Outcome string
}

// Records lists, sorted, the names that start with prefix and have a [Record].
func (c *Client) Records(ctx context.Context, prefix string) ([]string, error) {
	names, err := c.list(ctx, prefix, func(ctx context.Context, remote driver.Lease) ([]string, error) {
		return valueNames(ctx, remote, prefix)
	})
	// A backend may keep values of its own, under names that no user can give.
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return CheckName(name) != nil }), err
}

func valueNames(ctx context.Context, remote driver.Lister, prefix string) ([]string, error) {
	if values, ok := remote.(driver.ValueLister); ok {
		return values.ValueNames(ctx, prefix)
	}
	return nil, nil
}

// Record reads a name's record.
func (c *Client) Record(ctx context.Context, name string) (Record, error) {
	s, err := value{client: c, name: name}.load(ctx)
	if err != nil && !errors.Is(err, errListOnly) { // which means that the backend lists no values
		return Record{}, failed("read", name, err)
	}
	r := Record{Recipe: s.Recipe, Key: string(s.Job.Key), Started: s.Job.Started, Outcome: s.Job.Outcome}
	switch s.Recipe {
	case "event":
		r.Set = isSet(s)
	case "latch":
		r.Count, r.Remaining = s.Size, s.Size-s.Count
	}
	return r, nil
}

// DeleteRecord removes the record, of any recipe, of a name that nobody uses any more.
func (c *Client) DeleteRecord(ctx context.Context, name string) error {
	return value{client: c, name: name}.remove(ctx)
}
