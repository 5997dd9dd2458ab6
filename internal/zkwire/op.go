package zkwire

import (
	"crypto/sha1"
	"encoding/base64"
	"time"
)

// opcode is the type of a request, as in ZooKeeper's ZooDefs.
type opcode int32

const (
	opError           opcode = -1 // only in the reply to a transaction
	opCreate          opcode = 1
	opDelete          opcode = 2
	opExists          opcode = 3
	opGetData         opcode = 4
	opSetData         opcode = 5
	opGetChildren     opcode = 8
	opSync            opcode = 9
	opPing            opcode = 11
	opCheck           opcode = 13
	opMulti           opcode = 14
	opCreate2         opcode = 15 // the reply to a container's creation within a transaction
	opRemoveWatches   opcode = 18
	opCreateContainer opcode = 19
	opAuth            opcode = 100
	opSASL            opcode = 102
	opGetEphemerals   opcode = 103
	opCloseSession    opcode = -11
)

// Mode says how long a node lasts, and how it is named.
type Mode int32

// The modes of a node.
const (
	Persistent          Mode = 0
	Ephemeral           Mode = 1 // goes with the session
	EphemeralSequential Mode = 3 // and the server adds ten digits to its name
	Container           Mode = 4 // the server deletes it some time after its last child
)

// AnyVersion matches every version of a node.
const AnyVersion = -1

// Identity is someone whom a node's ACL grants every permission.
type Identity struct{ Scheme, ID string }

// Anyone is the identity that every client has.
func Anyone() Identity { return Identity{"world", "anyone"} }

// Creator stands for the identities that the connection which creates a node has proved.
func Creator() Identity { return Identity{Scheme: "auth"} }

// DigestUser is the identity that [Config.Digest] proves.
func DigestUser(user, password string) Identity {
	sum := sha1.Sum([]byte(user + ":" + password))
	return Identity{"digest", user + ":" + base64.StdEncoding.EncodeToString(sum[:])}
}

// Op is a request. What it refers to must not change once it has been passed to a [Session].
type Op struct {
	code    opcode
	watch   bool
	version int32
	mode    Mode
	kind    watchKind // of the watch that it sets or removes
	path    string
	data    []byte
	acl     []Identity
	parts   []Op
}

// Create makes a node, and yields its Path.
func Create(path string, data []byte, mode Mode, acl []Identity) Op {
	op := Op{code: opCreate, path: path, data: data, mode: mode, acl: acl}
	if mode == Container {
		op.code = opCreateContainer
	}
	return op
}

// Delete removes a node that has this version and no children.
func Delete(path string, version int32) Op { return Op{code: opDelete, path: path, version: version} }

// Set replaces the data of a node that has this version, and yields its Stat.
func Set(path string, data []byte, version int32) Op {
	return Op{code: opSetData, path: path, data: data, version: version}
}

// Check fails a transaction unless the node has this version. It is valid only within one.
func Check(path string, version int32) Op { return Op{code: opCheck, path: path, version: version} }

// Transaction applies writes and checks, all or none, and yields their results as
// Parts. Its error is that of the part which failed. Even if it only checks, it
// goes through the leader and into the log of a quorum.
func Transaction(parts ...Op) Op { return Op{code: opMulti, parts: parts} }

// Get yields a node's Data and Stat.
func Get(path string) Op { return Op{code: opGetData, path: path, kind: onData} }

// Exists yields a node's Stat, or fails with [ErrNoNode].
func Exists(path string) Op { return Op{code: opExists, path: path, kind: onData} }

// Children yields the Names of a node's children, in no order.
func Children(path string) Op { return Op{code: opGetChildren, path: path, kind: onChildren} }

// Ephemerals yields as Names the paths of all of the session's ephemeral nodes.
func Ephemerals() Op { return Op{code: opGetEphemerals, path: "/"} }

// Sync makes later reads see all that the leader has taken on so far.
func Sync() Op { return Op{code: opSync, path: "/"} }

// Watched makes a Get, Exists or Children yield a Watch too, which fires when
// the answer changes. Of the three, only Exists can watch a missing node.
func (op Op) Watched() Op {
	op.watch = true
	return op
}

// Path returns the path that a request concerns.
func (op Op) Path() string { return op.path }

// Result is the answer to an [Op]. Each function that makes an Op says which fields it yields.
type Result struct {
	Err error
	// Zxid is that of the last transaction which the server had applied when it
	// answered. A server answers each write before it applies the next, so for a
	// write it is the write's own.
	Zxid  int64
	Path  string
	Data  []byte
	Stat  Stat
	Names []string
	Parts []Result
	// Watch is never nil for a watched request. If it could not be set, it has fired.
	Watch *Watch
}

// Stat describes a node.
type Stat struct {
	Czxid, Mzxid int64 // of the transactions that created it, and that last set its data
	createdMilli int64
	Version      int32 // how often its data was set
	NumChildren  int32
}

// Created is when the node was made, by the leader's clock.
func (s Stat) Created() time.Time { return time.UnixMilli(s.createdMilli) }
