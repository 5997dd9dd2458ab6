package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/ticketlock/ticketlock/internal/lab/bench"
)

func newBench() *cobra.Command {
	var config bench.Config
	var jsonPath, svgPath string
	var saved []string
	var list bool
	cmd := &cobra.Command{
		Use:   "bench [WORKLOAD...]",
		Short: "Measure ticketlock beside its peers",
		Long: `Bench runs ours and the peers on the same servers, in rounds that take turns, and
checks the work of every round. A workload is chosen by its name, by the part
before the slash, or by a shell pattern. Leave the machine otherwise idle.`,
		Example: `  ticketlab bench --list
  ticketlab bench sell/nginx --rounds 5
  ticketlab bench '*/direct' --json bench.json
  ticketlab bench --from bench.json --svg bench.svg`,
		RunE: func(cmd *cobra.Command, patterns []string) error {
			workloads, err := bench.Select(bench.Workloads(), patterns)
			if err != nil {
				return err
			}
			if list {
				return listWorkloads(cmd.OutOrStdout(), workloads)
			}
			config.Progress = cmd.ErrOrStderr()
			if config.Ticketlab, err = os.Executable(); err != nil {
				return err
			}
			if err := checkWritable(jsonPath, svgPath); err != nil {
				return err
			}
			var report bench.Report
			if len(saved) > 0 {
				report, err = bench.Load(saved, workloads)
			} else {
				report, err = bench.Run(cmd.Context(), workloads, config)
			}
			if len(report.Workloads) == 0 {
				return err
			}
			return errors.Join(err, report.WriteTable(cmd.OutOrStdout()),
				save(config.Progress, jsonPath, report.WriteJSON), save(config.Progress, svgPath, report.WriteSVG))
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&config.Rounds, "rounds", 3, "rounds for each contender")
	flags.DurationVar(&config.Duration, "duration", 4*time.Second, "the length of a round, in whole seconds")
	flags.StringVar(&config.GTFS, "gtfs", "", "search the trains of this GTFS `feed`, a zip or a folder (default: a generated one)")
	flags.StringVar(&jsonPath, "json", "", "write every round's figures to `FILE`")
	flags.StringVar(&svgPath, "svg", "", "write a chart of ours beside the best peer to `FILE`")
	flags.StringArrayVar(&saved, "from", nil, "run nothing, and report the figures that --json saved in `FILE`; may be repeated")
	flags.BoolVar(&list, "list", false, "list the workloads and run none")
	return cmd
}

func listWorkloads(w io.Writer, workloads []bench.Workload) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, workload := range workloads {
		fmt.Fprintf(table, "%s\t%s\n", workload.Name, workload.About)
	}
	return table.Flush()
}
