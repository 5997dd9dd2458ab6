// Package zkwire is a small client for ZooKeeper 3.6 and later.
//
// A [Session] is one ZooKeeper session for life. It moves to another server when
// its connection breaks, but when the server ends it, it is over: no request is
// ever sent on a session other than the one that it was meant for.
//
// Requests are applied and answered in the order in which they were sent, and
// none is sent twice. A request waits for a connection while its context lasts.
// If it then fails, [Rejected] says whether the server is known to have changed
// nothing. Otherwise a write may have landed, or may yet.
package zkwire

// The sizes that a server allows, unless its jute.maxbuffer was lowered from 1 MiB.
const (
	// MaxRequest is the most bytes in one request. A server hangs up at 1 MiB,
	// and a transaction can grow on its way to the log, so this leaves room.
	MaxRequest = 512 << 10
	// MaxReply is the most bytes in one reply, which is about a million children.
	MaxReply = 64 << 20
	// MaxEphemeralBytes is the most that the paths of a session's ephemeral nodes
	// may add up to, counting four more bytes for each. The caller must keep to it.
	// A server logs them in one record when the session ends, and can never start
	// again if that record is too long to read back (ZOOKEEPER-4306).
	MaxEphemeralBytes = 1_000_000
)
