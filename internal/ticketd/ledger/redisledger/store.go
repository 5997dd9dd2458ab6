// Package redisledger keeps ledgers in Redis: one server, Sentinel or Cluster.
//
// Ledgers are dealt by name to shards. All keys of shard N share a cluster
// slot, so that one script can change a ledger and its indexes together:
//
//	ticketd:{N}:ledger:NAME  hash: head, id, deadline, and a record per position
//	ticketd:{N}:names        sorted set of the shard's ledgers
//	ticketd:{N}:deadlines    sorted set of those with a deadline, scored by it
//
// A record is the entry's id, its checksum in four big-endian bytes, and its
// payload.
package redisledger

import (
	"context"
	_ "embed" // for the scripts
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/convoy"
)

var (
	//go:embed append.lua
	appendLua string
	//go:embed read.lua
	readLua string
	//go:embed remove.lua
	removeLua string
)

const (
	idSize     = len(ledger.ID{})
	headerSize = idSize + 4
)

// A Store is a ledger.Store in Redis.
type Store struct {
	client                                 redis.UniversalClient
	shards                                 int
	appendScript, readScript, removeScript *redis.Script
	// Each shard has its own pipelines, so that a silent node of a cluster holds up no other.
	pipelines []*convoy.Convoy[evaluation, *redis.Cmd]
	running   atomic.Int32 // calls of run
}

var _ ledger.Store = (*Store)(nil)

func shardKey(shard int, suffix string) string {
	return "ticketd:{" + strconv.Itoa(shard) + "}:" + suffix
}

func (s *Store) shardOf(name string) int {
	return int(crc32.ChecksumIEEE([]byte(name)) % uint32(s.shards))
}

// keys returns the ledger's key and then those of its shard's indexes.
func (s *Store) keys(name string) []string {
	shard := s.shardOf(name)
	return []string{shardKey(shard, "ledger:"+name), shardKey(shard, "names"), shardKey(shard, "deadlines")}
}

// Append implements ledger.Store.
func (s *Store) Append(ctx context.Context, name string, a ledger.Append) error {
	return ledger.Annotate(s.append(ctx, name, a), "append to", name, a.After)
}

func (s *Store) append(ctx context.Context, name string, a ledger.Append) error {
	if err := errors.Join(ledger.CheckName(name), a.Check()); err != nil {
		return err
	}
	args := append(make([]any, 0, 4+len(a.Entries)), name, a.After.Position, a.After.ID[:], ledger.ToMillis(a.Deadline))
	for i, e := range a.Entries {
		record := append(make([]byte, 0, headerSize+len(e.Payload)), e.ID[:]...)
		record = binary.BigEndian.AppendUint32(record, e.Checksum(a.After.Position+1+int64(i)))
		args = append(args, append(record, e.Payload...))
	}
	if written, err := s.run(ctx, s.appendScript, name, 3, args...).Bool(); written || err != nil {
		return err
	}
	return a.Outcome(s.read(ctx, name, a.After, 1))
}

// Read implements ledger.Store.
func (s *Store) Read(ctx context.Context, name string, after ledger.Mark, maxBytes int) (ledger.Page, error) {
	page, err := s.read(ctx, name, after, max(maxBytes, 1))
	if err != nil {
		return ledger.Page{}, ledger.Annotate(err, "read", name, after)
	}
	return page, nil
}

func (s *Store) read(ctx context.Context, name string, after ledger.Mark, maxBytes int) (ledger.Page, error) {
	page := ledger.Page{After: after}
	if err := errors.Join(ledger.CheckName(name), after.Check()); err != nil {
		return page, err
	}
	reply, err := s.run(ctx, s.readScript, name, 1, after.Position, ledger.MaxEntries, maxBytes).StringSlice()
	if err != nil {
		return page, err
	}
	head, headErr := strconv.ParseInt(reply[0], 10, 64)
	deadline, deadlineErr := strconv.ParseInt(reply[1], 10, 64)
	if headErr != nil || deadlineErr != nil {
		return page, ledger.ErrDamaged
	}
	page.Head, page.Deadline = head, ledger.FromMillis(deadline)
	if err := page.Verify(parseID(reply[2])); err != nil {
		return page, err
	}
	return page, addRecords(&page, reply[3:])
}

func addRecords(page *ledger.Page, records []string) error {
	page.Entries = make([]ledger.Entry, 0, len(records))
	for _, r := range records {
		if len(r) < headerSize {
			return ledger.Damaged(page.Last().Position + 1)
		}
		e := ledger.Entry{ID: parseID(r[:idSize]), Payload: []byte(r[headerSize:])}
		if err := page.Add(e, binary.BigEndian.Uint32([]byte(r[idSize:headerSize]))); err != nil {
			return err
		}
	}
	return nil
}

func parseID(s string) (id ledger.ID) {
	copy(id[:], s)
	return id
}

// Head implements ledger.Store.
func (s *Store) Head(ctx context.Context, name string) (ledger.Mark, error) {
	var state struct {
		Head int64  `redis:"head"`
		ID   string `redis:"id"`
	}
	err := ledger.CheckName(name)
	if err == nil {
		err = s.client.HMGet(ctx, s.keys(name)[0], "head", "id").Scan(&state)
	}
	if err != nil {
		return ledger.Mark{}, fmt.Errorf("read the head of ledger %.255q: %w", name, err)
	}
	return ledger.Mark{Position: state.Head, ID: parseID(state.ID)}, nil
}

// Remove implements ledger.Store.
func (s *Store) Remove(ctx context.Context, name string, head ledger.Mark) error {
	return ledger.Annotate(s.remove(ctx, name, head), "remove", name, head)
}

func (s *Store) remove(ctx context.Context, name string, head ledger.Mark) error {
	if err := errors.Join(ledger.CheckName(name), head.Check()); err != nil {
		return err
	}
	if gone, err := s.run(ctx, s.removeScript, name, 3, name, head.Position, head.ID[:]).Bool(); gone || err != nil {
		return err
	}
	return ledger.ErrConflict
}

// Close implements ledger.Store.
func (s *Store) Close() error {
	err := s.client.Close() // which ends the calls under way
	for _, p := range s.pipelines {
		p.Close()
	}
	return err
}
