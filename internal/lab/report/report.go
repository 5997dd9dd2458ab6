// Package report has what the lab's reports share: the machine that they were
// measured on, number formats, and bar charts.
package report

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"runtime"
	"time"

	"github.com/dustin/go-humanize"
)

// A Header says when and where a report was measured.
type Header struct {
	Format  int       `json:"format"` // the version of the report's JSON
	Time    time.Time `json:"time"`
	Machine string    `json:"machine"`
}

// NewHeader describes this machine now.
func NewHeader() Header {
	machine := fmt.Sprintf("%d cores, %s/%s, %s", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version())
	processors, _ := os.ReadFile("/proc/cpuinfo") // only Linux has it
	if model := regexp.MustCompile(`model name\s*: (.+)`).FindSubmatch(processors); model != nil {
		machine = string(model[1]) + ", " + machine
	}
	return Header{Format: 1, Time: time.Now().UTC().Truncate(time.Second), Machine: machine}
}

// WriteJSON writes a report as indented JSON.
func WriteJSON[Report any](w io.Writer, report Report) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(report)
}

// Number writes 12,345 or 12 or 1.2 or 0.12.
func Number[N int | float64](n N) string {
	switch f := float64(n); {
	case f >= 10 || f == math.Trunc(f):
		return humanize.Comma(int64(math.Round(f)))
	case f >= 1:
		return fmt.Sprintf("%.1f", f)
	default:
		return fmt.Sprintf("%.2g", f)
	}
}

// Millis writes a time given in milliseconds, such as "24 ms" or "1.5 s".
func Millis(ms float64) string {
	if ms >= 1000 {
		return fmt.Sprintf("%.1f s", ms/1000)
	}
	return Number(ms) + " ms"
}

// ToMillis converts a duration for [Millis] and for JSON.
func ToMillis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
