// Package driver states what a backend must do for package lock.
//
// A backend keeps, per name, an ordered queue of claims and one small value.
// It stores them and reports changes; it never decides who holds a lock, never
// retries and never renews by itself. Package drivertest checks all of this.
//
// Names reach a backend already validated: at most [MaxName] bytes of UTF-8
// without control characters. They are compared byte for byte.
//
// Every method may be called from several goroutines, and returns soon after
// its context ends or its lease is closed. An error that wraps none of this
// package's errors means that the outcome is unknown and the call is worth
// making again.
package driver

import (
	"context"
	"errors"
	"time"
)

// Limits that package lock keeps to, so that a backend can size its storage.
const (
	MaxName   = 512     // bytes in a name
	MaxNote   = 2 << 10 // bytes in a claim's note
	MaxValue  = 4 << 10 // bytes in a value
	MaxGroup  = 256     // changes in one Commit
	MaxSerial = 1<<53 - 1
)

var (
	// ErrExpired means that the server no longer knows the lease.
	ErrExpired = errors.New("lease expired")
	// ErrGone means that the claim is not in its queue.
	ErrGone = errors.New("claim is gone")
	// ErrConflict means that a value is not at the expected version.
	ErrConflict = errors.New("value has changed")
	// ErrRefused means that the server answered no, changed nothing, and would
	// answer no again: wrong credentials, no permission, no memory, an unsafe setting.
	// A server that is only out of connections, or still starting, is not refusing:
	// that is an outage, and its error wraps none of these.
	ErrRefused = errors.New("backend refused")
)

// RecipeError means that another library uses a name with a recipe that does not
// see our claim, so that both could hold at once. It wraps [ErrRefused].
//
// A backend returns it from a Join or from Ahead, and passes it to [Owner.Revoked]
// if it finds such a recipe beside a claim later. The client then sends a Leave.
type RecipeError struct {
	// Theirs names the other recipe, such as "Curator's InterProcessReadWriteLock".
	Theirs string
	// Advice says what to use, such as "use RWMutex, or ticketlock run --write or --shared".
	Advice string
}

func (e *RecipeError) Error() string {
	return "the name is in use by " + e.Theirs + ", which would not wait for this recipe: " + e.Advice
}

func (e *RecipeError) Unwrap() error { return ErrRefused }

// Backend is a lock server, or a group of them.
type Backend interface {
	// Open starts a lease of about ttl. A backend may grant another length.
	Open(ctx context.Context, ttl time.Duration, owner Owner) (Lease, error)
	// Close frees what the backend itself opened, after its leases are closed.
	Close() error
}

// Owner takes early word of a loss. A backend that learns of one need not wait
// to be asked by Renew or Claims. It must not hold a mutex while it calls.
type Owner interface {
	// Expired reports that the lease has ended on the server.
	Expired()
	// Broken reports that someone has broken the claim with this id.
	Broken(id string)
	// Revoked reports that the claim with this id no longer keeps others out, and
	// why. Its holds end with that cause, and its waiters fail with it.
	Revoked(id string, cause error)
}

// Lease is one client's proof of life, and its way to the server. Claims die with it.
type Lease interface {
	Queues
	Values
	Inspector

	// TTL is the length that the server granted. The server keeps a new lease
	// for that long, counted from the call to Open.
	TTL() time.Duration
	// Renew extends the lease. It returns a moment on this process's monotonic
	// clock from which the server is certain to keep the lease for another TTL.
	// It never revives a lease that ran out, and never waits behind other calls.
	Renew(ctx context.Context) (since time.Time, err error)
	// Claims lists what the server has queued under this lease, including
	// claims whose Join was reported as failed but landed all the same. It may
	// also list one that did not land, until a Leave of it has succeeded.
	// The client calls it after every successful Renew.
	Claims(ctx context.Context) ([]Stake, error)
	// Close ends the lease, removes its claims and wakes those who wait on them.
	// Local resources are freed even if the server cannot be reached.
	Close(ctx context.Context) error
}

// Queues is the part of a [Lease] that locks stand on.
type Queues interface {
	// Commit applies changes in as few round trips as it can, and returns one
	// outcome for each. One change failing does not fail the others.
	// A change whose outcome is unknown is reported as failed, and not sent again.
	//
	// A lease has one Commit in flight at a time. Joins come last, at most one
	// for a name, and no claim appears twice. Changes to one name apply in order.
	Commit(ctx context.Context, changes []Change) []Outcome
	// Ahead lists, first to last, the live claims before this lease's claim id,
	// or fails with ErrGone. With an empty id it lists the whole queue, as of
	// no earlier than the call. With an id it need not ask the server, if a release
	// has shown that the claim is in its queue, is first, and has no pause to wait out.
	//
	// A claim may be left out only once its lease can never be renewed again.
	Ahead(ctx context.Context, name, id string) ([]Claim, error)
	// Await blocks until one of the claims has left, expired, changed shape or
	// ceased to be Unconfirmed, also if that happened before the call. Given no
	// claims, it blocks while the queue has no Candidate. It may return early, but
	// not as a habit.
	Await(ctx context.Context, name string, claims []Claim) error
}

// Values is the part of a [Lease] that events, latches and barriers stand on.
// Values outlive leases, and share nothing with the queue of the same name.
type Values interface {
	// Load reads a value as of no earlier than the call.
	Load(ctx context.Context, name string) (Value, error)
	// Swap stores data, or removes the value if data is empty, provided that the
	// value is still at the given version. Otherwise it fails with ErrConflict.
	Swap(ctx context.Context, name string, version int64, data []byte) error
	// AwaitValue blocks while the value is at the given version. It may return early.
	AwaitValue(ctx context.Context, name string, version int64) error
}

// Lister reads the queues. Every [Lease] is one. A [Backend] may be one too, and
// then serves read-only clients with no lease and no right to write.
type Lister interface {
	// Names lists, in any order, the names that start with prefix and have a live claim.
	Names(ctx context.Context, prefix string) ([]string, error)
	// Inspect describes a name's live claims, first to last, as of no earlier than the call.
	Inspect(ctx context.Context, name string) ([]Record, error)
}

// ValueLister finds and reads values. A [Lease] should be one, and so should a
// [Backend] that is a [Lister]. Without it, listings leave out events and the like.
type ValueLister interface {
	// ValueNames lists, in any order and perhaps with repeats, the names that start with prefix and have a value.
	ValueNames(ctx context.Context, prefix string) ([]string, error)
	// Load is [Values.Load].
	Load(ctx context.Context, name string) (Value, error)
}

// Inspector is the part of a [Lease] that serves operators.
type Inspector interface {
	Lister
	// Break marks the claim with this [Claim.Key], so that its owner's Claims
	// reports it as broken. A foreign claim, whose owner would never look, is
	// removed instead. A claim that has already gone is no error.
	Break(ctx context.Context, name, key string) error
	// Diagnose reports the server's settings that weaken the guarantees.
	Diagnose(ctx context.Context) ([]Finding, error)
}

// Value is a small record that changes by compare-and-set.
type Value struct {
	Data []byte
	// Version is 0 while the value does not exist, and differs after every write.
	Version int64
}

// Finding is a weakness in a server's set-up.
type Finding struct {
	Problem string
	Remedy  string
}
