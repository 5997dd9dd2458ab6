package gtfs

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits of a feed. A national railway's has some hundred thousand stop times.
const (
	maxFileBytes = 1 << 30 // unzipped
	maxRowBytes  = 1 << 20
	maxStopTimes = 10_000_000
	maxRows      = 2_000_000 // of any other file
	maxHours     = 30 * 24   // of a Time
)

// A row is the line of a file that is being read. Its methods note the first
// fault and then return zero values, so that a caller need not check each.
type row struct {
	file    string
	line    int
	header  []string
	columns map[string]int
	values  []string
	err     error
}

func faultAt(file string, line int, format string, args ...any) error {
	return fmt.Errorf("%s line %d: %s", file, line, fmt.Sprintf(format, args...))
}

func (r *row) fail(format string, args ...any) {
	if r.err == nil {
		r.err = faultAt(r.file, r.line, format, args...)
	}
}

func (f folder) has(file string) bool { return f.paths[file] != "" }

// read calls visit for each row of a file, which must have the given columns.
func (f folder) read(file string, columns []string, visit func(*row)) error {
	if !f.has(file) {
		return fmt.Errorf("the feed has no %s", file)
	}
	opened, err := f.files.Open(f.paths[file])
	if err != nil {
		return err
	}
	defer opened.Close()
	// The limit is renewed for each row.
	limited := &io.LimitedReader{R: transform.NewReader(opened, unicode.BOMOverride(transform.Nop)), N: maxRowBytes}
	records, mostRows := newRecords(limited), maxRows
	if file == stopTimesFile {
		mostRows = maxStopTimes
	}
	r := &row{file: file}
	for rows := 0; r.err == nil; rows, limited.N = rows+1, maxRowBytes {
		r.values, err = records.Read()
		switch {
		case limited.N == 0:
			return faultAt(file, r.line+1, "the row has over %d MiB; is a quote not closed?", maxRowBytes>>20)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("%s: %w", file, err)
		case rows > mostRows || records.InputOffset() > maxFileBytes:
			return fmt.Errorf("%s is too large: the limits are %d rows and %d GiB", file, mostRows, maxFileBytes>>30)
		}
		switch r.line, _ = records.FieldPos(0); {
		case !slices.ContainsFunc(r.values, isFilled):
		case r.columns == nil:
			r.readHeader(columns)
		case r.checkShape():
			visit(r)
		}
	}
	return r.err
}

// newRecords also takes the separators and line ends with which spreadsheets save a file.
func newRecords(r io.Reader) *csv.Reader {
	buffered := bufio.NewReader(r)
	start, _ := buffered.Peek(buffered.Size()) // the next read meets any error again
	if r = buffered; !bytes.Contains(start, []byte("\n")) && bytes.Contains(bytes.TrimSpace(start), []byte("\r")) {
		r = carriageReturns{buffered}
	}
	records := csv.NewReader(r)
	if i := bytes.IndexAny(start, ",;\t"); i >= 0 {
		records.Comma = rune(start[i])
	}
	records.FieldsPerRecord, records.LazyQuotes, records.ReuseRecord = -1, true, true
	records.TrimLeadingSpace = records.Comma != '\t'
	return records
}

// carriageReturns reads a file whose lines end with one alone, as on an old Mac.
type carriageReturns struct{ io.Reader }

func (c carriageReturns) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	return copy(p, bytes.ReplaceAll(p[:n], []byte("\r"), []byte("\n"))), err
}

func isFilled(value string) bool { return strings.TrimSpace(value) != "" }

func (r *row) readHeader(needed []string) {
	r.columns = map[string]int{}
	for i, value := range r.values {
		if strings.Contains(strings.TrimSpace(value), "\r") { // the whole file would pass for a header
			r.fail("lines end in different ways; save the file with LF or CRLF")
		}
		name := strings.Join(strings.Fields(strings.ToLower(value)), "_")
		if _, twice := r.columns[name]; twice && name != "" {
			r.fail("there are two columns named %.40s", name)
		}
		r.header, r.columns[name] = append(r.header, name), i
	}
	for _, name := range needed {
		if _, ok := r.columns[name]; !ok {
			r.fail("the header has no column %s; the first row must name the columns", name)
		}
	}
}

// checkShape finds the marks of a stray separator or quote, which would shift
// values into other columns, or swallow the rows that follow.
func (r *row) checkShape() bool {
	for i, value := range r.values {
		if i >= len(r.header) && isFilled(value) {
			r.fail("the row has more values than the header's %d; a value with a comma needs quotes", len(r.header))
		} else if i < len(r.header) && strings.Contains(value, "\n") && !strings.HasSuffix(r.header[i], "_desc") {
			r.fail("%.40s runs over several lines; is a quote not closed?", r.header[i])
		}
	}
	return r.err == nil
}

// text returns a value, or "" if the file or the row lacks its column.
func (r *row) text(column string) string {
	i, ok := r.columns[column]
	if !ok || i >= len(r.values) {
		return ""
	}
	if !utf8.ValidString(r.values[i]) {
		r.fail("%s is not UTF-8 text; save the file as UTF-8", column)
	}
	return strings.TrimSpace(r.values[i])
}

func (r *row) required(column string) string {
	text := r.text(column)
	if text == "" {
		r.fail("%s is empty", column)
	}
	return text
}

// whole returns a value that must be there, without the ".0" that data tools add to numbers.
func (r *row) whole(column string) string { return strings.TrimSuffix(r.required(column), ".0") }

// integer returns a value that must be there.
func (r *row) integer(column string, lowest, highest int) int {
	text := r.whole(column)
	n, err := strconv.Atoi(text)
	if err != nil || n < lowest || n > highest {
		r.fail("%s is %.40q, but must be a whole number from %d to %d", column, text, lowest, highest)
		return lowest
	}
	return n
}

// option returns a value that is 0 if it is empty.
func (r *row) option(column string, highest int) int {
	if r.text(column) == "" {
		return 0
	}
	return r.integer(column, 0, highest)
}

// measure returns a coordinate or a distance, or NaN if there is none.
func (r *row) measure(column string) float64 {
	text := r.text(column)
	if text == "" {
		return math.NaN()
	}
	x, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	if err != nil || math.IsInf(x, 0) {
		r.fail("%s %.40q is not a number", column, text)
	}
	return x
}

// noTime stands for an empty time.
const noTime Time = -1

// time reads H:MM:SS or H:MM.
func (r *row) time(column string) Time {
	text := r.text(column)
	if text == "" {
		return noTime
	}
	hours, rest, _ := strings.Cut(text, ":")
	minutes, seconds, hasSeconds := strings.Cut(rest, ":")
	if !hasSeconds {
		seconds = "0"
	}
	h, hourErr := strconv.ParseUint(hours, 10, 16)
	m, minuteErr := strconv.ParseUint(minutes, 10, 8)
	s, secondErr := strconv.ParseUint(seconds, 10, 8)
	if errors.Join(hourErr, minuteErr, secondErr) != nil || h > maxHours || m > 59 || s > 59 {
		r.fail("%s %.40q is not a time such as 08:05:00, or 25:10:00 for the next day", column, text)
		return noTime
	}
	return Time(h*3600 + m*60 + s)
}

func (r *row) date(column string) Date {
	date, err := ParseDate(r.whole(column))
	if err != nil {
		r.fail("%s: %v", column, err)
	}
	return date
}

// define records a row under the id in one of its columns.
func define[T any](r *row, byID map[string]*T, column string, value *T) {
	id := r.required(column)
	if byID[id] != nil {
		r.fail("%s %.80q is in an earlier row too", column, id)
	}
	byID[id] = value
}

// refer returns what a column's id stands for, or nil after noting a fault.
func refer[T any](r *row, byID map[string]*T, column, file string) *T {
	id := r.required(column)
	value := byID[id]
	if value == nil {
		r.fail("%s %.80q is not in %s", column, id, file)
	}
	return value
}
