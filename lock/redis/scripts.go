package redis

import (
	"embed"
	"strconv"
	"strings"

	goredis "github.com/redis/go-redis/v9"

	"github.com/ticketlock/ticketlock/lock/driver"
)

//go:embed lua
var sources embed.FS

var (
	openScript    = withPrelude("open")
	renewScript   = withPrelude("renew")
	closeScript   = withPrelude("close")
	commitScript  = withPrelude("commit")
	aheadScript   = withPrelude("ahead")
	watchScript   = withPrelude("watch")
	claimsScript  = withPrelude("claims")
	inspectScript = withPrelude("inspect")
	namesScript   = withPrelude("names")
	breakScript   = withPrelude("break")
	loadScript    = goredis.NewScript(source("load"))
	swapScript    = goredis.NewScript(source("swap"))
)

// withPrelude lets the script run on a full Redis: claims take little room, and
// are gone with their leases.
func withPrelude(name string) *goredis.Script {
	return goredis.NewScript("#!lua flags=allow-oom\n" + source("prelude") + source(name))
}

func source(name string) string {
	text, err := sources.ReadFile("lua/" + name + ".lua")
	if err != nil {
		panic(err)
	}
	return string(text)
}

// layout names the keys and channels of a namespace. Redis Cluster hashes only
// the first pair of braces, so they share a slot whatever a name has in it.
type layout struct {
	prefix string
	keys   []string // as lua/prelude.lua expects them
}

func newLayout(namespace string) layout {
	p := "ticketlock:v1:{" + namespace + "}:"
	return layout{p, []string{p + "server", p + "leases", p + "claims", p + "index"}}
}

func (l layout) value(name string) string      { return l.prefix + "value:" + name }
func (l layout) inbox(lease string) string     { return l.prefix + "leases:" + lease }
func (l layout) candidates(name string) string { return l.prefix + "index:" + name }

// The widths of the fixed parts of a place.
const (
	serialSize = 16
	leaseSize  = 16
	keySize    = leaseSize + 36
)

// place is a claim as the index has it: see lua/prelude.lua.
type place struct {
	driver.Claim
	name   string
	serial int64
}

// parsePlace reads what it cannot make sense of as a mutex, which admits nobody.
func parsePlace(text string) place {
	name, rest, _ := strings.Cut(strings.TrimPrefix(text, "q"), "\x00")
	if len(rest) < serialSize+keySize {
		return place{Claim: driver.Claim{Key: strings.Repeat("?", keySize), Shape: driver.Mutex.Shape()}, name: name}
	}
	serial, _ := strconv.ParseInt(rest[:serialSize], 10, 64)
	rest = rest[serialSize:]
	return place{driver.Claim{Key: rest[:keySize], Shape: driver.ParseShape(rest[keySize:])}, name, serial}
}

// pauseClaim heads every queue while a holder that the server has forgotten may still be at work.
func pauseClaim() driver.Claim { return driver.Claim{Key: "pause", Shape: driver.Mutex.Shape()} }

func parseQueue(paused bool, places string) (queue []driver.Claim) {
	if paused {
		queue = append(queue, pauseClaim())
	}
	for line := range strings.Lines(places) {
		queue = append(queue, parsePlace(strings.TrimSuffix(line, "\n")).Claim)
	}
	return queue
}

// number and text read an element of a script's reply.
func number(element any) int64 {
	n, _ := element.(int64)
	return n
}

func text(element any) string {
	s, _ := element.(string)
	return s
}
