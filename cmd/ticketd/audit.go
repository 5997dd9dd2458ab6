package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ticketlock/ticketlock/internal/ticketd/audit"
	"github.com/ticketlock/ticketlock/internal/ticketd/index"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

func auditCommand() *cobra.Command {
	s := storage{acceptLostWrites: true} // it writes no entry
	var discardIndex bool
	cmd := &cobra.Command{
		Use:   "audit [SALE...]",
		Short: "Check ledgers for seats sold twice, repeated numbers and broken limits",
		Long: "Re-read the ledgers of the named sales, or of all, with a checker that shares no\n" +
			"code with the seller. It reads the store directly, while selling goes on, and\n" +
			"exits with 1 unless every ledger is readable and clean, and no\n" +
			"witness knows of lost entries.",
		PreRunE: s.refuseTwoStores,
		RunE: func(cmd *cobra.Command, names []string) error {
			store, err := s.openExisting(cmd.Context())
			if err != nil {
				return err
			}
			defer store.Close()
			if err := s.checkHistory(cmd.Context(), store); err != nil {
				return err
			}
			if discardIndex {
				if err := index.Discard(cmd.Context(), store); err != nil {
					return err
				}
			}
			return auditStore(cmd.Context(), cmd.OutOrStdout(), store, names)
		},
	}
	s.addFlags(cmd.Flags())
	fromEnvironment(cmd.Flags())
	cmd.Flags().BoolVar(&discardIndex, "discard-index", false, "first delete the saved index, which is only a cache; stop the replicas before")
	return cmd
}

func auditStore(ctx context.Context, out io.Writer, store ledger.Store, names []string) error {
	catalogue, err := audit.Catalogue(ctx, store)
	if err != nil {
		return err
	}
	sales, err := pickSales(catalogue, names)
	if err != nil {
		return err
	}
	if !catalogue.Clean() {
		printVerdict(out, "catalogue", &catalogue.Verdict, fmt.Sprintf("%d sales", len(catalogue.Sales)))
	}
	var exchanges audit.Exchanges
	results, brief := map[auditResult]int{}, len(names) == 0 && len(sales) > screenful
	for _, listing := range sales {
		var lines strings.Builder
		result := auditSale(ctx, &lines, store, listing, &exchanges)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if results[result]++; !brief || result == saleFailed || listing.Restoring {
			fmt.Fprint(out, &lines)
		}
	}
	if brief {
		fmt.Fprintf(out, "Sales: %d clean, %d failed, %d not checked (archived, deleted or being restored)\n", results[saleClean], results[saleFailed], results[saleSkipped])
	}
	verdict, err := exchanges.Check(ctx, store)
	if err != nil {
		return err
	}
	if !verdict.Clean() {
		printVerdict(out, "exchanges", verdict, "between sales")
	}
	misindexed, err := index.Verify(ctx, store, names)
	if err != nil {
		return err
	}
	if len(misindexed) > 0 {
		fmt.Fprintf(out, "saved index: FAILED (it does not match the ledgers of %d sales, such as %s)\n"+
			"  Searches and lists may be wrong. Stop the replicas, and run ticketd audit --discard-index.\n", len(misindexed), misindexed[0])
	}
	if !catalogue.Clean() || results[saleFailed] > 0 || !verdict.Clean() || len(misindexed) > 0 {
		return errors.New("the audit failed")
	}
	return nil
}

func pickSales(catalogue *audit.CatalogueReport, names []string) ([]audit.Listing, error) {
	if len(catalogue.Sales) == 0 {
		return nil, errors.New("this store has no sales")
	}
	if len(names) == 0 {
		return catalogue.Sales, nil
	}
	sales := make([]audit.Listing, len(names))
	for i, name := range names {
		var ok bool
		if sales[i], ok = catalogue.Lookup(name); !ok {
			return nil, fmt.Errorf("there is no sale %q", name)
		}
	}
	return sales, nil
}

type auditResult int

const (
	saleClean auditResult = iota
	saleFailed
	saleSkipped
)

func auditSale(ctx context.Context, out io.Writer, store ledger.Store, listing audit.Listing, exchanges *audit.Exchanges) auditResult {
	if listing.Deleted {
		return saleSkipped
	}
	if listing.Archived {
		fmt.Fprintf(out, "%s: archived, not checked\n", listing.Name)
		return saleSkipped
	}
	if listing.Restoring {
		fmt.Fprintf(out, "%s: being restored, not checked\n", listing.Name)
		return saleSkipped
	}
	report, err := audit.Sale(ctx, store, listing, nil)
	if err != nil {
		fmt.Fprintf(out, "%s: UNREADABLE: %v\n", listing.Name, err)
		return saleFailed
	}
	exchanges.Add(report)
	printVerdict(out, listing.Name, &report.Verdict, fmt.Sprintf("entries %d, orders %d, tickets held %d, tickets confirmed %d",
		report.Entries, report.Orders.Total(), report.Tickets.Held, report.Tickets.Confirmed))
	if !report.Clean() {
		return saleFailed
	}
	return saleClean
}

func printVerdict(out io.Writer, subject string, v *audit.Verdict, counts string) {
	if v.Clean() {
		fmt.Fprintf(out, "%s: clean (%s)\n", subject, counts)
		return
	}
	fmt.Fprintf(out, "%s: FAILED (violations %d, %s)\n", subject, v.Violations, counts)
	for _, finding := range v.Findings {
		fmt.Fprintln(out, " ", finding)
	}
}
