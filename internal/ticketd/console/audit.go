package console

import (
	"context"
	"net/http"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/audit"
)

// auditTime is within what a proxy usually waits for a page.
const auditTime = 55 * time.Second

type auditPage struct {
	frame
	Sale   string
	At     time.Time
	Report *audit.Report
}

// showAudit is a page and not an action, since it changes nothing. It may take
// longer than other pages, and is not refreshed.
func (c *Console) showAudit(w http.ResponseWriter, r *http.Request, view ofSale) {
	began := time.Now()
	if report, err := c.audit(r.Context(), view.Sale); err != nil {
		c.fail(w, r, explain(err))
	} else {
		c.render(w, http.StatusOK, "audit", auditPage{c.frame(r).still("Audit of " + view.Sale), view.Sale, began, report})
	}
}

func (c *Console) audit(ctx context.Context, name string) (*audit.Report, error) {
	select {
	case c.auditing <- struct{}{}:
		defer func() { <-c.auditing }()
	default:
		return nil, invalid("", "another audit is running on this replica; try again when it has ended")
	}
	ctx, cancel := context.WithTimeout(ctx, auditTime)
	defer cancel()
	listing, err := c.Office.Lookup(ctx, name)
	if err == nil {
		err = listing.Refusal()
	}
	if err != nil {
		return nil, err
	}
	report, err := audit.Sale(ctx, c.Store, audit.Listing{Name: listing.Name, Number: int64(listing.Number)}, nil)
	if ctx.Err() != nil {
		return nil, invalid("", "the audit did not end within a minute; ticketd audit has no such limit")
	}
	return report, err
}
