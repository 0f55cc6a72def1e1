package cluster

import (
	"encoding/binary"
	"errors"

	"github.com/tickhall/tickhall/internal/storage"
)

// A log is the messages on one subject. Each begins with an envelope that says
// how the log stood before it, so the last message alone tells who may write,
// how long the log is and where to resume, and a reader can tell that it has
// missed nothing.
type envelope struct {
	kind   kind
	last   bool // the final part of a chunk
	before position
}

// A kind is a storage.ChunkKind, for a part of such a chunk, or one of these.
type kind uint8

const (
	claimKind  kind = 0x10 // the data tells rivals apart
	finishKind kind = 0x11

	lastFlag = 0x80
)

// A mark is where a chunk begins.
type mark struct {
	after  uint64 // the stream sequence of the log's message before it
	offset uint64 // the bytes of whole chunks before it
}

// A position is the state of a log between two messages.
type position struct {
	epoch      uint64
	seq        uint64 // of the log's last message, in its stream
	chunk      mark   // the next chunk, or the one that is partly there
	partial    uint64 // how many of that chunk's bytes are there
	segment    mark   // the last whole Segment
	checkpoint uint64 // mark.after of the last whole Checkpoint or Segment
}

func (p *position) numbers() [8]*uint64 {
	return [...]*uint64{
		&p.epoch, &p.seq, &p.chunk.after, &p.chunk.offset, &p.partial,
		&p.segment.after, &p.segment.offset, &p.checkpoint,
	}
}

// after is the position once this envelope is stored at seq with n bytes of data.
func (e envelope) after(seq uint64, n int) position {
	p := e.before
	p.seq = seq
	if e.kind < claimKind {
		p.partial += uint64(n)
		if !e.last {
			return p
		}
		switch storage.ChunkKind(e.kind) {
		case storage.Segment:
			p.segment, p.checkpoint = p.chunk, p.chunk.after
		case storage.Checkpoint:
			p.checkpoint = p.chunk.after
		}
		p.chunk.offset += p.partial
	}
	// A claim abandons the chunk that an earlier writer left unfinished.
	p.chunk.after, p.partial = seq, 0
	return p
}

func (e envelope) append(dst []byte) []byte {
	first := byte(e.kind)
	if e.last {
		first |= lastFlag
	}
	dst = append(dst, first)
	for _, n := range e.before.numbers() {
		dst = binary.AppendUvarint(dst, *n)
	}
	return dst
}

// A message is one of a log's, decoded.
type message struct {
	envelope
	stored // with Data past the envelope
}

func (m message) position() position { return m.after(m.Seq, len(m.Data)) }

var errForeign = errors.New("its subject holds a message that is not part of a log")

func decodeMessage(s stored) (message, error) {
	if len(s.Data) == 0 {
		return message{}, errForeign
	}
	e := envelope{kind: kind(s.Data[0] &^ lastFlag), last: s.Data[0]&lastFlag != 0}
	if e.kind > kind(storage.Segment) && e.kind != claimKind && e.kind != finishKind {
		return message{}, errForeign
	}
	s.Data = s.Data[1:]
	for _, number := range e.before.numbers() {
		var n int
		if *number, n = binary.Uvarint(s.Data); n <= 0 {
			return message{}, errForeign
		}
		s.Data = s.Data[n:]
	}
	if e.before.seq >= s.Seq {
		return message{}, errForeign
	}
	return message{e, s}, nil
}
