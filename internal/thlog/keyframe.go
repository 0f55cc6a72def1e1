package thlog

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/pack"
)

// KeyframeInterval is the number of ticks between regular keyframes.
const KeyframeInterval = 10 * engine.KeyframeEvery

const (
	flagGap        = 1
	flagCompressed = 2
	flagPartial    = 4
)

// maxInflated is the most that n compressed bytes may stand for. It bounds
// what a small file can make a reader allocate.
func maxInflated(n int) uint64 { return min(1<<20+64*uint64(n), MaxPayload) }

// A Keyframe is a record that holds a whole state.
type Keyframe struct {
	Tick entity.Tick
	Hash uint64
	// Gap says that the ticks before this one were not recorded.
	Gap bool
	// Partial says that the body leaves out the outputs that wait. They are those of
	// the last keyframe that is not partial, and those of the ticks since.
	Partial bool
	// End makes it the log's end record, whose state cannot be restored.
	End bool

	// body is an encoded Body, compressed if inflated is set.
	body     []byte
	inflated int
}

// A Body is what a keyframe holds.
type Body struct {
	// State is the match's keyframe. An end record after a panic has none.
	State []byte
	// Room is the room's own state, such as its seats.
	Room []byte
	// Outputs are those that were not yet delivered.
	Outputs []Output
	// Reason says, in an end record, why the room closed.
	Reason string
}

// An Output is a value that a game emitted.
type Output struct {
	Mark
	Name  string
	Value json.RawMessage
}

// A Mark is an output's place: its tick, and its index among that tick's.
type Mark struct {
	Tick  entity.Tick
	Index int
}

// After reports whether m comes later than o.
func (m Mark) After(o Mark) bool { return m.Tick > o.Tick || m.Tick == o.Tick && m.Index > o.Index }

// AppendDelivered appends a record that says that all outputs up to m have
// been delivered.
func AppendDelivered(b []byte, m Mark) []byte {
	start := len(b)
	b = binary.AppendUvarint(beginRecord(b), uint64(m.Tick))
	return sealRecord(binary.AppendUvarint(b, uint64(m.Index)), start, KindDelivered)
}

// NewKeyframe captures a match, and the rest of b, in buf's memory. It does
// not compress, so a tick may call it. With a nil match there is no state.
func NewKeyframe(buf []byte, m engine.Match, b Body) Keyframe {
	var k Keyframe
	buf = pack.AppendArray(buf[:0], 4)
	if m != nil {
		k.Tick, k.Hash, buf = m.Tick(), m.Hash(), m.AppendKeyframe(buf)
	} else {
		buf = pack.AppendNil(buf)
	}
	buf = pack.AppendArray(pack.AppendBytes(buf, b.Room), len(b.Outputs))
	for _, o := range b.Outputs {
		buf = pack.AppendInt(pack.AppendInt(pack.AppendArray(buf, 4), int64(o.Tick)), int64(o.Index))
		buf = pack.AppendBytes(pack.AppendString(buf, o.Name), o.Value)
	}
	k.body = pack.AppendBytes(buf, []byte(b.Reason))
	return k
}

// Buffer returns the keyframe's memory, to be used again.
func (k *Keyframe) Buffer() []byte { return k.body }

// Clone returns a keyframe that outlives the reader's next record.
func (k *Keyframe) Clone() *Keyframe {
	c := *k
	c.body = bytes.Clone(k.body)
	return &c
}

// Append appends the record as it is, without compressing it.
func (k *Keyframe) Append(b []byte) ([]byte, error) {
	start := len(b)
	return k.seal(append(k.begin(b, k.inflated), k.body...), start)
}

// AppendCompressed appends the record. It may wait for another's turn at a
// compressor, so a tick must not call it.
func (k *Keyframe) AppendCompressed(b []byte) ([]byte, error) {
	if k.inflated > 0 {
		return k.Append(b)
	}
	start := len(b)
	b = k.begin(b, len(k.body))
	head := len(b)
	b, err := deflate(b, k.body)
	if n := len(b) - head; err != nil || n >= len(k.body) || uint64(len(k.body)) > maxInflated(n) {
		return k.Append(b[:start])
	}
	return k.seal(b, start)
}

func (k *Keyframe) begin(b []byte, inflated int) []byte {
	var flags byte
	if k.Gap {
		flags |= flagGap
	}
	if k.Partial {
		flags |= flagPartial
	}
	if inflated > 0 {
		flags |= flagCompressed
	}
	b = binary.AppendUvarint(append(beginRecord(b), flags), uint64(k.Tick))
	b = binary.LittleEndian.AppendUint64(b, k.Hash)
	if inflated > 0 {
		b = binary.AppendUvarint(b, uint64(inflated))
	}
	return b
}

func (k *Keyframe) seal(b []byte, start int) ([]byte, error) {
	if n := len(b) - start - headSize; n > MaxPayload {
		return b[:start], fmt.Errorf("a keyframe of %d bytes is more than a log's record holds, %d", n, MaxPayload)
	}
	if k.End {
		return sealRecord(b, start, KindEnd), nil
	}
	return sealRecord(b, start, KindKeyframe), nil
}

func (k *Keyframe) decode(rec Record) error {
	c := cursor{b: rec.Payload}
	flags := c.byte()
	*k = Keyframe{Gap: flags&flagGap != 0, Partial: flags&flagPartial != 0, End: rec.Kind == KindEnd, Tick: c.tick(), Hash: c.fixed(8)}
	if flags&flagCompressed != 0 {
		k.inflated = int(c.upTo(maxInflated(len(rec.Payload))))
	}
	k.body = c.b
	if c.bad || flags > flagGap|flagCompressed|flagPartial {
		return rec.Damaged("the start of the keyframe cannot be decoded")
	}
	if !k.End && k.Tick%engine.KeyframeEvery != 0 {
		return rec.Damaged(fmt.Sprintf("a keyframe cannot fall on tick %d", k.Tick))
	}
	return nil
}

// IsPartial reports whether a record is a keyframe that leaves out its outputs.
func (r Record) IsPartial() bool {
	return r.Kind == KindKeyframe && len(r.Payload) > 0 && r.Payload[0]&flagPartial != 0
}

// Body decodes what the keyframe holds. The result is the caller's to keep.
func (k *Keyframe) Body() (Body, error) {
	raw, err := inflate(k.body, k.inflated)
	if err != nil {
		return Body{}, fmt.Errorf("the keyframe of tick %d cannot be inflated: %w", k.Tick, notTheEnd{err})
	}
	var b Body
	r := pack.NewReader(raw)
	tuple := func() {
		if r.Array() != 4 {
			r.Fail(errors.New("an array does not have four values"))
		}
	}
	tuple()
	if !k.End || !r.Nil() {
		b.State = r.Raw()
	}
	b.Room = r.Bytes()
	const smallestOutput = 7 // bytes
	n := r.Array()
	b.Outputs = make([]Output, 0, min(n, r.Len()/smallestOutput))
	for ; n > 0 && r.Err() == nil; n-- {
		tuple()
		mark := Mark{Tick: entity.Tick(r.IntIn(0, maxTick)), Index: int(r.IntIn(0, maxIndex))}
		o := Output{Mark: mark, Name: r.String(), Value: r.Bytes()}
		if !json.Valid(o.Value) {
			r.Fail(errors.New("an output is not JSON"))
		}
		b.Outputs = append(b.Outputs, o)
	}
	b.Reason = string(r.Bytes())
	if err := r.End(); err != nil {
		return Body{}, fmt.Errorf("the keyframe of tick %d: %w", k.Tick, err)
	}
	return b, nil
}

// A compressor takes most of a megabyte, so all rooms share two: one for small
// keyframes, which then never wait behind a large one.
var compressors [2]struct {
	sync.Mutex
	*zstd.Encoder
}

func deflate(dst, src []byte) ([]byte, error) {
	c := &compressors[min(len(src)>>17, 1)]
	c.Lock()
	defer c.Unlock()
	if c.Encoder == nil {
		var err error
		c.Encoder, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(64<<10), zstd.WithLowerEncoderMem(true), zstd.WithEncoderCRC(false))
		if err != nil {
			return dst, err
		}
	}
	out := bytes.NewBuffer(dst)
	c.Reset(out)
	_, err := c.Write(src)
	err = errors.Join(err, c.Close())
	return out.Bytes(), err
}

func inflate(src []byte, size int) ([]byte, error) {
	if size == 0 {
		return bytes.Clone(src), nil
	}
	d, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxWindow(8<<20))
	if err != nil {
		return nil, err
	}
	defer d.Close()
	raw, err := d.DecodeAll(src, make([]byte, 0, size))
	if err == nil && len(raw) != size {
		err = fmt.Errorf("it inflates to %d bytes, not %d", len(raw), size)
	}
	return raw, err
}
