package main

import (
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/ticketlock/ticketlock/internal/lab/ladder"
)

func newLadder() *cobra.Command {
	var config ladder.Config
	var jsonPath, htmlPath, svgPath string
	cmd := &cobra.Command{
		Use:   "ladder [ROW...]",
		Short: "Send one crowd at ten designs, and count the tickets sold twice",
		Long: `Ladder has ab send a crowd of buyers at one naive handler under each of a series
of locks, from none to ours, and then at ticketd. It takes about two minutes.`,
		Example: `  ticketlab ladder
  ticketlab ladder 3 9 10 --json ladder.json`,
		RunE: func(cmd *cobra.Command, rows []string) (err error) {
			config.Rows, config.Progress = rows, cmd.ErrOrStderr()
			if config.Ticketlab, err = os.Executable(); err != nil {
				return err
			}
			if err := checkWritable(jsonPath, htmlPath, svgPath); err != nil {
				return err
			}
			report, err := ladder.Run(cmd.Context(), config)
			if len(report.Rows) == 0 {
				return err
			}
			return errors.Join(err, report.WriteTable(cmd.OutOrStdout()),
				save(config.Progress, jsonPath, report.WriteJSON),
				save(config.Progress, htmlPath, report.WriteHTML),
				save(config.Progress, svgPath, report.WriteSVG))
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&config.Stock, "stock", 5000, "tickets on sale; twice as many are asked for")
	flags.IntVar(&config.Buyers, "buyers", 1000, "requests in flight at once")
	flags.DurationVar(&config.Limit, "limit", 8*time.Second, "the time that each row has, in whole seconds")
	flags.StringVar(&htmlPath, "html", "ladder.html", "write the report with charts to `FILE`; \"\" for none")
	flags.StringVar(&jsonPath, "json", "", "write the figures to `FILE`")
	flags.StringVar(&svgPath, "svg", "", "write the main chart to `FILE`")
	return cmd
}
