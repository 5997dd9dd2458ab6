// Package drivertest is the suite that every backend passes. It checks the
// contract of package driver, and every recipe of package lock on top of it,
// also while the network fails.
package drivertest

import (
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// NamesEnv names a variable that sets how many different names the suite locks
// to see that nothing is left behind. The default is 1,000.
const NamesEnv = "TICKETLOCK_TEST_NAMES"

const (
	// shortTTL is the lease of checks that wait one out. The server must grant it.
	shortTTL = 6 * time.Second
	// longTTL is the lease of all other checks.
	longTTL = 30 * time.Second
	// patience bounds what should happen at once. It is less than longTTL, so a missed wake-up fails.
	patience = 20 * time.Second
	// glance is how long a check watches for something that must not happen.
	glance = 150 * time.Millisecond
)

// Harness connects the suite to one server. Checks use it concurrently, each with names of its own.
type Harness struct {
	// Connect returns a new backend. If faulty is set, it must reach the server
	// through a link of its own; otherwise the link may be nil.
	Connect func(t testing.TB, faulty bool) (driver.Backend, Link)
	// Residue counts what the server stores for names that start with prefix,
	// which has only letters and digits.
	Residue func(t testing.TB, prefix string) int
}

// Link is the network between one backend and its server.
type Link interface {
	// BlackHole silently holds up all traffic.
	BlackHole()
	// DropReplies delivers requests and discards the answers.
	DropReplies()
	// Refuse breaks connections and turns new ones away.
	Refuse()
	// Heal ends the fault.
	Heal() error
}

type check struct {
	name string
	run  func(*fixture)
}

// Run runs the whole suite. It takes about 25 seconds, mostly waiting for leases.
func Run(t *testing.T, h Harness) {
	t.Helper()
	var timed sync.WaitGroup
	defer timed.Wait()
	for _, c := range leaseChecks() {
		timed.Go(func() { c.runIn(t, h) })
	}
	RunQuick(t, h)
}

// RunQuick runs the checks that need no faulty link and wait for no lease.
func RunQuick(t *testing.T, h Harness) {
	t.Helper()
	for _, c := range quickChecks() {
		c.runIn(t, h)
	}
}

func quickChecks() []check {
	return slices.Concat(contractChecks(), mutexChecks(), sharingChecks(), signalChecks(), jobChecks(), inspectionChecks())
}

func (c check) runIn(t *testing.T, h Harness) {
	t.Helper()
	t.Run(c.name, func(t *testing.T) { c.run(newFixture(t, h)) })
}

func manyNames() int {
	if n, err := strconv.Atoi(os.Getenv(NamesEnv)); err == nil {
		return n
	}
	return 1000
}
