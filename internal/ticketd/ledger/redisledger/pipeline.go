package redisledger

import (
	"context"

	"github.com/redis/go-redis/v9"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/convoy"
)

const (
	crowd = 4 // how many scripts go to the servers singly
	lanes = 2
)

type evaluation struct {
	script *redis.Script
	keys   []string
	args   []any
}

// run evaluates a script on the first n of a ledger's keys. In a crowd, it
// shares a pipeline with whatever else waits for its shard.
func (s *Store) run(ctx context.Context, script *redis.Script, name string, n int, args ...any) *redis.Cmd {
	keys := s.keys(name)[:n]
	defer s.running.Add(-1)
	if s.running.Add(1) <= crowd {
		return script.Run(ctx, s.client, keys, args...)
	}
	cmd, err := s.pipelines[s.shardOf(name)].Do(ctx, evaluation{script, keys, args})
	if err != nil {
		return redis.NewCmdResult(nil, err)
	}
	return cmd
}

func (s *Store) evaluate(ctx context.Context, group []*convoy.Call[evaluation, *redis.Cmd]) {
	pipe := s.client.Pipeline()
	for _, call := range group {
		e := call.Request
		call.Answer = e.script.EvalSha(ctx, pipe, e.keys, e.args...)
	}
	_, _ = pipe.Exec(ctx) // each command has its own error
	for _, call := range group {
		if e := call.Request; redis.HasErrorPrefix(call.Answer.Err(), "NOSCRIPT") {
			call.Answer = e.script.Eval(ctx, pipe, e.keys, e.args...)
		}
	}
	_, _ = pipe.Exec(ctx) // does nothing if there is nothing to send
}
