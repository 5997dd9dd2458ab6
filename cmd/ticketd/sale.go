package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/apiclient"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

func saleCommand() *cobra.Command {
	return groupCommand("sale", "Create, change and inspect sales",
		applyCommand(), listCommand(), showCommand(), archiveCommand(), deleteCommand(),
		manifestCommand(), withdrawCommand(), unblockCommand(), cancelSaleCommand(),
		changeSaleCommand("pause", "Stop taking orders"),
		changeSaleCommand("resume", "Take orders again"),
		changeSaleCommand("reset-clock", "Bring a sale back to the present, after a wrong clock took it ahead"),
	)
}

// changeSaleCommand calls the route of a sale that has the command's name.
func changeSaleCommand(action, short string) *cobra.Command {
	return reportCommand(&cobra.Command{Use: action + " SALE", Short: short, Args: cobra.ExactArgs(1)}, access.Admin,
		func(cmd *cobra.Command, client apiclient.Client, args []string) (sale.Summary, error) {
			return client.ChangeSale(cmd.Context(), args[0], action)
		}, func(out io.Writer, s sale.Summary) { fmt.Fprintf(out, "%s: %s\n", s.Name, s.Status) })
}

func showCommand() *cobra.Command {
	return reportCommand(&cobra.Command{Use: "show SALE", Short: "Show a sale's rules and counts", Args: cobra.ExactArgs(1)}, access.Reader,
		func(cmd *cobra.Command, client apiclient.Client, args []string) (sale.Summary, error) {
			return client.Summary(cmd.Context(), args[0])
		}, printSummary)
}

func printSummary(out io.Writer, s sale.Summary) {
	d := s.Definition
	var stops []string
	for _, stop := range d.Stops {
		stops = append(stops, strings.TrimSpace(stop.Name+" "+cmp.Or(stop.Depart, stop.Arrive)))
	}
	printFacts(out, [][2]string{
		{"Sale", fmt.Sprintf("%s (number %08d)", s.Name, s.Number)}, {"Title", d.Title}, {"Status", string(s.Status)}, {"Reason", s.Reason},
		{"Opens", d.OpensAt}, {"Closes", d.ClosesAt}, {"Hold", d.Hold + ", extension " + d.Extension},
		{"Per order", limit(d.MaxPerOrder)}, {"Per buyer", limit(d.MaxPerBuyer)},
		{"Stops", strings.Join(stops, ", ")}, {"Orders", fmt.Sprint(s.Orders)},
	})
	fmt.Fprintln(out, "\nCAPACITY\tAVAILABLE\tHELD\tSOLD\tWAITING\tBLOCKED\tCLASS")
	for _, c := range s.Availability {
		fmt.Fprintf(out, "%d\t%d\t%d\t%d\t%d\t%d\t%s\n", c.Capacity, c.Available, c.Held, c.Sold, c.Waiting, c.Blocked, c.Name)
	}
}

// printFacts prints pairs of a label and a value, but for those whose value is empty.
func printFacts(out io.Writer, facts [][2]string) {
	for _, fact := range facts {
		if fact[1] != "" {
			fmt.Fprintf(out, "%s\t%s\n", fact[0], fact[1])
		}
	}
}

func limit(tickets int) string {
	if tickets == 0 {
		return ""
	}
	return fmt.Sprintf("at most %d", tickets)
}
