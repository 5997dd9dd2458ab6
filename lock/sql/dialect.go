package sql

import (
	"context"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"reflect"
	"strings"
)

// dialect is all that differs between the databases.
//
// Messages have no parameters, which would cost a round trip to prepare or
// break behind a pooler. They are made of numbers, checked ids and hex alone.
type dialect struct {
	goDriver reflect.Type
	schema   string   // as an administrator runs it
	install  []string // as we do
	options  []any    // for the Go driver, with every query

	now          string // the database's clock, in microseconds
	instance     string // see [server]
	writable     string // the condition that the server is still the primary
	bytesFormat  string // takes hex digits
	insertNew    string // takes a table and a row, and does nothing if the key exists
	raiseSerials string // takes the least serial that every stripe is to have
	notifyFormat string // takes a payload, and goes before a write; empty where the database cannot notify

	// describeServer selects the fields of [server]: instance, Lineage, Started,
	// Forgetful, Replicated, promoted and synchronous.
	describeServer string

	runWrite  func(ctx context.Context, s *session, statement string) (changed bool, err error)
	runCommit func(ctx context.Context, s *session, lease leaseID, g *group) (listing []string, err error)

	refuses    func(error) bool
	isMissing  func(error) bool // the table or setting is not there
	obstacles  []symptom        // reasons to refuse the server
	weaknesses []symptom        // what Diagnose reports
}

func (d *dialect) bytes(b []byte) string {
	return fmt.Sprintf(d.bytesFormat, hex.EncodeToString(b))
}

func (d *dialect) name(name string) string { return d.bytes([]byte(name)) }

// named is the condition that a claim c is in one of these queues.
func (d *dialect) named(names ...string) string {
	stripes := list(names, func(name string) string { return fmt.Sprint(stripeOf(name)) })
	return fmt.Sprintf("c.stripe IN (%s) AND c.name IN (%s)", stripes, list(names, d.name))
}

func list[T any](items []T, literal func(T) string) string {
	literals := make([]string, len(items))
	for i, item := range items {
		literals[i] = literal(item)
	}
	return strings.Join(literals, ", ")
}

// stripeOf spreads names over a fixed set of counters, so that serials go on
// rising though nothing is kept for a name. It is part of the stored format.
func stripeOf(name string) int { return int(crc32.ChecksumIEEE([]byte(name)) % 4096) }

// isID reports whether id is a UUID as both databases give it back, and so safe between quotes.
func isID(id string) bool {
	for i, c := range []byte(id) {
		dash := i == 8 || i == 13 || i == 18 || i == 23
		if digit := '0' <= c && c <= '9' || 'a' <= c && c <= 'f'; dash && c != '-' || !dash && !digit {
			return false
		}
	}
	return len(id) == 36
}
