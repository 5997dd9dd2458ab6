package lock

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// MaxRegister is the most bytes that a [Register] holds.
const MaxRegister = 3000

// Register is a few bytes that any client can read and replace. It outlives the
// client that set it, and stays on the backend until Delete.
type Register struct{ value value }

// Register returns the register of this name, which starts out empty.
func (c *Client) Register(name string) *Register { return &Register{value{c, name, "register"}} }

// Get returns what the register holds now, or nil if it is empty.
func (r *Register) Get(ctx context.Context) ([]byte, error) {
	s, err := r.value.load(ctx)
	return s.Data, failed("read", r.value.name, err)
}

// Set replaces what the register holds; of several writers, the last one wins.
// After ErrUnavailable or the end of ctx, it may or may not have done so.
func (r *Register) Set(ctx context.Context, data []byte) error {
	if len(data) > MaxRegister {
		return failed("set", r.value.name, fmt.Errorf("%w data: it has %d bytes, and the limit is %d", ErrInvalid, len(data), MaxRegister))
	}
	for {
		if err := r.swap(ctx, data); !errors.Is(err, driver.ErrConflict) {
			return failed("set", r.value.name, err)
		}
	}
}

// swap keeps no ids of recent writes, as a latch must: writing twice does no harm.
func (r *Register) swap(ctx context.Context, data []byte) error {
	s, err := r.value.load(ctx)
	if err != nil {
		return err
	}
	s.Data = data
	encoded, err := json.Marshal(s)
	if err != nil {
		return fmt.Errorf("encode the state: %w", err)
	}
	return r.value.client.retry(ctx, func(ctx context.Context, remote driver.Lease) error {
		return remote.Swap(ctx, r.value.name, s.version, encoded)
	})
}

// Delete removes a register that nobody uses any more. It then reads as empty.
func (r *Register) Delete(ctx context.Context) error { return r.value.remove(ctx) }
