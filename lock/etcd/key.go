package etcd

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// A claim has a slot, PREFIX/NAME/LEASE.claim-N, and one or two keys under its owner's lease:
//
//	SLOT                    SHAPE JOINED NOTE    any claim but a candidate
//	SLOT.candidate.JOINED   NOTE                 etcd's elections publish the whole value
//	SLOT.broken                                  the mark that Break leaves
//
// LEASE is the owner's first, in hex, and JOINED in Unix milliseconds. Package concurrency's key is NAME/LEASE.
const (
	slotInfix      = ".claim-"
	candidateInfix = ".candidate."
	brokenSuffix   = ".broken"
	valuesFolder   = "_ticketlock-values/"
)

func (b *Backend) folder(name string) string { return b.config.Prefix + name + "/" }

// slotEnd is the end of the range that holds a slot's keys.
func slotEnd(slot string) string { return slot + "/" }

// slotOf returns the slot that one of our keys belongs to.
func slotOf(key string) string {
	start := strings.LastIndexByte(key, '/') + 1
	lease, rest, _ := strings.Cut(key[start:], ".")
	number, _, _ := strings.Cut(rest, ".")
	return key[:min(len(key), start+len(lease)+1+len(number))]
}

func claimKey(slot string, shape driver.Shape, joined time.Time) string {
	if shape.Kind == driver.Candidate {
		return slot + candidateInfix + strconv.FormatInt(joined.UnixMilli(), 10)
	}
	return slot
}

func claimValue(c driver.Change, joined time.Time) string {
	if c.Shape.Kind == driver.Candidate {
		return string(c.Note)
	}
	return fmt.Sprintf("%s %d %s", c.Shape, joined.UnixMilli(), c.Note)
}

// handle is a [driver.Claim.Key]. A slot is used again and again, so it also says which write is meant.
func handle(key string, written int64) string { return strconv.FormatInt(written, 10) + " " + key }

func parseHandle(handle string) (key string, written int64) {
	revision, key, _ := strings.Cut(handle, " ")
	written, _ = strconv.ParseInt(revision, 10, 64)
	return key, written
}

// parseClaim reads a key, unless it is no claim: a mark, or some program's data.
func parseClaim(kv *mvccpb.KeyValue) (r driver.Record, ok bool) {
	key := string(kv.Key)
	last := key[strings.LastIndexByte(key, '/')+1:]
	_, rest, ours := strings.Cut(last, slotInfix)
	if kv.Lease == 0 || strings.HasSuffix(rest, brokenSuffix) || !ours && last != strconv.FormatInt(kv.Lease, 16) {
		return r, false
	}
	r.Key, r.Serial, r.Note = handle(key, kv.ModRevision), kv.CreateRevision, kv.Value
	switch _, joined, candidate := strings.Cut(rest, candidateInfix); {
	case candidate:
		r.Shape, r.Age = driver.Candidate.Shape(), age(joined)
	case ours:
		shape, value, _ := bytes.Cut(kv.Value, []byte(" "))
		joined, note, _ := bytes.Cut(value, []byte(" "))
		r.Shape, r.Age, r.Note = driver.ParseShape(string(shape)), age(string(joined)), note
	case len(kv.Value) > 0:
		r.Shape, r.Foreign, r.Recipe = driver.Candidate.Shape(), true, "etcd's Election"
	default:
		r.Shape, r.Foreign, r.Recipe = driver.Mutex.Shape(), true, "etcd's Mutex"
	}
	return r, true
}

func age(joined string) time.Duration {
	milliseconds, err := strconv.ParseInt(joined, 10, 64)
	if err != nil {
		return 0
	}
	return time.Since(time.UnixMilli(milliseconds))
}

// parseQueue returns the claims among the keys under folder, first to last.
// The keys must be sorted. Those of longer names lie among them, and are left out.
func parseQueue(folder string, kvs []*mvccpb.KeyValue) []driver.Record {
	var queue []driver.Record
	for _, kv := range kvs {
		if child, inFolder := bytes.CutPrefix(kv.Key, []byte(folder)); !inFolder || bytes.IndexByte(child, '/') >= 0 {
			continue
		}
		if r, ok := parseClaim(kv); ok {
			_, r.Broken = slices.BinarySearchFunc(kvs, slotOf(string(kv.Key))+brokenSuffix, compareKey)
			queue = append(queue, r)
		}
	}
	slices.SortFunc(queue, func(a, b driver.Record) int { return cmp.Compare(a.Serial, b.Serial) })
	return queue
}

func compareKey(kv *mvccpb.KeyValue, key string) int { return strings.Compare(string(kv.Key), key) }

// claimsBefore returns the claims ahead of the one with this serial, or all and false if it is not there.
func claimsBefore(queue []driver.Record, serial int64) (ahead []driver.Claim, found bool) {
	for _, r := range queue {
		if r.Serial == serial {
			return ahead, true
		}
		ahead = append(ahead, r.Claim)
	}
	return ahead, false
}
