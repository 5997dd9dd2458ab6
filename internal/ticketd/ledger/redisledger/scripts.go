package redisledger

import (
	"context"
	"embed"

	"github.com/redis/go-redis/v9"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/convoy"
)

const (
	crowd = 4 // how many scripts go to the servers singly
	lanes = 1 // a server runs one script at a time, so a second lane would only halve the groups
)

//go:embed *.lua
var sources embed.FS

type scripts struct{ commit, read, changes, snapshot, migrate *redis.Script }

func loadScripts() scripts {
	load := func(file string) *redis.Script {
		shared, _ := sources.ReadFile("state.lua") // embedded, so it is there
		own, _ := sources.ReadFile(file)
		return redis.NewScript(string(shared) + string(own))
	}
	return scripts{load("commit.lua"), load("read.lua"), load("changes.lua"), load("snapshot.lua"), load("migrate.lua")}
}

type evaluation struct {
	script *redis.Script
	keys   []string
	args   []any
}

// runOn evaluates a script on a ledger. If the server was put back to a copy of
// format 1 under a running replica, it has to be migrated again first.
func (s *Store) runOn(ctx context.Context, name string, e evaluation) *redis.Cmd {
	cmd := s.run(ctx, s.LogOf(name), e)
	if err := cmd.Err(); err == nil || !redis.HasErrorPrefix(err, "FORMAT1") {
		return cmd
	}
	if err := s.migrate(ctx); err != nil {
		return redis.NewCmdResult(nil, err)
	}
	return s.run(ctx, s.LogOf(name), e)
}

// run evaluates a script. In a crowd, it shares a pipeline with whatever else waits for its shard.
func (s *Store) run(ctx context.Context, shard int, e evaluation) *redis.Cmd {
	defer s.running.Add(-1)
	if s.running.Add(1) <= crowd {
		defer s.links.Watch(ctx)()
		return e.script.Run(ctx, s.client, e.keys, e.args...)
	}
	cmd, err := s.shards[shard].pipelines.Do(ctx, e)
	if err != nil {
		return redis.NewCmdResult(nil, err)
	}
	return cmd
}

func (s *Store) runGroup(ctx context.Context, group []*convoy.Call[evaluation, *redis.Cmd]) {
	all := make([]evaluation, len(group))
	for i, call := range group {
		all[i] = call.Request
	}
	for i, cmd := range s.runAll(ctx, all) {
		group[i].Answer = cmd
	}
}

// runAll evaluates scripts in one round trip to each server. Each command has its own error.
func (s *Store) runAll(ctx context.Context, all []evaluation) []*redis.Cmd {
	defer s.links.Watch(ctx)()
	if len(all) == 1 {
		return []*redis.Cmd{all[0].script.Run(ctx, s.client, all[0].keys, all[0].args...)}
	}
	pipe, cmds := s.client.Pipeline(), make([]*redis.Cmd, len(all))
	for i, e := range all {
		cmds[i] = e.script.EvalSha(ctx, pipe, e.keys, e.args...)
	}
	_, _ = pipe.Exec(ctx)
	for i, e := range all {
		if err := cmds[i].Err(); err != nil && redis.HasErrorPrefix(err, "NOSCRIPT") {
			cmds[i] = e.script.Eval(ctx, pipe, e.keys, e.args...)
		}
	}
	_, _ = pipe.Exec(ctx) // does nothing if there is nothing to send
	return cmds
}
