package report

import (
	_ "embed"
	"html/template"
	"io"
	"strings"
)

//go:embed chart.svg.tmpl
var chartTemplate string

// A Tone colours a bar. The bar's text must say the same in words.
type Tone string

// The tones.
const (
	Plain Tone = "plain"
	Ours  Tone = "ours"
	Wrong Tone = "wrong"
)

// A Chart is horizontal bars on one linear scale that starts at zero.
type Chart struct {
	Title, Subtitle string
	Bars            []Bar
}

// A Bar is one line of a [Chart].
type Bar struct {
	Label string
	Value float64
	Text  string // the value in words
	Note  string // follows Text, in the bar's tone
	Tone  Tone
}

// WriteSVG writes the chart as an image that needs no other file.
func (c Chart) WriteSVG(w io.Writer) error {
	const top, pitch, left, longest = 64, 26, 330, 330
	type placedBar struct {
		Bar
		Y, Width, TextX int
	}
	page := struct {
		Chart
		Placed       []placedBar
		Left, Height int
	}{Chart: c, Left: left, Height: top + pitch*len(c.Bars) + 12}

	var most float64
	for _, bar := range c.Bars {
		most = max(most, bar.Value)
	}
	for i, bar := range c.Bars {
		width := 1
		if most > 0 {
			width = max(1, int(longest*bar.Value/most))
		}
		page.Placed = append(page.Placed, placedBar{bar, top + pitch*i, width, left + width + 8})
	}
	return template.Must(template.New("chart").Parse(chartTemplate)).Execute(w, page)
}

// Inline returns the chart for use inside a page.
func (c Chart) Inline() (template.HTML, error) {
	var svg strings.Builder
	err := c.WriteSVG(&svg)
	return template.HTML(svg.String()), err
}
