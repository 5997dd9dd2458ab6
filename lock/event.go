package lock

import "context"

// Event is a flag that any client can set, reset and wait for. It outlives the
// client that set it, and stays on the backend until Delete.
type Event struct{ value value }

// Event returns the event of this name, which starts out not set.
func (c *Client) Event(name string) *Event { return &Event{value{c, name, "event"}} }

// An event counts its flips, so that a waiter sees one that was set only for a moment.
func isSet(s state) bool { return s.Count%2 == 1 }

// Set releases all who wait, now or until Reset.
func (e *Event) Set(ctx context.Context) error { return e.flip(ctx, "set", true) }

// Reset makes later calls of Wait block again.
func (e *Event) Reset(ctx context.Context) error { return e.flip(ctx, "reset", false) }

func (e *Event) flip(ctx context.Context, op string, set bool) error {
	return failed(op, e.value.name, e.value.update(ctx, func(s *state) (bool, error) {
		if isSet(*s) == set {
			return false, nil
		}
		s.Count++
		return true, nil
	}))
}

// IsSet reports whether the event is set now.
func (e *Event) IsSet(ctx context.Context) (bool, error) {
	s, err := e.value.load(ctx)
	return err == nil && isSet(s), failed("read", e.value.name, err)
}

// Wait blocks until the event is or has been set, or ctx ends. It waits out any outage.
func (e *Event) Wait(ctx context.Context) error {
	seen := int64(-1)
	return failed("wait for", e.value.name, e.value.until(ctx, func(s state) (bool, error) {
		flipped := seen >= 0 && s.Count > seen
		seen = s.Count
		return flipped || isSet(s), nil
	}))
}

// Delete removes an event that nobody uses any more. It then reads as not set.
func (e *Event) Delete(ctx context.Context) error { return e.value.remove(ctx) }
