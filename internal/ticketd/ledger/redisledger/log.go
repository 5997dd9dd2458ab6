package redisledger

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// The kinds of change.
const (
	growth  = '+'
	removal = '-'
)

func formatChange(id int64, kind byte, name string, entry ledger.Mark) []byte {
	b := binary.BigEndian.AppendUint64(make([]byte, 0, 48+len(name)), uint64(id))
	b = strconv.AppendInt(append(append(b, entry.ID[:]...), kind), entry.Position, 10)
	return append(append(b, ' '), name...)
}

func parseChange(text string, log int, position int64) (ledger.Change, error) {
	const kindAt = 8 + idSize
	if len(text) > kindAt && (text[kindAt] == growth || text[kindAt] == removal) {
		number, name, _ := strings.Cut(text[kindAt+1:], " ")
		if entry, err := strconv.ParseInt(number, 10, 64); err == nil {
			return ledger.Change{
				Mark:    ledger.LogMark{Log: log, Position: position, ID: changeID(text)},
				Ledger:  name,
				Entry:   ledger.Mark{Position: entry, ID: parseID(text[8:])},
				Removed: text[kindAt] == removal,
			}, nil
		}
	}
	return ledger.Change{}, ledger.LogDamaged(log, position)
}

// changeID returns 0, which is no change's id, for one that is missing.
func changeID(text string) int64 {
	var id [8]byte
	copy(id[:], text)
	return int64(binary.BigEndian.Uint64(id[:]))
}

// logEnd is a position that stands for the end of a log, wherever that is.
const logEnd = -1

// A logReader follows one log through a call.
type logReader struct {
	at     ledger.LogMark
	length int64
}

// Changes implements ledger.Store.
func (s *Store) Changes(ctx context.Context, after ledger.Cursor, maxBytes int) (ledger.ChangePage, error) {
	page, err := s.changes(ctx, after, max(maxBytes, 0))
	if err != nil {
		return ledger.ChangePage{}, fmt.Errorf("read the log of changes: %w", err)
	}
	return page, nil
}

// changes gives each log an equal share of the page. On a cluster, a second
// round trip gives what is left of it to the logs that have more.
func (s *Store) changes(ctx context.Context, after ledger.Cursor, maxBytes int) (page ledger.ChangePage, err error) {
	if err := after.Within(len(s.shards)); err != nil {
		return page, err
	}
	logs := s.logReaders(after)
	if err := s.readLogs(ctx, &page, logs, ledger.MaxEntries, maxBytes); err != nil {
		return page, err
	}
	changesLeft, bytesLeft := ledger.MaxEntries-len(page.Changes), maxBytes
	for _, c := range page.Changes {
		bytesLeft -= len(c.Payload)
	}
	if behind := unfinished(logs); len(s.shards) > 1 && len(behind) > 0 && changesLeft > 0 && (bytesLeft > 0 || maxBytes == 0) {
		if err := s.readLogs(ctx, &page, behind, changesLeft, bytesLeft); err != nil {
			return page, err
		}
	}
	marks := make([]ledger.LogMark, len(logs))
	for i, log := range logs {
		marks[i] = log.at
	}
	page.Next, page.More = after.Advance(marks...), len(unfinished(logs)) > 0
	return page, nil
}

func (s *Store) logReaders(after ledger.Cursor) []*logReader {
	logs := make([]*logReader, len(s.shards))
	for shard := range logs {
		logs[shard] = &logReader{at: after.Mark(shard)}
	}
	return logs
}

func unfinished(logs []*logReader) (behind []*logReader) {
	for _, log := range logs {
		if log.at.Position < log.length {
			behind = append(behind, log)
		}
	}
	return behind
}

func (s *Store) readLogs(ctx context.Context, page *ledger.ChangePage, logs []*logReader, maxChanges, maxBytes int) error {
	all, n := make([]evaluation, len(logs)), len(logs)
	for i, log := range logs {
		shard := &s.shards[log.at.Log]
		all[i] = evaluation{s.scripts.changes, []string{shard.log}, []any{shard.ledgers, log.at.Position, maxChanges / n, (maxBytes + n - 1) / n}}
	}
	for i, cmd := range s.runAll(ctx, all) {
		reply, err := cmd.StringSlice()
		if err == nil {
			err = s.syncAfterRestart(ctx, logs[i].at.Log)
		}
		if err == nil {
			err = logs[i].absorb(page, reply)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// absorb takes a reply of changes.lua. The first log's server gives the clock.
func (r *logReader) absorb(page *ledger.ChangePage, reply []string) error {
	seconds, _ := strconv.ParseInt(reply[0], 10, 64) // the server wrote these numbers
	micros, _ := strconv.ParseInt(reply[1], 10, 64)
	r.length, _ = strconv.ParseInt(reply[2], 10, 64)
	if page.Now.IsZero() {
		page.Now = time.UnixMilli(seconds*1000 + micros/1000)
	}
	if r.at.Position == logEnd {
		r.at.Position, r.at.ID = r.length, changeID(reply[3])
	}
	if r.at.Position > r.length || r.at.Position > 0 && r.at.ID != changeID(reply[3]) {
		return &ledger.LostError{Mark: r.at, Head: r.length}
	}
	page.Changes = slices.Grow(page.Changes, len(reply[4:])/2)
	for rest := reply[4:]; len(rest) > 0; rest = rest[2:] {
		change, err := parseChange(rest[0], r.at.Log, r.at.Position+1)
		if err != nil {
			return err
		}
		if stored, checksum, ok := parseRecord(rest[1]); ok {
			change.Attach(stored, checksum)
		}
		page.Changes, r.at = append(page.Changes, change), change.Mark
	}
	return nil
}

// Status implements ledger.Store.
func (s *Store) Status(ctx context.Context) (ledger.Status, error) {
	var page ledger.ChangePage
	logs := s.logReaders(ledger.Cursor{})
	for _, log := range logs {
		log.at.Position = logEnd
	}
	risk, err := s.failoverRisk(ctx)
	if err == nil {
		err = s.readLogs(ctx, &page, logs, 0, 0)
	}
	if err != nil {
		return ledger.Status{}, fmt.Errorf("read the store's status: %w", err)
	}
	ends := make([]ledger.LogMark, len(logs))
	for i, log := range logs {
		ends[i] = log.at
	}
	return ledger.Status{Now: page.Now, Head: ledger.Cursor{}.Advance(ends...), FailoverRisk: risk}, nil
}
