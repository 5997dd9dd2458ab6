// Package redisledger keeps ledgers in Redis: one server, Sentinel or Cluster.
//
// Ledgers are dealt by name to shards. All keys of shard N share a cluster
// slot, so that one script can change several ledgers and their log together:
//
//	ticketd:{N}:ledger:NAME  hash: last, id, deadline, snapshot, and a record per position
//	ticketd:{N}:deadlines    sorted set of the ledgers with a deadline, scored by it
//	ticketd:{N}:log          list of changes
//	ticketd:{N}:sync         empty; written only to make the server sync
//
// A ledger's field "head" keeps replicas of format 1 from using its key. It also
// stays in place of a removed ledger, beside a "last" of 0.
//
// A record is the entry's id, its checksum in four bytes, and its payload. A
// snapshot is its position in eight bytes, and a record. A change is its own id
// in eight bytes, the entry's id, "+" or for a removal "-", the entry's position
// in decimal, a space and the ledger's name. Binary numbers are big-endian.
package redisledger

import (
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"strconv"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/convoy"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/silence"
)

const (
	idSize     = len(ledger.ID{})
	headerSize = idSize + 4 // of a record
)

// A Store is a ledger.Store in Redis.
type Store struct {
	client  redis.UniversalClient
	shards  []shard
	scripts scripts
	running atomic.Int32 // calls that wait for a script
	links   silence.Watcher

	connections atomic.Int64 // how many have been opened
}

// A shard has its own convoys, so that a silent node of a cluster holds up no other.
type shard struct {
	log, deadlines, ledgers string // keys, and the start of the ledgers' keys

	commits   *convoy.Convoy[commit, bool]
	pipelines *convoy.Convoy[evaluation, *redis.Cmd]
	synced    atomic.Int64 // what Store.connections was at the last syncAfterRestart
}

var _ ledger.Store = (*Store)(nil)

func shardKey(shard int, suffix string) string {
	return "ticketd:{" + strconv.Itoa(shard) + "}:" + suffix
}

// LogOf implements ledger.Store. Each shard has a log.
func (s *Store) LogOf(name string) int {
	if len(s.shards) == 1 {
		return 0
	}
	return int(crc32.ChecksumIEEE([]byte(name)) % uint32(len(s.shards)))
}

func (s *Store) ledgerKey(name string) string { return s.shards[s.LogOf(name)].ledgers + name }

func appendRecord(b []byte, e ledger.Entry, position int64) []byte {
	return append(binary.BigEndian.AppendUint32(append(b, e.ID[:]...), e.Checksum(position)), e.Payload...)
}

func parseRecord(record string) (e ledger.Entry, checksum uint32, ok bool) {
	if len(record) < headerSize {
		return e, 0, false
	}
	e = ledger.Entry{ID: parseID(record), Payload: []byte(record[headerSize:])}
	return e, binary.BigEndian.Uint32([]byte(record[idSize:headerSize])), true
}

func parseID(s string) (id ledger.ID) {
	copy(id[:], s)
	return id
}

// Read implements ledger.Store.
func (s *Store) Read(ctx context.Context, name string, after ledger.Mark, maxBytes int) (ledger.Page, error) {
	page, _, err := s.read(ctx, name, after, ledger.MaxEntries, max(maxBytes, 1))
	if err != nil {
		return ledger.Page{}, ledger.Annotate(err, "read", name, after)
	}
	return page, nil
}

// Head implements ledger.Store.
func (s *Store) Head(ctx context.Context, name string) (ledger.Mark, error) {
	_, head, err := s.read(ctx, name, ledger.Mark{}, 0, 0)
	return head, ledger.Annotate(err, "read the head of", name, ledger.Mark{})
}

func (s *Store) read(ctx context.Context, name string, after ledger.Mark, maxEntries, maxBytes int) (page ledger.Page, head ledger.Mark, err error) {
	if err := errors.Join(ledger.CheckName(name), after.Check()); err != nil {
		return page, head, err
	}
	reply, err := s.runOn(ctx, name,
		evaluation{s.scripts.read, []string{s.ledgerKey(name)}, []any{after.Position, maxEntries, maxBytes}}).StringSlice()
	if err == nil {
		err = s.syncAfterRestart(ctx, s.LogOf(name))
	}
	if err != nil {
		return page, head, err
	}
	last, lastErr := strconv.ParseInt(reply[0], 10, 64)
	deadline, deadlineErr := strconv.ParseInt(reply[2], 10, 64)
	if lastErr != nil || deadlineErr != nil {
		return page, head, ledger.ErrDamaged
	}
	page = ledger.Page{After: after, Head: last, Deadline: ledger.FromMillis(deadline)}
	if err = page.Verify(parseID(reply[3])); err == nil {
		err = addRecords(&page, reply[4:])
	}
	return page, ledger.Mark{Position: last, ID: parseID(reply[1])}, err
}

func addRecords(page *ledger.Page, records []string) error {
	page.Entries = make([]ledger.Entry, 0, len(records))
	for _, record := range records {
		e, checksum, ok := parseRecord(record)
		if !ok {
			return ledger.Damaged(page.Last().Position + 1)
		}
		if err := page.Add(e, checksum); err != nil {
			return err
		}
	}
	return nil
}

// Close implements ledger.Store.
func (s *Store) Close() error {
	err := s.client.Close() // which ends the calls under way
	for i := range s.shards {
		s.shards[i].commits.Close()
		s.shards[i].pipelines.Close()
	}
	return err
}
