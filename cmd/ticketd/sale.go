package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/ticketlock/ticketlock/internal/ticketd/apiclient"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
	"github.com/ticketlock/ticketlock/internal/ticketd/salefile"
)

func saleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sale",
		Short: "Create, change and inspect sales",
		Args:  cobra.NoArgs, // so that a mistyped subcommand fails
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(applyCommand(), listCommand(), showCommand(), archiveCommand())
	return cmd
}

func applyCommand() *cobra.Command {
	var (
		server remote
		name   string
		check  bool
	)
	cmd := &cobra.Command{
		Use:     "apply FILE",
		Short:   "Create a sale from a YAML or JSON file, or change it to match",
		Example: "  ticketd sale apply examples/g1304.yaml --name g1304-2027-02-05",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := readSaleFile(args[0])
			if err != nil {
				return err
			}
			file.Name = cmp.Or(name, file.Name, strings.TrimSuffix(filepath.Base(args[0]), filepath.Ext(args[0])))
			if err := office.CheckSaleName(file.Name); err != nil {
				return fmt.Errorf("%.140q: %w; --name gives another", file.Name, err)
			}
			if check {
				return printJSON(cmd.OutOrStdout(), file.Definition)
			}
			return apply(cmd, &server, file)
		},
	}
	server.addFlags(cmd.Flags())
	cmd.Flags().StringVar(&name, "name", "", "the sale's `name` (default: the name in the file, or else the file's own)")
	cmd.Flags().BoolVar(&check, "check", false, "only check the file, and print the definition as it would be stored")
	return cmd
}

func readSaleFile(path string) (salefile.File, error) {
	r, err := os.Open(path)
	if err != nil {
		return salefile.File{}, err
	}
	defer r.Close()
	file, err := salefile.Read(r)
	if err != nil {
		return file, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

func apply(cmd *cobra.Command, server *remote, file salefile.File) error {
	client, err := server.client()
	if err != nil {
		return err
	}
	outcome, err := client.Define(cmd.Context(), file.Name, file.Definition)
	if err != nil {
		return err
	}
	result := "unchanged"
	if outcome.Created {
		result = "created"
	} else if outcome.Changed {
		result = "changed"
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s: %s\n", file.Name, result)
	return err
}

func listCommand() *cobra.Command {
	return reportCommand(&cobra.Command{Use: "ls", Short: "List the sales", Args: cobra.NoArgs},
		func(cmd *cobra.Command, client apiclient.Client, _ []string) ([]office.Listing, error) {
			return client.Sales(cmd.Context())
		}, printListings)
}

func showCommand() *cobra.Command {
	return reportCommand(&cobra.Command{Use: "show SALE", Short: "Show a sale's rules and counts", Args: cobra.ExactArgs(1)},
		func(cmd *cobra.Command, client apiclient.Client, args []string) (sale.Summary, error) {
			return client.Summary(cmd.Context(), args[0])
		}, printSummary)
}

// reportCommand makes cmd fetch a value, and print it as a table or as JSON.
func reportCommand[T any](cmd *cobra.Command, fetch func(*cobra.Command, apiclient.Client, []string) (T, error), tabulate func(io.Writer, T)) *cobra.Command {
	var server remote
	server.addFlags(cmd.Flags())
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, err := server.client()
		if err != nil {
			return err
		}
		value, err := fetch(cmd, client, args)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), value)
		}
		table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
		tabulate(table, value)
		return table.Flush()
	}
	return cmd
}

func printJSON[T any](out io.Writer, value T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// Names come last in these tables, since wide characters would bend a column.
func printListings(out io.Writer, sales []office.Listing) {
	fmt.Fprintln(out, "NUMBER\tNAME")
	for _, s := range sales {
		if s.Archived {
			s.Name += " (archived)"
		} else if s.Restoring {
			s.Name += " (restoring)"
		}
		fmt.Fprintf(out, "%08d\t%s\n", s.Number, s.Name)
	}
}

func printSummary(out io.Writer, s sale.Summary) {
	d := s.Definition
	var stops []string
	for _, stop := range d.Stops {
		stops = append(stops, strings.TrimSpace(stop.Name+" "+cmp.Or(stop.Depart, stop.Arrive)))
	}
	for _, line := range [][2]string{
		{"Sale", fmt.Sprintf("%s (number %08d)", s.Name, s.Number)}, {"Title", d.Title}, {"Status", string(s.Status)},
		{"Opens", d.OpensAt}, {"Closes", d.ClosesAt}, {"Hold", d.Hold + ", extension " + d.Extension},
		{"Per order", limit(d.MaxPerOrder)}, {"Per buyer", limit(d.MaxPerBuyer)},
		{"Stops", strings.Join(stops, ", ")}, {"Orders", fmt.Sprint(s.Orders)},
	} {
		if line[1] != "" {
			fmt.Fprintf(out, "%s\t%s\n", line[0], line[1])
		}
	}
	fmt.Fprintln(out, "\nCAPACITY\tAVAILABLE\tHELD\tSOLD\tWAITING\tBLOCKED\tCLASS")
	for _, c := range s.Availability {
		fmt.Fprintf(out, "%d\t%d\t%d\t%d\t%d\t%d\t%s\n", c.Capacity, c.Available, c.Held, c.Sold, c.Waiting, c.Blocked, c.Name)
	}
}

func limit(tickets int) string {
	if tickets == 0 {
		return ""
	}
	return fmt.Sprintf("at most %d", tickets)
}
