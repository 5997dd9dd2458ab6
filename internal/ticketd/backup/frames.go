package backup

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// A file is the magic, a version byte, and frames. A frame is a kind, the
// length of its body in four bytes, the body, and the CRC-32 of all kinds,
// lengths and bodies so far, which also exposes a missing frame.
const (
	magic       = "ticketd backup\n"
	fileVersion = 2 // version 1 always has a deadline in a completeFrame

	idSize  = len(ledger.ID{})
	maxBody = idSize + ledger.MaxPayload
)

// lossFrame is an entry of the ledger of losses, as in an entryFrame. These come before any sale.
const lossFrame = 'L'

// Each sale is a saleFrame, its entryFrames, and one of the four that follow.
const (
	saleFrame     = 'S' // its number in four bytes, and its name
	entryFrame    = 'E' // an id and a payload
	completeFrame = 'C' // the ledger's deadline in eight bytes, or nothing if only its entries tell
	archivedFrame = 'A' // only the name and the number are kept
	deletedFrame  = 'D' // only the number is kept, so that it is never used again
	omittedFrame  = 'O' // the sale is not in this backup after all
	endFrame      = 'Z'
)

// A frameWriter keeps its first error, and returns it from every later call.
type frameWriter struct {
	w   *bufio.Writer
	crc uint32
	buf []byte
}

func newFrameWriter(w io.Writer) *frameWriter {
	f := &frameWriter{w: bufio.NewWriterSize(w, 1<<18)}
	f.buf = append([]byte(magic), fileVersion)
	return f
}

func (f *frameWriter) write(kind byte, head, rest []byte) error {
	start := len(f.buf)
	f.buf = binary.BigEndian.AppendUint32(append(f.buf, kind), uint32(len(head)+len(rest)))
	f.buf = append(append(f.buf, head...), rest...)
	f.crc = crc32.Update(f.crc, crc32.IEEETable, f.buf[start:])
	f.buf = binary.BigEndian.AppendUint32(f.buf, f.crc)
	_, err := f.w.Write(f.buf)
	f.buf = f.buf[:0]
	return err
}

func (f *frameWriter) end() error {
	if err := f.write(endFrame, nil, nil); err != nil {
		return err
	}
	return f.w.Flush()
}

type frameReader struct {
	r      *bufio.Reader
	crc    uint32
	offset int64 // of the frame that was read last
	next   int64
}

func newFrameReader(r io.Reader) (*frameReader, error) {
	f := &frameReader{r: bufio.NewReaderSize(r, 1<<18), next: int64(len(magic) + 1)}
	header, err := f.take(len(magic) + 1)
	switch {
	case err != nil && !errors.Is(err, errTruncated):
		return nil, err
	case err != nil || string(header[:len(magic)]) != magic:
		return nil, errors.New("it is not a ticketd backup")
	case header[len(magic)] < 1 || header[len(magic)] > fileVersion:
		return nil, fmt.Errorf("it is a backup of version %d, and this release reads versions up to %d", header[len(magic)], fileVersion)
	}
	return f, nil
}

var errTruncated = errors.New("the backup is cut short or damaged")

func (f *frameReader) take(n int) ([]byte, error) {
	b := make([]byte, n)
	_, err := io.ReadFull(f.r, b)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, fmt.Errorf("%w after byte %d", errTruncated, f.offset)
	}
	return b, err
}

// read returns the next frame. The body is the caller's.
func (f *frameReader) read() (kind byte, body []byte, err error) {
	f.offset = f.next
	header, err := f.take(5)
	if err != nil {
		return 0, nil, err
	}
	size := int64(binary.BigEndian.Uint32(header[1:]))
	if size > int64(maxBody) {
		return 0, nil, f.damaged()
	}
	if body, err = f.take(int(size) + 4); err != nil {
		return 0, nil, err
	}
	f.crc = crc32.Update(crc32.Update(f.crc, crc32.IEEETable, header), crc32.IEEETable, body[:size])
	if f.crc != binary.BigEndian.Uint32(body[size:]) {
		return 0, nil, f.damaged()
	}
	f.next += 5 + size + 4
	return header[0], body[:size], nil
}

// finish checks that nothing follows the endFrame, as in two files joined.
func (f *frameReader) finish() error {
	_, err := f.r.Peek(1)
	if errors.Is(err, io.EOF) {
		return nil
	}
	if err == nil {
		return fmt.Errorf("the backup ends at byte %d, and the file goes on", f.next)
	}
	return err
}

func (f *frameReader) damaged() error {
	return fmt.Errorf("the backup is damaged in the record at byte %d", f.offset)
}
