package redisledger

import (
	"context"
	"slices"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/convoy"
)

// A commit within these bounds may share a script with others. A whole group of
// them stays within the 8,000 values that Lua can pass to a command.
const (
	smallEntries = 16
	smallBytes   = 64 << 10
)

// A commit is its own part of the keys and arguments of commit.lua.
type commit struct {
	keys []string
	args []any
}

// Commit implements ledger.Store.
func (s *Store) Commit(ctx context.Context, writes ...ledger.Write) error {
	return ledger.Commit(ctx, s, s.send, writes)
}

func (s *Store) send(ctx context.Context, writes []ledger.Write) (written bool, err error) {
	shard, c := s.LogOf(writes[0].Ledger), s.newCommit(writes)
	defer s.running.Add(-1)
	if s.running.Add(1) > crowd && canShare(writes) {
		return s.shards[shard].commits.Do(ctx, c)
	}
	alone := convoy.Call[commit, bool]{Request: c}
	s.commitGroup(ctx, shard, []*convoy.Call[commit, bool]{&alone})
	if alone.Answer && writes[0].Remove { // the script writes nothing if all the ledgers had been removed before
		return true, s.syncAfterRestart(ctx, shard)
	}
	return alone.Answer, alone.Err
}

// canShare leaves out removals, which a full server accepts only if no append comes before them.
func canShare(writes []ledger.Write) bool {
	entries, size := 0, 0
	for _, w := range writes {
		entries, size = entries+len(w.Entries), size+w.Size()
	}
	return entries <= smallEntries && size <= smallBytes && !slices.ContainsFunc(writes, func(w ledger.Write) bool { return w.Remove })
}

// commitGroup sends commits as one script, which costs the server far less than one for each.
func (s *Store) commitGroup(ctx context.Context, shard int, group []*convoy.Call[commit, bool]) {
	keys := append(make([]string, 0, 2+len(group)), s.shards[shard].log, s.shards[shard].deadlines)
	args := make([]any, 0, 9*len(group))
	for _, call := range group {
		keys, args = append(keys, call.Request.keys...), append(args, call.Request.args...)
	}
	defer s.links.Watch(ctx)()
	refused, err := s.scripts.commit.Run(ctx, s.client, keys, args...).Int64Slice()
	for i, call := range group {
		call.Answer, call.Err = err == nil && !slices.Contains(refused, int64(i)), err
	}
}

func (s *Store) newCommit(writes []ledger.Write) commit {
	logID := ledger.NewLogID()
	c := commit{make([]string, len(writes)), append(make([]any, 0, 1+8*len(writes)), len(writes))}
	for i, w := range writes {
		c.keys[i], c.args = s.ledgerKey(w.Ledger), appendWrite(c.args, w, logID)
	}
	return c
}

// appendWrite adds a write to the arguments of commit.lua.
func appendWrite(args []any, w ledger.Write, logID int64) []any {
	args = append(args, w.Ledger, w.After.Position, string(w.After.ID[:]), ledger.ToMillis(w.Deadline), len(w.Entries))
	if w.Remove {
		return append(args, formatChange(logID, removal, w.Ledger, w.After))
	}
	first := w.After.Position + 1
	for i, e := range w.Entries {
		args = append(args, first+int64(i), appendRecord(make([]byte, 0, headerSize+len(e.Payload)), e, first+int64(i)))
	}
	for i, e := range w.Entries {
		args = append(args, formatChange(logID, growth, w.Ledger, ledger.Mark{Position: first + int64(i), ID: e.ID}))
	}
	return args
}
