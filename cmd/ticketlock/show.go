package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/ticketlock/ticketlock/internal/sleep"
	"github.com/ticketlock/ticketlock/lock"
)

const followEvery = 200 * time.Millisecond

func showCommand(b *backend) *cobra.Command {
	var (
		f    format
		live bool
	)
	cmd := &cobra.Command{
		Use:   "show NAME",
		Short: "Show a lock's holders and waiters, in order",
		Long: `Show the holders of a lock and then its waiters, in the order of service. On
ZooKeeper that includes the clients of Curator, Kazoo and go-zookeeper.`,
		Example: `  ticketlock show deploy
  ticketlock show deploy --json | jq -r '.holders[0].token'`,
		Args: oneName,
		RunE: b.with(func(ctx context.Context, locks *lock.Client, args []string) error {
			if live {
				return follow(ctx, locks, args[0], f)
			}
			q, err := look(ctx, locks, args[0])
			if err != nil {
				return err
			}
			return f.print(q)
		}, lock.WithListOnly()),
	}
	f.addFlag(cmd)
	cmd.Flags().BoolVarP(&live, "follow", "f", false, "print it again whenever it has changed, until interrupted")
	return cmd
}

func look(ctx context.Context, locks *lock.Client, name string) (queue, error) {
	q, err := inspect(ctx, locks, name)
	if err == nil {
		err = q.addRecord(ctx, locks)
	}
	return q, err
}

// follow polls, since a backend wakes nobody when a waiter joins a queue. It sits out any outage.
func follow(ctx context.Context, locks *lock.Client, name string, f format) error {
	for last, first := (queue{}), true; first || sleep.For(ctx, followEvery); first = false {
		q, err := look(ctx, locks, name)
		switch {
		case errors.Is(err, lock.ErrUnavailable) && ctx.Err() == nil:
			notef("%s", explain(err))
		case err != nil:
			return err
		case !reflect.DeepEqual(q.ageless(), last):
			last = q.ageless()
			if err := f.printNews(q); err != nil {
				return err
			}
		}
	}
	return context.Cause(ctx)
}

// ageless returns a copy without the ages, which differ at every look.
func (q queue) ageless() queue {
	q.Holders, q.Waiters = slices.Clone(q.Holders), slices.Clone(q.Waiters)
	for _, claims := range [][]claim{q.Holders, q.Waiters} {
		for i := range claims {
			claims[i].AgeSeconds = 0
		}
	}
	return q
}

func (q queue) writeText(w io.Writer) {
	if q.Record != nil {
		fmt.Fprintf(w, "%s  %s\n", printable(q.Record.Recipe), q.Record.state())
	}
	if len(q.Holders)+len(q.Waiters) == 0 {
		if q.Record == nil {
			fmt.Fprintf(w, "%q is free\n", q.Name)
		}
		return
	}
	fmt.Fprintln(w, "STATE\tKIND\tTOKEN\tAGE\tOWNER")
	for _, c := range q.Holders {
		c.writeRow(w, "holding")
	}
	for _, c := range q.Waiters {
		c.writeRow(w, "waiting")
	}
}

func (c claim) writeRow(w io.Writer, state string) {
	switch {
	case c.Kind == pauseKind:
		state = "paused"
	case c.Broken:
		state = "broken"
	case c.Unconfirmed:
		state = "expiring"
	case c.Size > 0: // members of a barrier exclude nobody
		state = "waiting"
	}
	fmt.Fprintf(w, "%s\t%s\t%d\t%v\t%s\n", state, c.kind(), c.Token, c.age(), c.owner())
}
