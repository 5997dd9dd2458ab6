package redis

import (
	"context"
	"regexp"
	"strings"

	goredis "github.com/redis/go-redis/v9"
)

var (
	// scanScript returns the next cursor and a page of keys. Unlike a bare SCAN it
	// has a key, which takes it to the node of a cluster that keeps our slot.
	scanScript = goredis.NewScript(`#!lua flags=no-writes
local page = redis.call('SCAN', ARGV[1], 'MATCH', ARGV[2], 'COUNT', 1000)
table.insert(page[2], 1, page[1])
return page[2]`)
	globMarks = regexp.MustCompile(`[*?\[\]\\]`)
)

// ValueNames implements [driver.ValueLister]. Values have no index, so it scans the server's keys, a page at a time.
func (l *lease) ValueNames(ctx context.Context, prefix string) (names []string, err error) {
	start := l.value("")
	pattern := globMarks.ReplaceAllString(start+prefix, `\$0`) + "*"
	for cursor := "0"; ; {
		reply, err := l.eval(ctx, l.calls, scanScript, []string{start}, cursor, pattern).StringSlice()
		if err != nil {
			return nil, err
		}
		for _, key := range reply[1:] {
			names = append(names, strings.TrimPrefix(key, start))
		}
		if cursor = reply[0]; cursor == "0" {
			return names, nil
		}
	}
}
