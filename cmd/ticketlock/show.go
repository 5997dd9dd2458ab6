package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ticketlock/ticketlock/lock"
)

func showCommand(b *backend) *cobra.Command {
	var f format
	cmd := &cobra.Command{
		Use:   "show NAME",
		Short: "Show a lock's holders and waiters, in order",
		Long: `Show the holders of a lock and then its waiters, in the order of service. On
ZooKeeper that includes the clients of Curator, Kazoo and go-zookeeper.`,
		Example: `  ticketlock show deploy
  ticketlock show deploy --json | jq -r '.holders[0].token'`,
		Args: oneName,
		RunE: b.with(func(ctx context.Context, locks *lock.Client, args []string) error {
			q, err := inspect(ctx, locks, args[0])
			if err != nil {
				return err
			}
			return f.print(q)
		}, lock.WithListOnly()),
	}
	f.addFlag(cmd)
	return cmd
}

func (q queue) writeText(w io.Writer) {
	if len(q.Holders)+len(q.Waiters) == 0 {
		fmt.Fprintf(w, "%q is free\n", q.Name)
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
	}
	fmt.Fprintf(w, "%s\t%s\t%d\t%v\t%s\n", state, c.kind(), c.Token, c.age(), c.owner())
}
