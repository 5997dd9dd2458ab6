package ledger

import (
	"context"
	"math"
	"time"
)

// An Append is a Write whose ledger is named apart.
type Append = Write

// Superseded has the calls that Commit and Deadlines replace.
type Superseded interface {
	Append(ctx context.Context, name string, a Append) error
	Remove(ctx context.Context, name string, head Mark) error
	Due(ctx context.Context, until time.Time) ([]Deadline, error)
}

// Supersede makes those calls on s.
func Supersede(s Store) Superseded { return superseded{s} }

type superseded struct{ store Store }

func (s superseded) Append(ctx context.Context, name string, a Append) error {
	a.Ledger = name
	_, err := s.store.Commit(ctx, a)
	return err
}

func (s superseded) Remove(ctx context.Context, name string, head Mark) error {
	_, err := s.store.Commit(ctx, Write{Ledger: name, After: head, Remove: true})
	return err
}

func (s superseded) Due(ctx context.Context, until time.Time) ([]Deadline, error) {
	return s.store.Deadlines(ctx, until, math.MaxInt32)
}
