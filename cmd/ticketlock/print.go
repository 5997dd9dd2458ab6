package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
)

// printable quotes text that could steer a terminal, or forge a row or a column.
func printable(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return text
	}
	return strconv.Quote(text)
}

// notef tells the user something beside the command's own output.
func notef(format string, args ...any) { fmt.Fprintf(os.Stderr, "ticketlock: "+format+"\n", args...) }

// answer is what a subcommand prints: as JSON, or as lines whose cells are separated by tabs.
type answer interface{ writeText(w io.Writer) }

// format is the --json flag.
type format struct{ json bool }

func (f *format) addFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.json, "json", false, "print JSON")
}

func (f *format) print(a answer) error {
	if f.json {
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetIndent("", "  ")
		return encoder.Encode(a)
	}
	out := bufio.NewWriter(os.Stdout) // it keeps the first error for Flush
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	a.writeText(table)
	return cmp.Or(table.Flush(), out.Flush())
}

// printNews prints one of a series of answers: as one line of JSON, or under the time of day.
func (f *format) printNews(a answer) error {
	if f.json {
		return json.NewEncoder(os.Stdout).Encode(a)
	}
	fmt.Println(time.Now().Format("--- 15:04:05.000"))
	return f.print(a)
}
