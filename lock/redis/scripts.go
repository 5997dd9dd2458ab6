package redis

import (
	"embed"
	"time"

	goredis "github.com/redis/go-redis/v9"
)

//go:embed lua
var sources embed.FS

var (
	openScript    = withPrelude("leases", "open")
	renewScript   = withPrelude("leases", "renew")
	closeScript   = withPrelude("leases", "close")
	commitScript  = withPrelude("commit")
	resolveScript = withPrelude("resolve")
	expireScript  = withPrelude("leases", "expire")
	aheadScript   = withPrelude("ahead")
	watchScript   = withPrelude("leases", "watch")
	claimsScript  = withPrelude("claims")
	inspectScript = withPrelude("inspect")
	namesScript   = withPrelude("names")
	breakScript   = withPrelude("break")
	loadScript    = goredis.NewScript(source("load"))
	swapScript    = goredis.NewScript(source("swap"))
)

// withPrelude joins files into a script that may run on a full Redis: claims take
// little room, and are gone with their leases.
func withPrelude(names ...string) *goredis.Script {
	script := "#!lua flags=allow-oom\n" + source("prelude")
	for _, name := range names {
		script += source(name)
	}
	return goredis.NewScript(script)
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
	return layout{p, []string{p + "server", p + "leases", p + "index", p + "marks"}}
}

func (l layout) value(name string) string      { return l.prefix + "value:" + name }
func (l layout) inbox(lease string) string     { return l.prefix + "leases:" + lease }
func (l layout) candidates(name string) string { return l.prefix + "index:" + name }

// number, microseconds and text read an element of a script's reply.
func number(element any) int64 {
	n, _ := element.(int64)
	return n
}

func microseconds(element any) time.Duration {
	return time.Duration(number(element)) * time.Microsecond
}

func text(element any) string {
	s, _ := element.(string)
	return s
}
