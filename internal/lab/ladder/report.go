package ladder

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/ticketlock/ticketlock/internal/lab/report"
	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/lab/shop"
)

//go:embed report.html.tmpl
var pageTemplate string

// A Report is the outcome of a run.
type Report struct {
	report.Header
	Stock        int   `json:"stock"`
	Requests     int   `json:"requests"`
	Buyers       int   `json:"buyers"`
	LimitSeconds int   `json:"limit_seconds"`
	Rows         []Row `json:"rows"`
}

// A Row is the outcome of one design.
type Row struct {
	ID       string `json:"id"`
	Design   string `json:"design"`
	Lesson   string `json:"lesson"`
	Replicas int    `json:"replicas"`

	Sold            int            `json:"sold"`
	SoldTwice       int            `json:"sold_twice"`
	RepeatedNumbers int            `json:"repeated_order_numbers"`
	SoldOut         int            `json:"told_sold_out"`
	Failed          int            `json:"failed"`
	Fenced          int            `json:"refused_by_fence"` // of those that failed
	Unanswered      int            `json:"unanswered"`       // when the time ran out
	ByReplica       map[string]int `json:"orders_by_replica"`

	PerSecond float64  `json:"tickets_per_second"`
	P99       float64  `json:"p99_ms"`
	WakeUps   *float64 `json:"wake_ups_per_release,omitempty"`
	Fault     string   `json:"fault,omitempty"`

	ours bool
}

func newRow(r rung, o *rig.Outcome, requests int) Row {
	row := Row{
		ID: r.id, Design: r.title, Lesson: r.lesson, Replicas: r.replicas, ours: strings.HasPrefix(r.title, "ticket"),
		Sold: o.Tickets, SoldTwice: o.SoldTwice, RepeatedNumbers: o.RepeatedNumbers, SoldOut: o.SoldOut,
		Failed: o.Failures(), Fenced: o.Failed[shop.StatusStale], Unanswered: max(0, requests-o.Answers), ByReplica: o.ByReplica, P99: report.ToMillis(o.P99),
	}
	selling := o.Elapsed
	if o.SoldOut > 0 {
		selling = o.Selling
	}
	if o.Tickets > 0 {
		row.PerSecond = float64(o.Tickets) / selling.Seconds()
	}
	return row
}

func label(id, design string, replicas int) string {
	if replicas == 1 {
		design += ", one replica"
	}
	return id + ". " + design
}

// Label names the row. It has three replicas unless the label says otherwise.
func (r Row) Label() string { return label(r.ID, r.Design, r.Replicas) }

// Oversold reports whether two buyers were given one ticket or one number.
func (r Row) Oversold() bool { return r.SoldTwice > 0 || r.RepeatedNumbers > 0 }

// Headings names the cells of each row.
func (Report) Headings() []string {
	return []string{"Sold", "Sold twice", "Repeated numbers", "Tickets/s", "p99", "Wake-ups"}
}

// Cells returns the row's figures as text.
func (r Row) Cells() []string {
	p99, wakeUps := "-", "-"
	if r.P99 > 0 {
		p99 = report.Millis(r.P99)
	}
	if r.WakeUps != nil {
		wakeUps = report.Number(*r.WakeUps)
	}
	return []string{report.Number(r.Sold), report.Number(r.SoldTwice), report.Number(r.RepeatedNumbers), report.Number(r.PerSecond), p99, wakeUps}
}

// Remarks says what the figures do not.
func (r Row) Remarks() string {
	var remarks []string
	if r.Fault != "" {
		remarks = append(remarks, r.Fault)
	}
	if r.Failed > 0 {
		remarks = append(remarks, report.Number(r.Failed)+" failed")
	}
	if r.Unanswered > 0 && r.SoldOut == 0 {
		remarks = append(remarks, "out of time")
	}
	return strings.Join(remarks, "; ")
}

// Setup describes the experiment in a line.
func (r Report) Setup() string {
	return fmt.Sprintf("%s concurrent buyers, a stock of %s, nginx and three replicas, at most %d s a row",
		report.Number(r.Buyers), report.Number(r.Stock), r.LimitSeconds)
}

// WriteTable writes the report for a terminal.
func (r Report) WriteTable(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n%s\n%s\n\nDesign\t%s\t\n", r.Setup(), r.Machine, strings.Join(r.Headings(), "\t"))
	for _, row := range r.Rows {
		fmt.Fprintf(table, "%s\t%s\t%s\n", row.Label(), strings.Join(row.Cells(), "\t"), row.Remarks())
	}
	return table.Flush()
}

// WriteJSON writes the report for programs.
func (r Report) WriteJSON(w io.Writer) error { return report.WriteJSON(w, r) }

// WriteSVG writes the chart of speed and overselling.
func (r Report) WriteSVG(w io.Writer) error { return r.Charts()[0].WriteSVG(w) }

// WriteHTML writes the report as a page that needs no other file.
func (r Report) WriteHTML(w io.Writer) error {
	return template.Must(template.New("ladder").Parse(pageTemplate)).Execute(w, r)
}

// Charts returns the charts of speed, tickets sold, waiting and wake-ups.
func (r Report) Charts() []report.Chart {
	speed := report.Chart{Title: "Tickets sold a second", Subtitle: r.Setup()}
	sold := report.Chart{Title: "Tickets sold", Subtitle: "from a stock of " + report.Number(r.Stock)}
	waits := report.Chart{Title: "Waiting time", Subtitle: "99th percentile, of the buyers who were answered in time"}
	wakeUps := report.Chart{Title: "Wake-ups per release", Subtitle: "watches that ZooKeeper fired, or polls that Redis refused"}
	for _, row := range r.Rows {
		speed.Bars = append(speed.Bars, row.bar(row.PerSecond, report.Number, row.verdict()))
		sold.Bars = append(sold.Bars, row.bar(float64(row.Sold), report.Number, row.verdict()))
		if row.P99 > 0 {
			waits.Bars = append(waits.Bars, row.bar(row.P99, report.Millis, ""))
		}
		if row.WakeUps != nil {
			wakeUps.Bars = append(wakeUps.Bars, row.bar(*row.WakeUps, report.Number, ""))
		}
	}
	return []report.Chart{speed, sold, waits, wakeUps}
}

func (r Row) verdict() string {
	if r.SoldTwice > 0 {
		return report.Number(r.SoldTwice) + " sold twice"
	}
	return ""
}

func (r Row) bar(value float64, format func(float64) string, note string) report.Bar {
	bar := report.Bar{Label: r.Label(), Value: value, Text: format(value), Note: note, Tone: report.Plain}
	if r.Oversold() {
		bar.Tone = report.Wrong
	} else if r.ours {
		bar.Tone = report.Ours
	}
	return bar
}
