package zkwire

import "encoding/binary"

// allPermissions is read, write, create, delete and admin.
const allPermissions = 31

// encoder appends in ZooKeeper's format, Jute: numbers are big-endian, and a
// string, a buffer or a list follows its length.
type encoder struct{ out []byte }

func (e *encoder) int32(n int32) { e.out = binary.BigEndian.AppendUint32(e.out, uint32(n)) }
func (e *encoder) int64(n int64) { e.out = binary.BigEndian.AppendUint64(e.out, uint64(n)) }

func (e *encoder) bool(b bool) {
	if b {
		e.out = append(e.out, 1)
	} else {
		e.out = append(e.out, 0)
	}
}

func (e *encoder) string(s string) {
	e.int32(int32(len(s)))
	e.out = append(e.out, s...)
}

func (e *encoder) bytes(b []byte) {
	e.int32(int32(len(b)))
	e.out = append(e.out, b...)
}

// frame appends what write appends, behind its length. If that is over
// [MaxRequest] it appends nothing, and reports false.
func (e *encoder) frame(write func()) bool {
	start := len(e.out)
	e.int32(0)
	write()
	size := len(e.out) - start - 4
	if size > MaxRequest {
		e.out = e.out[:start]
		return false
	}
	binary.BigEndian.PutUint32(e.out[start:], uint32(size))
	return true
}

// request appends one frame. The reply will quote its xid.
func (e *encoder) request(xid int32, op *Op) bool {
	return e.frame(func() {
		e.int32(xid)
		e.int32(int32(op.code))
		e.body(op)
	})
}

func (e *encoder) body(op *Op) {
	switch op.code {
	case opCreate, opCreateContainer:
		e.string(op.path)
		e.bytes(op.data)
		e.acl(op.acl)
		e.int32(int32(op.mode))
	case opDelete, opCheck:
		e.string(op.path)
		e.int32(op.version)
	case opSetData:
		e.string(op.path)
		e.bytes(op.data)
		e.int32(op.version)
	case opExists, opGetData, opGetChildren:
		e.string(op.path)
		e.bool(op.watch)
	case opSync, opGetEphemerals:
		e.string(op.path)
	case opRemoveWatches:
		e.string(op.path)
		e.int32(int32(op.kind))
	case opMulti:
		for i := range op.parts {
			e.partHeader(op.parts[i].code, false)
			e.body(&op.parts[i])
		}
		e.partHeader(opError, true)
	case opAuth:
		e.int32(0)
		e.string("digest")
		e.bytes(op.data)
	case opSASL:
		e.bytes(op.data)
	default: // a ping and a goodbye have no body
	}
}

func (e *encoder) acl(acl []Identity) {
	e.int32(int32(len(acl)))
	for _, who := range acl {
		e.int32(allPermissions)
		e.string(who.Scheme)
		e.string(who.ID)
	}
}

func (e *encoder) partHeader(code opcode, last bool) {
	e.int32(int32(code))
	e.bool(last)
	e.int32(-1) // the place of an error in the reply
}
