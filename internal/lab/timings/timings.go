// Package timings times single calls of every route and command, on small and
// large data, to show whatever grows faster than its job.
package timings

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/report"
	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

// repeats is how often a quick call is made. A call that reads a whole sale is made once.
const repeats = 5

// Tables returns the names of the tables: ticketd on each store, and ticketlock.
func Tables() []string { return append(rig.Stores(), "ticketlock") }

// Run writes the named tables. orders is the size of the largest sale, and all
// else that is large is in proportion. It stops at the first call that fails.
func Run(ctx context.Context, out io.Writer, tables []string, orders int) error {
	if orders < 10_000 || orders > 2_000_000 {
		return fmt.Errorf("orders must be from 10,000 to 2,000,000, not %d", orders)
	}
	fmt.Fprintf(out, "Milliseconds on %s\n", report.NewHeader().Machine)
	for _, name := range tables {
		if err := run(ctx, out, name, orders); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func run(ctx context.Context, out io.Writer, name string, orders int) error {
	servers, err := cluster.New()
	if err != nil {
		return err
	}
	defer servers.Close()
	t := &table{title: name, cells: map[cell][]time.Duration{}}
	if name == "ticketlock" {
		err = timeLocks(ctx, servers, t, orders)
	} else {
		err = timeService(ctx, servers, t, name, orders)
	}
	if err != nil {
		return err
	}
	return t.write(out)
}

// A table collects times. After a call has failed it makes no more.
type table struct {
	title         string
	rows, columns []string
	cells         map[cell][]time.Duration
	column        string // where times go
	err           error
}

type cell struct{ row, column string }

func (t *table) time(row string, call func() error) {
	if t.err != nil {
		return
	}
	began := time.Now()
	if err := call(); err != nil {
		t.err = fmt.Errorf("%s, %s: %w", t.column, row, err)
	}
	at := cell{row, t.column}
	t.cells[at] = append(t.cells[at], time.Since(began))
	if !slices.Contains(t.rows, row) {
		t.rows = append(t.rows, row)
	}
	if !slices.Contains(t.columns, t.column) {
		t.columns = append(t.columns, t.column)
	}
}

// command times a program from its start to its exit. args follow the words of row.
func (t *table) command(ctx context.Context, program, row string, args ...string) {
	t.time(row, func() error {
		var complaints bytes.Buffer
		cmd := exec.CommandContext(ctx, program, append(strings.Fields(row)[1:], args...)...)
		cmd.Env, cmd.Stderr = append(os.Environ(), "TICKETD_ADMIN_KEY="+rig.AdminKey), &complaints
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%w: %s", err, &complaints)
		}
		return nil
	})
}

// write gives the median of each cell.
func (t *table) write(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "\n%s\t%s\n", t.title, strings.Join(t.columns, "\t"))
	for _, row := range t.rows {
		fmt.Fprint(w, "  ", row)
		for _, column := range t.columns {
			text := "-"
			if times := slices.Sorted(slices.Values(t.cells[cell{row, column}])); len(times) > 0 {
				text = report.Number(report.ToMillis(times[len(times)/2]))
			}
			fmt.Fprint(w, "\t", text)
		}
		fmt.Fprintln(w)
	}
	return w.Flush()
}
