package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/lock"
)

// inspectAtOnce is how many queues ls reads at a time.
const inspectAtOnce = 32

func lsCommand(b *backend) *cobra.Command {
	var f format
	cmd := &cobra.Command{
		Use:   "ls [PREFIX]",
		Short: "List the locks that are held, and the events, latches, barriers and jobs",
		Example: `  ticketlock ls
  ticketlock ls orders/ --json`,
		Args: cobra.MaximumNArgs(1),
		RunE: b.with(func(ctx context.Context, locks *lock.Client, args []string) error {
			queues, err := list(ctx, locks, strings.Join(args, ""))
			if err != nil {
				return err
			}
			return f.print(queues)
		}, lock.WithListOnly()),
	}
	f.addFlag(cmd)
	return cmd
}

type listing []queue

func list(ctx context.Context, locks *lock.Client, prefix string) (listing, error) {
	names, err := locks.Names(ctx, prefix)
	if err != nil {
		return nil, err
	}
	recorded, err := locks.Records(ctx, prefix)
	if err != nil {
		return nil, err
	}
	names = slices.Compact(slices.Sorted(slices.Values(slices.Concat(names, recorded))))
	queues := make(listing, len(names))
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(inspectAtOnce)
	for i, name := range names {
		readers.Go(func() (err error) {
			queues[i], err = inspect(ctx, locks, name)
			if _, found := slices.BinarySearch(recorded, name); found && err == nil {
				err = queues[i].addRecord(ctx, locks)
			}
			return err
		})
	}
	err = readers.Wait()
	return slices.DeleteFunc(queues, func(q queue) bool { return len(q.Holders) == 0 && q.Record == nil }), err // freed meanwhile
}

func (l listing) writeText(w io.Writer) {
	fmt.Fprintln(w, "NAME\tKIND\tHOLDERS\tWAITERS\tTOKEN\tAGE\tHELD BY")
	for _, q := range l {
		if len(q.Holders) == 0 {
			continue
		}
		first := q.Holders[0]
		fmt.Fprintf(w, "%s\t%s\t%d\t%d\t%d\t%v\t%s\n",
			printable(q.Name), first.kind(), len(q.Holders), len(q.Waiters), first.Token, first.age(), q.heldBy())
	}
	heading := "\nNAME\tRECORD\tSTATE\n"
	for _, q := range l {
		if q.Record != nil {
			fmt.Fprintf(w, "%s%s\t%s\t%s\n", heading, printable(q.Name), printable(q.Record.Recipe), q.Record.state())
			heading = ""
		}
	}
}
