package zkwire

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

var errMalformed = errors.New("its answer is not ZooKeeper's")

// readFrame reads the next frame, of at most limit bytes. The decoder is valid until the next read.
func readFrame(in *bufio.Reader, limit int) (decoder, error) {
	head, err := in.Peek(4)
	if err != nil {
		return decoder{}, err
	}
	size := int64(binary.BigEndian.Uint32(head))
	if size > int64(limit) {
		return decoder{}, fmt.Errorf("%w, or is over %d bytes", errMalformed, limit)
	}
	var frame []byte
	if whole := 4 + int(size); whole <= in.Size() {
		frame, err = in.Peek(whole)
		_, _ = in.Discard(len(frame)) // it is in the buffer
	} else {
		frame = make([]byte, whole)
		_, err = io.ReadFull(in, frame)
	}
	if err != nil {
		return decoder{}, err
	}
	return decoder{in: frame[4:]}, nil
}

// decoder reads what an [encoder] writes. After its first failure it yields zeros.
type decoder struct {
	in  []byte
	err error
}

func (d *decoder) fail() { d.in, d.err = nil, errMalformed }

func (d *decoder) take(n int) []byte {
	if n > len(d.in) {
		d.fail()
		return make([]byte, n)
	}
	taken := d.in[:n]
	d.in = d.in[n:]
	return taken
}

func (d *decoder) int32() int32   { return int32(binary.BigEndian.Uint32(d.take(4))) }
func (d *decoder) int64() int64   { return int64(binary.BigEndian.Uint64(d.take(8))) }
func (d *decoder) bool() bool     { return d.take(1)[0] != 0 }
func (d *decoder) string() string { return string(d.take(d.length(1))) }
func (d *decoder) bytes() []byte  { return bytes.Clone(d.take(d.length(1))) }

// length reads how many items follow, and checks that there is room for them. Null is -1.
func (d *decoder) length(leastItemSize int) int {
	n := int(d.int32())
	if n < -1 || n > len(d.in)/leastItemSize {
		d.fail()
		return 0
	}
	return max(n, 0)
}

func (d *decoder) strings() []string {
	list := make([]string, d.length(4))
	for i := range list {
		list[i] = d.string()
	}
	return list
}

func (d *decoder) stat() (s Stat) {
	s.Czxid, s.Mzxid, s.createdMilli = d.int64(), d.int64(), d.int64()
	d.take(8) // when it was modified
	s.Version = d.int32()
	d.take(4 + 4 + 8 + 4) // the versions of its children and its ACL, its owner and its size
	s.NumChildren = d.int32()
	d.take(8) // the zxid of the last change to its children
	return s
}

// header starts every frame from the server, after the handshake.
type header struct {
	xid  int32
	zxid int64
	code Code
}

func (d *decoder) header() header { return header{d.int32(), d.int64(), Code(d.int32())} }

// reply reads the rest of the answer to op.
func (d *decoder) reply(h header, op *Op, r *Result) {
	switch r.Zxid = h.zxid; {
	case h.code != 0:
		r.Err = h.code
	case op.code == opMulti:
		d.parts(len(op.parts), r)
	default:
		d.body(op.code, r)
	}
}

func (d *decoder) body(code opcode, r *Result) {
	switch code {
	case opCreate:
		r.Path = d.string()
	case opCreate2, opCreateContainer:
		r.Path, r.Stat = d.string(), d.stat()
	case opExists, opSetData:
		r.Stat = d.stat()
	case opGetData:
		r.Data, r.Stat = d.bytes(), d.stat()
	case opGetChildren, opGetEphemerals:
		r.Names = d.strings()
	case opSASL:
		r.Data = d.bytes()
	case opError:
		if code := Code(d.int32()); code != 0 {
			r.Err = code
		}
	default: // there is no body, or none of use
	}
}

// parts reads the answer to a transaction. If it failed, the parts before the
// one at fault report no error, and those after it report a filler.
func (d *decoder) parts(n int, r *Result) {
	r.Parts = make([]Result, n)
	for i := range r.Parts {
		code, last, _ := opcode(d.int32()), d.bool(), d.int32()
		if last {
			d.fail()
		}
		part := &r.Parts[i]
		part.Zxid = r.Zxid
		if d.body(code, part); r.Err == nil {
			r.Err = part.Err
		}
	}
}

// event reads the rest of a frame that tells of a watch.
func (d *decoder) event() (change eventType, path string) {
	change = eventType(d.int32())
	d.take(4) // the state of the connection
	return change, d.string()
}
