package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ticketlock/ticketlock/lock"
)

// record is what a name keeps between uses, as ls and show print it.
type record struct {
	Recipe    string    `json:"recipe"`
	Set       *bool     `json:"set,omitempty"`
	Count     int64     `json:"count,omitempty"`
	Remaining *int64    `json:"remaining,omitempty"`
	Key       string    `json:"key,omitempty"`
	Started   time.Time `json:"started,omitzero"`
	Outcome   string    `json:"outcome,omitempty"`
}

// newRecord returns nil for a name that has none.
func newRecord(r lock.Record) *record {
	view := &record{Recipe: r.Recipe, Key: r.Key, Started: r.Started, Outcome: r.Outcome}
	switch r.Recipe {
	case "":
		return nil
	case "event":
		view.Set = &r.Set
	case "latch":
		view.Count, view.Remaining = r.Count, &r.Remaining
	}
	return view
}

func (r *record) state() string {
	switch {
	case r.Set != nil && *r.Set:
		return "set"
	case r.Set != nil:
		return "not set"
	case r.Remaining != nil:
		return fmt.Sprintf("%d of %d left", *r.Remaining, r.Count)
	case r.Key != "":
		return fmt.Sprintf("%s for %s, started %s", printable(r.Outcome), printable(r.Key), r.Started.Format(time.RFC3339))
	}
	return "stored"
}

func forgetCommand(b *backend) *cobra.Command {
	var key string
	cmd := &cobra.Command{
		Use:   "forget NAME [--key KEY]",
		Short: "Delete the record of a job, event, latch or barrier",
		Long: `Delete the record that a name keeps between uses, when nobody uses it any more.
With --key, only let a job under run --once or --once-per run again for that key.`,
		Example: `  ticketlock forget report --key 2027-01-15T08:00:00Z
  ticketlock forget db/migrated`,
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("key") && key == "" { // an unset shell variable must not delete every key
				return errors.New("--key must not be empty")
			}
			return oneName(cmd, args)
		},
		RunE: b.with(func(ctx context.Context, locks *lock.Client, args []string) error {
			if key == "" {
				return locks.DeleteRecord(ctx, args[0])
			}
			used, err := locks.Mutex(args[0]).Forget(ctx, key)
			if err == nil && !used {
				notef("%q has no run for the key %q, so nothing changed; show prints its latest key", args[0], key)
			}
			return err
		}),
	}
	cmd.Flags().StringVar(&key, "key", "", "forget only the run for this `KEY`, as show prints it")
	return cmd
}
