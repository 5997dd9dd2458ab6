package lock

import (
	"context"
	"errors"
	"fmt"

	"github.com/ticketlock/ticketlock/lock/driver"
)

var (
	// ErrBusy means that a lock could not be had without waiting for its holder.
	ErrBusy = errors.New("lock is busy")
	// ErrLost means that a hold ended before its Unlock.
	ErrLost = errors.New("lock was lost")
	// ErrAlreadyHeld means that the context carries a hold that the request would wait for forever.
	ErrAlreadyHeld = errors.New("lock is already held under this context")
	// ErrUpgrade means that a write lock was requested under a read lock of the same name.
	ErrUpgrade = errors.New("a read lock cannot be upgraded: unlock it first")
	// ErrCapacity means that clients disagree on the size of a latch or barrier.
	ErrCapacity = errors.New("clients disagree on the capacity")
	// ErrInvalid means that a name, option or argument makes no sense.
	ErrInvalid = errors.New("invalid")
	// ErrUnavailable means that the backend did not answer in time, or is sitting out a pause.
	ErrUnavailable = errors.New("backend is unavailable")
	// ErrRefused means that the backend answered no, and that trying again will not help.
	ErrRefused = driver.ErrRefused
	// ErrClosed means that the client has been closed.
	ErrClosed = errors.New("client is closed")
)

// RecipeError means that another library uses the name with a recipe that would
// hold beside ours, and says which recipe to use. It wraps [ErrRefused]. If it
// ends a hold, the cause wraps [ErrLost] too.
type RecipeError = driver.RecipeError

// Why a lease or a barrier's member was lost.
var (
	errNotRenewed = fmt.Errorf("%w: its lease was not renewed in time", ErrLost)
	errExpired    = fmt.Errorf("%w: the server ended its lease", ErrLost)
	errClosed     = fmt.Errorf("%w: %w", ErrLost, ErrClosed)
	errInDoubt    = fmt.Errorf("%w: the backend failed while it was joining", ErrLost)
)

// Why a claim was revoked.
var (
	errBroken  = errors.New("it was broken")
	errRemoved = errors.New("its claim was removed from the server")
)

var errPaused = fmt.Errorf("%w: it grants nothing until a lease that may still be in use has run out", ErrUnavailable)

// failed names the operation and the name in an error, if there is one.
func failed(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %q: %w", op, clip(name), err)
}

// ended explains a context's end by its error and, if that says more, its cause.
func ended(ctx context.Context) error {
	err, cause := ctx.Err(), context.Cause(ctx)
	if errors.Is(cause, err) {
		return cause
	}
	return fmt.Errorf("%w: %w", err, cause)
}

// unavailable blames the backend, quoting its last failure if there was one.
// The failure is not wrapped: a timeout of ours must not pass for the caller's.
func unavailable(failure error) error {
	if failure == nil {
		return ErrUnavailable
	}
	return fmt.Errorf("%w: %s", ErrUnavailable, failure.Error())
}
