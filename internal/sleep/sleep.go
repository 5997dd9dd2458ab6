// Package sleep pauses for no longer than a context lasts.
package sleep

import (
	"context"
	"time"
)

// For blocks for d, and reports false if ctx has ended by then.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
