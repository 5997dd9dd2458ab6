package lock

import (
	"context"
	"math"
)

// Latch opens, for good, once it has been counted down a given number of times.
// It stays on the backend until Delete.
type Latch struct {
	value value
	count int64
}

// Latch returns the latch of this name. Once it has been counted down, a client
// that gives another count gets [ErrCapacity].
func (c *Client) Latch(name string, count int64) *Latch {
	return &Latch{value{c, name, "latch"}, count}
}

func (l *Latch) remaining(s state) (int64, error) {
	if err := checkRange("count", l.count, math.MaxInt64); err != nil {
		return 0, err
	}
	if s.version != 0 && s.Size != l.count {
		return 0, disagreement(l.count, s.Size)
	}
	return l.count - s.Count, nil
}

// CountDown lowers the count by one, unless it is zero. A lost reply never makes
// it count twice, but after [ErrUnavailable] or the end of ctx it may have counted.
func (l *Latch) CountDown(ctx context.Context) error {
	return failed("count down", l.value.name, l.value.update(ctx, func(s *state) (bool, error) {
		if left, err := l.remaining(*s); left == 0 {
			return false, err
		}
		s.Size = l.count
		s.Count++
		return true, nil
	}))
}

// Remaining returns how many more calls of CountDown open the latch.
func (l *Latch) Remaining(ctx context.Context) (left int64, err error) {
	s, err := l.value.load(ctx)
	if err == nil {
		left, err = l.remaining(s)
	}
	return left, failed("read", l.value.name, err)
}

// Wait blocks until the count is zero or ctx ends. It waits out any outage.
func (l *Latch) Wait(ctx context.Context) error {
	return failed("wait for", l.value.name, l.value.until(ctx, func(s state) (bool, error) {
		left, err := l.remaining(s)
		return left == 0, err
	}))
}

// Delete removes a latch that nobody uses any more. It then starts from its full count.
func (l *Latch) Delete(ctx context.Context) error { return l.value.remove(ctx) }
