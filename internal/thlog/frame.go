// Package thlog is the format of input logs, as docs/log-format.md describes
// it. It turns records into bytes and back, and knows nothing of files,
// stores or any game's code.
package thlog

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
)

// A Kind says what a record holds.
type Kind uint8

// The kinds of record.
const (
	KindHeader    Kind = 1
	KindKeyframe  Kind = 2
	KindTicks     Kind = 3
	KindEnd       Kind = 4
	KindDelivered Kind = 5
)

const (
	// Version is the format version that this package writes. It also reads version 1, whose
	// readers know of no engine revision and would take a later one's steps for a divergence.
	Version = 2
	// MaxPayload is the most that one record holds.
	MaxPayload = 1<<28 - 1

	// magic opens each segment. Its first six bytes are no valid frame head,
	// so it can be told from a record anywhere.
	magic        = "THLOG\n"
	preambleSize = len(magic) + 2 + 4
	headSize     = 6
	sumSize      = 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(b []byte) uint32 { return crc32.Checksum(b, castagnoli) }

// A DamageError says where a log's bytes are wrong.
type DamageError struct {
	Offset int64 // of the record that holds the damage
	Reason string
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("the log is damaged in the record at byte %d: %s", e.Offset, e.Reason)
}

func appendPreamble(b []byte) []byte {
	start := len(b)
	b = binary.LittleEndian.AppendUint16(append(b, magic...), Version)
	return binary.LittleEndian.AppendUint32(b, checksum(b[start:]))
}

// beginRecord leaves room for the head that sealRecord fills in.
func beginRecord(b []byte) []byte { return append(b, make([]byte, headSize)...) }

// sealRecord completes the record that starts at b[start:].
func sealRecord(b []byte, start int, kind Kind) []byte {
	head, payload := b[start:start+headSize], b[start+headSize:]
	binary.LittleEndian.PutUint32(head, uint32(len(payload))<<4|uint32(kind))
	binary.LittleEndian.PutUint16(head[4:], uint16(checksum(head[:4])))
	return binary.LittleEndian.AppendUint32(b, checksum(payload))
}

// AppendRecord frames a payload. A header gets the preamble before it.
func AppendRecord(b []byte, kind Kind, payload []byte) []byte {
	if kind == KindHeader {
		b = appendPreamble(b)
	}
	return sealRecord(append(beginRecord(b), payload...), len(b), kind)
}

// A Record is one checked record.
type Record struct {
	Kind    Kind
	Offset  int64  // where it starts; for a header, where its preamble does
	Payload []byte // valid until the next record is read
}

// Damaged blames the record for a payload that cannot be decoded.
func (r Record) Damaged(reason string) error {
	return &DamageError{Offset: r.Offset, Reason: reason}
}

// A Scanner reads records. Its buffer grows with the bytes that arrive, never
// with a length that the log merely claims.
type Scanner struct {
	in   *bufio.Reader
	buf  []byte
	end  int64
	torn bool
	err  error
	// format is the version in the last preamble.
	format int
}

// NewScanner reads from r, which stands at the given offset of a log: 0, or
// where a record starts.
func NewScanner(r io.Reader, offset int64) *Scanner {
	return &Scanner{in: bufio.NewReaderSize(r, 16<<10), end: offset}
}

// Offset is where the last whole record ends.
func (s *Scanner) Offset() int64 { return s.end }

// Examined is, after a DamageError, where the bytes end in which the damage lies:
// those of the record, or only of its head if that is what is wrong.
func (s *Scanner) Examined() int64 { return s.end + int64(len(s.buf)) }

// Torn reports whether the log ended in the middle of a record.
func (s *Scanner) Torn() bool { return s.torn }

// Next returns the next record, or io.EOF after the last whole one.
func (s *Scanner) Next() (Record, error) {
	if s.err != nil {
		return Record{}, s.err
	}
	rec, err := s.next()
	if err == io.EOF { //nolint:errorlint // An EOF that a reader wraps is a failure, not the log's end.
		s.torn = len(s.buf) > 0
	} else if errors.Is(err, io.EOF) {
		err = notTheEnd{err}
	}
	s.err = err
	return rec, err
}

// notTheEnd is a failure that has an io.EOF among its causes, such as a lost
// link. It matches the others.
type notTheEnd struct{ error }

func (e notTheEnd) Is(target error) bool {
	return target != io.EOF && errors.Is(e.error, target)
}

func (s *Scanner) next() (Record, error) {
	s.buf = s.buf[:0]
	rec := Record{Offset: s.end}
	head, err := s.read(headSize)
	if s.end == 0 && string(head) != magic[:len(head)] {
		if err := s.mismatch(rec, head, ""); errors.Is(err, io.EOF) && len(head) == headSize {
			return rec, err
		}
		return rec, errors.New("not a Tickhall log, or damaged at byte 0: it does not start with THLOG")
	}
	if err != nil {
		return rec, err
	}
	opensSegment := string(head) == magic
	if opensSegment {
		if err := s.readVersion(rec); err != nil {
			return rec, err
		}
		if head, err = s.read(headSize); err != nil {
			return rec, err
		}
	}
	if binary.LittleEndian.Uint16(head[4:]) != uint16(checksum(head[:4])) {
		return rec, s.mismatch(rec, head[4:], "its length does not match the length's checksum")
	}
	word := binary.LittleEndian.Uint32(head)
	rec.Kind = Kind(word & 15)
	size := int(word >> 4)
	body, err := s.read(size + sumSize)
	if err != nil {
		return rec, err
	}
	rec.Payload = body[:size]
	if binary.LittleEndian.Uint32(body[size:]) != checksum(rec.Payload) {
		return rec, s.mismatch(rec, body[size:], "its bytes do not match their checksum")
	}
	if rec.Kind < KindHeader || rec.Kind > KindDelivered || opensSegment != (rec.Kind == KindHeader) {
		return rec, rec.Damaged(fmt.Sprintf("a record of kind %d cannot stand here", rec.Kind))
	}
	s.end += int64(len(s.buf))
	return rec, nil
}

func (s *Scanner) readVersion(rec Record) error {
	rest, err := s.read(preambleSize - len(magic))
	if err != nil {
		return err
	}
	if binary.LittleEndian.Uint32(rest[2:]) != checksum(s.buf[:len(magic)+2]) {
		return rec.Damaged("the format version does not match its checksum")
	}
	if s.format = int(binary.LittleEndian.Uint16(rest)); s.format < 1 || s.format > Version {
		return fmt.Errorf("the log has format version %d and this build reads up to version %d: use a newer Tickhall", s.format, Version)
	}
	return nil
}

// read adds n bytes to buf and returns them, or as many as there were.
func (s *Scanner) read(n int) ([]byte, error) {
	start := len(s.buf)
	for end := start + n; len(s.buf) < end; {
		step := min(end-len(s.buf), max(len(s.buf), 4096))
		s.buf = slices.Grow(s.buf, step)
		got, err := s.in.Read(s.buf[len(s.buf) : len(s.buf)+step])
		s.buf = s.buf[:len(s.buf)+got]
		if err != nil && len(s.buf) < end {
			return s.buf[start:], err
		}
	}
	return s.buf[start:], nil
}

// mismatch judges a wrong checksum. A file system that loses power may have
// grown a file without writing to it, so zeros from the checksum to the end
// are a torn tail. Anything else is damage.
func (s *Scanner) mismatch(rec Record, sum []byte, reason string) error {
	if slices.Max(sum) != 0 {
		return rec.Damaged(reason)
	}
	for {
		c, err := s.in.ReadByte()
		if err != nil {
			return err
		}
		if c != 0 {
			return rec.Damaged(reason)
		}
	}
}
