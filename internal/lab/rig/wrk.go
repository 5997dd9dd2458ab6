package rig

import (
	"bytes"
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

//go:embed wrk.lua
var wrkScript string

// A Flood is steady load from wrk, which costs less than ab and so leaves more
// of the machine to the seller. Each POST orders one ticket for a new buyer,
// with a new Idempotency-Key.
type Flood struct {
	Method, URL string   // the URL has no path
	Paths       []string // each request goes to one of these, at random
	Connections int
	Duration    time.Duration // in whole seconds
}

// A Flow is what came of a [Flood]. Requests in flight at its end are left out.
type Flow struct {
	Answers         int
	Refused         int // answers with a status of 400 or more
	Broken          int // requests that got no answer
	Elapsed         time.Duration
	P50, P99, Worst time.Duration
}

// FindWrk returns the path of wrk.
func FindWrk() (string, error) { return cluster.Find("wrk", "wrk") }

// Run blocks for the flood's duration.
func (f Flood) Run(ctx context.Context) (flow Flow, err error) {
	wrk, err := FindWrk()
	if err != nil {
		return flow, err
	}
	script, err := tempFile(wrkScript)
	if err != nil {
		return flow, err
	}
	defer os.Remove(script)
	paths, err := tempFile(strings.Join(f.Paths, "\n"))
	if err != nil {
		return flow, err
	}
	defer os.Remove(paths)
	output, err := exec.CommandContext(ctx, wrk,
		"--threads", "1", "--connections", strconv.Itoa(f.Connections),
		"--duration", strconv.Itoa(int(f.Duration.Seconds())), "--timeout", "30s",
		"--header", "Authorization: Bearer "+ShopKey, "--script", script, f.URL, f.Method, paths, rand.Text()[:8]).CombinedOutput()
	if err == nil {
		err = json.Unmarshal(output[max(0, bytes.LastIndexByte(output, '{')):], &flow)
	}
	if err != nil {
		return flow, fmt.Errorf("wrk: %w\n%s", err, output)
	}
	return flow, nil
}
