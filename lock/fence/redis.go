package fence

import (
	"context"
	_ "embed" // for the scripts
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

var (
	//go:embed guard.lua
	guardLua string
	//go:embed command.lua
	commandLua string
)

// A Redis guards keys on one server, Sentinel group or Cluster. Beside each key
// it keeps another, named by Key, that holds the newest token and never
// expires. It is safe for concurrent use.
type Redis struct {
	client  redis.Scripter
	command *Script
}

// NewRedis returns a guard that works through client, which must be a client
// and not a pipeline.
func NewRedis(client redis.Scripter) *Redis {
	g := &Redis{client: client}
	g.command = g.Script(commandLua)
	return g
}

// Do runs one command on one key, in one round trip, unless a higher token has
// been shown for that key. Then the result's error is ErrStale.
func (g *Redis) Do(ctx context.Context, token int64, command, key string, args ...any) *redis.Cmd {
	return g.command.Run(ctx, token, []string{key}, append([]any{command}, args...)...)
}

// A Script is a Lua script that runs only with a current token.
type Script struct {
	client redis.Scripter
	script *redis.Script
}

// Script guards a Lua script, for changing several keys at once. The source
// sees KEYS and ARGV as usual, and cannot begin with #!.
func (g *Redis) Script(source string) *Script {
	return &Script{g.client, redis.NewScript("local function guarded(KEYS, ARGV) " + source + "\nend\n" + guardLua)}
}

// Run runs the script unless a higher token has been shown for any of keys.
// Then the result's error is ErrStale.
func (s *Script) Run(ctx context.Context, token int64, keys []string, args ...any) *redis.Cmd {
	if len(keys) == 0 {
		return redis.NewCmdResult(nil, errors.New("fence: a guarded script needs at least one key"))
	}
	if err := checkToken(token); err != nil {
		return redis.NewCmdResult(nil, err)
	}
	all := slices.Clip(keys)
	for _, key := range keys {
		all = append(all, Key(key))
	}
	cmd := s.script.Run(ctx, s.client, all, append(slices.Clip(args), fmt.Sprintf("%019d", token))...)
	if err := cmd.Err(); err != nil {
		var i, newest int64
		if n, _ := fmt.Sscanf(err.Error(), "STALETOKEN %d %d", &i, &newest); n == 2 && 0 <= i && i < int64(len(keys)) {
			cmd.SetErr(stale(keys[i], token, newest))
		}
	}
	return cmd
}

// Key returns the key that holds the newest token for key. Delete it only when
// no earlier holder can still be running.
//
// On a cluster the two share a slot, unless key is empty or has a closing brace
// and no hash tag; Redis refuses such a key with CROSSSLOT.
func Key(key string) string {
	tag := key
	_, rest, _ := strings.Cut(key, "{")
	if inner, _, closed := strings.Cut(rest, "}"); closed && inner != "" {
		tag = inner
	}
	return "ticketlock-fence:{" + tag + "}:" + key
}
