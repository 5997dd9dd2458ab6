package console

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/index"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// itemsPerConcern keeps the page small when every sale of a timetable is concerned.
const itemsPerConcern = 50

// A concern is something that needs an operator.
type concern struct {
	Title, Detail, Remedy string
	Items                 []string // such as the sales concerned
	Halts                 bool     // nothing is sold meanwhile
	ResetsClocks          bool     // it has that button
	Link                  string
}

func itemsOf[T any](all []T) (items []string) {
	for _, item := range all[:min(len(all), itemsPerConcern)] {
		items = append(items, fmt.Sprint(item))
	}
	if more := len(all) - len(items); more > 0 {
		items = append(items, "and "+count(more)+" more")
	}
	return items
}

// concernsOf takes the sales that are ahead, if more is known of them than t says.
func concernsOf(t office.Trouble, ahead ...string) (concerns []concern) {
	if t.Loss != nil {
		concerns = append(concerns, concern{
			Title: "The store has lost history", Items: itemsOf(t.Loss.Sales), Halts: true,
			Detail: "it is as if put back to an older state, and buyers may hold tickets that it does not know of",
			Remedy: "Bring the newer data back, or give those orders up with “ticketd accept-loss”. Selling then resumes by itself.",
		})
	}
	if t.ClockSkew != 0 {
		direction := map[bool]string{true: "ahead of", false: "behind"}[t.ClockSkew > 0]
		concerns = append(concerns, concern{
			Title: "A clock is wrong", Detail: fmt.Sprintf("this replica's clock is %v %s the store's", t.ClockSkew.Abs().Round(time.Second), direction), Halts: true,
			Remedy: "Set whichever clock is wrong. Selling resumes by itself.",
		})
	}
	if t.FailoverRisk != "" {
		concerns = append(concerns, concern{
			Title: "A failover could lose orders unnoticed", Detail: t.FailoverRisk, Halts: true,
			Remedy: "Make the data directory writable, or the standby synchronous.",
		})
	}
	if len(ahead) == 0 && t.SaleAhead != "" {
		ahead = []string{t.SaleAhead}
	}
	if len(ahead) > 0 {
		concerns = append(concerns, concern{
			Title: "A wrong clock has left " + plural(len(ahead), "sale") + " in the future", Items: itemsOf(ahead), ResetsClocks: true,
			Detail: "such a sale closes early, and its holds last too long", Remedy: "Set the machine's clock first. What has expired stays expired.",
		})
	}
	if t.WitnessUnsaved {
		concerns = append(concerns, concern{
			Title: "The witness cannot be saved", Detail: "after a restart, this replica might not notice lost orders",
			Remedy: "Free the disk, or mend the permissions of the data directory.",
		})
	}
	if t.LockServerAway {
		concerns = append(concerns, concern{
			Title: "The lock server is away", Detail: "replicas cannot take turns, so a rush is slower; no seat can be sold twice",
			Remedy: "Bring it back. The replica's log has the cause.",
		})
	}
	return concerns
}

type statusPage struct {
	frame
	List []concern
}

// Halted reports whether some concern stops all selling.
func (p statusPage) Halted() bool {
	return slices.ContainsFunc(p.List, func(c concern) bool { return c.Halts })
}

// status adds what takes a question to the store, and works when that has no answer.
func (c *Console) status(ctx context.Context, f frame, _ struct{}) (statusPage, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*briefWait)
	defer cancel()
	var unreadable index.Page
	var ahead []string
	err := c.Office.Ready(ctx)
	if err == nil { // an index that is still loading is no concern
		unreadable, _ = c.Office.List(ctx, index.Filter{Status: index.StatusUnavailable, Limit: 1}, false)
		ahead, _ = c.Office.SalesAhead(ctx)
	}
	p := statusPage{f.titled("Status"), concernsOf(c.Office.Trouble(), ahead...)}
	if err != nil && !p.Halted() {
		p.List = slices.Insert(p.List, 0, concern{
			Title: "The store is not serving", Detail: explain(err).Text, Halts: true,
			Remedy: "Look at the store and the network. Selling resumes by itself.",
		})
	}
	if n := unreadable.Totals.Sales; n > 0 {
		p.List = append(p.List, concern{
			Title: plural(n, "sale") + " cannot be read", Detail: "a ledger is damaged or of a later release, or a restore or an import has not finished",
			Remedy: "Each sale's page names its cause.", Link: Root + "sales?status=unavailable",
		})
	}
	p.Every, p.Concerns = 2000, len(p.List)
	return p, nil
}

// resetClocks brings back every sale that is ahead. If its time runs out, a repeat goes on.
func (c *Console) resetClocks(r *http.Request, _ struct{}) (string, error) {
	names, err := c.Office.SalesAhead(r.Context())
	for _, name := range names {
		if _, err := c.do(r, name, sale.ResetClock{}); err != nil && !isRefusal(err) { // one may just have been archived
			return "", err
		}
	}
	return Root + "status", err
}
