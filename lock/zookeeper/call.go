package zookeeper

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/go-zookeeper/zk"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// pipelineDepth is how many single requests one call keeps in flight.
const pipelineDepth = 64

// call gives a context to requests, which have none. If ctx ends first they go
// on unheard, until they are answered or the lease is closed.
func call[T any](ctx context.Context, l *lease, requests func() (T, error)) (T, error) {
	var answer, none T
	done := make(chan error, 1)
	started := l.spawn(func() {
		var err error
		answer, err = requests()
		done <- err
	})
	if !started {
		return none, driver.ErrExpired
	}
	select {
	case err := <-done:
		return answer, l.translate(err)
	case <-ctx.Done():
		return none, l.session.explain(ctx.Err())
	}
}

func (l *lease) do(ctx context.Context, requests func() error) error {
	_, err := call(ctx, l, func() (struct{}, error) { return struct{}{}, requests() })
	return err
}

// translate marks the errors that package driver has a word for.
func (l *lease) translate(err error) error {
	switch {
	case err == nil:
		return nil
	case l.session.ctx.Err() != nil:
		return context.Cause(l.session.ctx)
	case errors.Is(err, zk.ErrSessionExpired):
		return driver.ErrExpired
	case is(err, zk.ErrNoAuth, zk.ErrAuthFailed, zk.ErrInvalidACL, zk.ErrNoChildrenForEphemerals, zk.ErrBadArguments, zk.ErrInvalidPath):
		return fmt.Errorf("%w: %w", driver.ErrRefused, err)
	}
	return err
}

func is(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// unless drops the errors that are as good as success.
func unless(err error, harmless ...error) error {
	if is(err, harmless...) {
		return nil
	}
	return err
}

// pipeline calls request for 0 to n-1, many at a time, and returns one of their failures.
func pipeline(n int, request func(i int) error) error {
	var next atomic.Int64
	var failure atomic.Pointer[error]
	work := func() {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			if err := request(i); err != nil {
				failure.Store(&err)
			}
		}
	}
	var helpers sync.WaitGroup
	for range min(n, pipelineDepth) - 1 {
		helpers.Go(work)
	}
	work()
	helpers.Wait()
	if err := failure.Load(); err != nil {
		return *err
	}
	return nil
}

// multi is the operations of one transaction, in the form that a zk.Conn takes.
type multi []any

// culprit returns the index of the operation that the server turned down, or -1 if it gave no verdict.
func culprit(results []zk.MultiResponse, err error) int {
	if is(err, zk.ErrSessionExpired, zk.ErrSessionMoved) {
		return -1
	}
	return slices.IndexFunc(results, func(r zk.MultiResponse) bool { return r.Error != nil })
}
