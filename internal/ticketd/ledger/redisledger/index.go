package redisledger

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// List implements ledger.Store.
func (s *Store) List(ctx context.Context, after string, limit int) ([]string, error) {
	if limit <= 0 {
		return nil, nil
	}
	names, err := gather(ctx, s, func(pipe redis.Pipeliner, shard int) func() []string {
		return pipe.ZRangeByLex(ctx, shardKey(shard, "names"), &redis.ZRangeBy{Min: "(" + after, Max: "+", Count: int64(limit)}).Val
	})
	if err != nil {
		return nil, fmt.Errorf("list ledgers: %w", err)
	}
	slices.Sort(names)
	return names[:min(limit, len(names))], nil
}

// Due implements ledger.Store.
func (s *Store) Due(ctx context.Context, until time.Time) ([]ledger.Deadline, error) {
	span := &redis.ZRangeBy{Min: "0", Max: strconv.FormatInt(until.UnixMilli(), 10)}
	members, err := gather(ctx, s, func(pipe redis.Pipeliner, shard int) func() []redis.Z {
		return pipe.ZRangeByScoreWithScores(ctx, shardKey(shard, "deadlines"), span).Val
	})
	if err != nil {
		return nil, fmt.Errorf("read deadlines: %w", err)
	}
	due := make([]ledger.Deadline, len(members))
	for i, m := range members {
		due[i] = ledger.Deadline{Name: fmt.Sprint(m.Member), At: ledger.FromMillis(int64(m.Score))}
	}
	slices.SortFunc(due, func(a, b ledger.Deadline) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Name, b.Name)) })
	return due, nil
}

// gather asks every shard, in one round trip to each server.
func gather[T any](ctx context.Context, s *Store, ask func(pipe redis.Pipeliner, shard int) (result func() []T)) ([]T, error) {
	pipe := s.client.Pipeline()
	results := make([]func() []T, s.shards)
	for shard := range results {
		results[shard] = ask(pipe, shard)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, err
	}
	var all []T
	for _, result := range results {
		all = append(all, result()...)
	}
	return all, nil
}
