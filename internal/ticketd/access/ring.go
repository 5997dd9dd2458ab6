package access

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"
)

const pollInterval = time.Second

// A Ring holds keys that can be replaced while they are in use.
type Ring struct{ keys atomic.Pointer[Keys] }

// NewRing returns a ring that holds keys.
func NewRing(keys Keys) *Ring {
	r := new(Ring)
	r.Replace(keys)
	return r
}

// Keys returns the present keys, which the caller must not modify.
func (r *Ring) Keys() Keys { return *r.keys.Load() }

// Replace puts keys in the place of the present ones.
func (r *Ring) Replace(keys Keys) { r.keys.Store(&keys) }

// Role returns what a key may do now.
func (r *Ring) Role(key string) Role { return r.Keys().Role(key) }

// Follow keeps the ring equal to the key files in dir, until ctx ends. A lone
// replica cannot restart without downtime, so this is how its keys rotate.
func (r *Ring) Follow(ctx context.Context, dir string, log *slog.Logger) {
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-poll.C:
		}
		keys, err := collect(func(role Role) ([]string, error) { return role.current(dir) })
		switch {
		case err != nil && !failing:
			log.Error("the key files are unusable, so the keys stay as they were", "error", err)
		case err == nil && !keys.equal(r.Keys()):
			r.Replace(keys)
			log.Info("keys replaced", "admin_keys", len(keys.Admin), "shop_keys", len(keys.Shop), "read_keys", len(keys.Read))
		}
		failing = err != nil
	}
}
