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

// Deadlines implements ledger.Store.
func (s *Store) Deadlines(ctx context.Context, until time.Time, limit int) ([]ledger.Deadline, error) {
	if limit <= 0 {
		return nil, nil
	}
	defer s.links.Watch(ctx)()
	span := &redis.ZRangeBy{Min: "0", Max: strconv.FormatInt(until.UnixMilli(), 10), Count: int64(limit)}
	pipe, replies := s.client.Pipeline(), make([]*redis.ZSliceCmd, len(s.shards))
	for shard := range replies {
		replies[shard] = pipe.ZRangeByScoreWithScores(ctx, s.shards[shard].deadlines, span)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, fmt.Errorf("read deadlines: %w", err)
	}
	var due []ledger.Deadline
	for _, reply := range replies {
		for _, m := range reply.Val() {
			due = append(due, ledger.Deadline{Name: fmt.Sprint(m.Member), At: ledger.FromMillis(int64(m.Score))})
		}
	}
	slices.SortFunc(due, func(a, b ledger.Deadline) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Name, b.Name)) })
	return due[:min(limit, len(due))], nil
}
