package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ticketlock/ticketlock/lock"
)

func doctorCommand(b *backend) *cobra.Command {
	var f format
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the backend, and the settings that weaken its guarantees",
		Long: `Connect to the backend, time one committed write, and report the lease that it
grants and every setting that weakens its guarantees, each with its remedy.

The exit status is 0 if the backend works, even with warnings, and 69 if it is
unreachable or unfit for locks.`,
		Example: `  ticketlock doctor --backend redis://127.0.0.1:6379
  ticketlock doctor --json | jq -e '.warnings == []'`,
		Args: cobra.NoArgs,
		RunE: b.with(func(ctx context.Context, locks *lock.Client, _ []string) error {
			d, err := locks.Diagnose(ctx)
			if err != nil {
				return err
			}
			return f.print(newCheckup(d))
		}),
	}
	f.addFlag(cmd)
	return cmd
}

type checkup struct {
	RoundTrip    float64   `json:"round_trip_seconds"`
	RequestedTTL float64   `json:"requested_ttl_seconds"`
	TTL          float64   `json:"ttl_seconds"`
	Margin       float64   `json:"margin_seconds"`
	Warnings     []warning `json:"warnings"`
}

type warning struct {
	Problem string `json:"problem"`
	Remedy  string `json:"remedy"`
}

func newCheckup(d lock.Diagnosis) checkup {
	c := checkup{d.RoundTrip.Seconds(), d.RequestedTTL.Seconds(), d.TTL.Seconds(), d.Margin.Seconds(), []warning{}}
	for _, f := range d.Findings {
		c.Warnings = append(c.Warnings, warning(f))
	}
	return c
}

func (c checkup) writeText(w io.Writer) {
	fmt.Fprintf(w, "backend\treachable\n")
	fmt.Fprintf(w, "round trip\t%.2fms\n", c.RoundTrip*1000)
	fmt.Fprintf(w, "lease\t%gs granted, %gs requested\n", c.TTL, c.RequestedTTL)
	fmt.Fprintf(w, "margin\t%.2fs for a holder to stop in\n", c.Margin)
	for _, warning := range c.Warnings {
		fmt.Fprintf(w, "\nwarning:\t%s\nremedy:\t%s\n", printable(warning.Problem), printable(warning.Remedy))
	}
	if len(c.Warnings) == 0 {
		fmt.Fprintln(w, "\nFound no setting that weakens the guarantees.")
	}
}
