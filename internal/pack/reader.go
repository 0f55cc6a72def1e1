package pack

import (
	"errors"
	"fmt"
	"math"
	"unicode/utf8"
)

// MaxDepth is how deep arrays and maps may nest.
const MaxDepth = 64

var (
	// ErrShort means that the input ends inside a value.
	ErrShort = errors.New("the data ends inside a value")

	errDeep = fmt.Errorf("values nest more than %d deep", MaxDepth)
	errUTF8 = errors.New("a string is not valid UTF-8")
)

// Kind is the type of a MessagePack value.
type Kind uint8

// The kinds. Invalid stands for the end of the input and for extension types, which nothing here uses.
const (
	Invalid Kind = iota
	Nil
	Bool
	Int
	Float
	String
	Bytes
	Array
	Map
)

func (k Kind) String() string {
	return [...]string{"an unsupported value", "nil", "a boolean", "an integer", "a float", "a string", "binary data", "an array", "a map"}[k]
}

// A Reader takes values from the front of a byte slice. Its first error sticks: from then on every read gives a zero
// and Len is 0, so a caller checks Err once, at the end.
type Reader struct {
	b   []byte
	err error
}

// NewReader reads from b, which must not change while the reader or what it returned is in use.
func NewReader(b []byte) Reader { return Reader{b: b} }

// Err returns the first error.
func (r *Reader) Err() error { return r.err }

// Fail stops the reader with err, unless it has already failed.
func (r *Reader) Fail(err error) {
	if r.err == nil && err != nil {
		r.b, r.err = nil, err
	}
}

// Len returns the number of bytes left.
func (r *Reader) Len() int { return len(r.b) }

// Rest returns the bytes left, without consuming them.
func (r *Reader) Rest() []byte { return r.b }

// End returns the first error, or an error if bytes are left.
func (r *Reader) End() error {
	if len(r.b) > 0 {
		r.Fail(fmt.Errorf("%d bytes follow the last value", len(r.b)))
	}
	return r.err
}

// Peek returns the kind of the next value.
func (r *Reader) Peek() Kind {
	if len(r.b) == 0 {
		return Invalid
	}
	switch c := r.b[0]; {
	case c < fixMap, c >= negFix, c >= uns8 && c <= sig64:
		return Int
	case c < fixArray, c == map16, c == map32:
		return Map
	case c < fixStr, c == array16, c == array32:
		return Array
	case c < nilCode, c >= str8 && c <= str32:
		return String
	case c == nilCode:
		return Nil
	case c == noCode, c == yesCode:
		return Bool
	case c >= bin8 && c <= bin32:
		return Bytes
	case c == flt32, c == flt64:
		return Float
	}
	return Invalid
}

// open consumes the first byte of the next value, which must be of the given kind.
func (r *Reader) open(want Kind) (code byte, ok bool) {
	if got := r.Peek(); got != want {
		if len(r.b) == 0 {
			r.Fail(ErrShort)
		} else {
			r.Fail(fmt.Errorf("want %v, got %v", want, got))
		}
		return 0, false
	}
	code, r.b = r.b[0], r.b[1:]
	return code, true
}

func (r *Reader) take(n uint64) []byte {
	if n > uint64(len(r.b)) {
		r.Fail(ErrShort)
		return nil
	}
	p := r.b[:n:n]
	r.b = r.b[n:]
	return p
}

func (r *Reader) bigEndian(size uint64) (v uint64) {
	for _, c := range r.take(size) {
		v = v<<8 | uint64(c)
	}
	return v
}

// integer returns the next number's bits, and whether they stand for a negative number.
func (r *Reader) integer() (bits uint64, negative bool) {
	if r.Peek() == Float {
		f := r.Float()
		switch {
		case f != math.Trunc(f) || f < -(1<<63) || f >= 1<<64:
			r.Fail(fmt.Errorf("want an integer, got %v", f))
			return 0, false
		case f < 0:
			return uint64(int64(f)), true
		}
		return uint64(f), false
	}
	c, _ := r.open(Int)
	switch {
	case c < fixMap || c >= negFix:
		return uint64(int8(c)), c >= negFix
	case c <= uns64:
		return r.bigEndian(1 << (c - uns8)), false
	}
	size := uint64(1) << (c - sig8)
	spare := 64 - 8*size
	v := int64(r.bigEndian(size)<<spare) >> spare
	return uint64(v), v < 0
}

// Int reads an integer. A whole float counts, since some languages' encoders send those.
func (r *Reader) Int() int64 {
	if len(r.b) > 0 {
		if v := int8(r.b[0]); v >= -32 {
			r.b = r.b[1:]
			return int64(v)
		}
	}
	// Most of a command's values take two or three bytes.
	if b := r.b; len(b) > 1 {
		switch c := b[0]; {
		case c == uns8:
			r.b = b[2:]
			return int64(b[1])
		case c == sig8:
			r.b = b[2:]
			return int64(int8(b[1]))
		case c == uns16 && len(b) > 2:
			r.b = b[3:]
			return int64(b[1])<<8 | int64(b[2])
		case c == sig16 && len(b) > 2:
			r.b = b[3:]
			return int64(int8(b[1]))<<8 | int64(b[2])
		}
	}
	bits, negative := r.integer()
	if !negative && bits > math.MaxInt64 {
		r.Fail(fmt.Errorf("%d is too large", bits))
		return 0
	}
	return int64(bits)
}

// IntIn reads an integer from lo to hi.
func (r *Reader) IntIn(lo, hi int64) int64 {
	v := r.Int()
	if v < lo || v > hi {
		r.Fail(fmt.Errorf("%d is not from %d to %d", v, lo, hi))
		return 0
	}
	return v
}

// Uint reads an integer that is not negative.
func (r *Reader) Uint() uint64 {
	bits, negative := r.integer()
	if negative {
		r.Fail(fmt.Errorf("%d is negative", int64(bits)))
		return 0
	}
	return bits
}

// Float reads any number that is finite.
func (r *Reader) Float() (f float64) {
	if r.Peek() == Int {
		bits, negative := r.integer()
		if negative {
			return float64(int64(bits))
		}
		return float64(bits)
	}
	if c, _ := r.open(Float); c == flt32 {
		f = float64(math.Float32frombits(uint32(r.bigEndian(4))))
	} else {
		f = math.Float64frombits(r.bigEndian(8))
	}
	if math.IsNaN(f) || math.IsInf(f, 0) {
		r.Fail(fmt.Errorf("want a number, got %v", f))
		return 0
	}
	return f
}

// Bool reads a boolean.
func (r *Reader) Bool() bool {
	c, _ := r.open(Bool)
	return c == yesCode
}

// Nil consumes the next value if it is nil, and reports whether it was.
func (r *Reader) Nil() bool {
	if r.Peek() != Nil {
		return false
	}
	r.b = r.b[1:]
	return true
}

// String reads a string.
func (r *Reader) String() string { return string(r.StringBytes()) }

// StringBytes reads a string without copying it: the result aliases the input.
func (r *Reader) StringBytes() []byte {
	p := r.uncheckedString()
	if !utf8.Valid(p) {
		r.Fail(errUTF8)
		return nil
	}
	return p
}

func (r *Reader) uncheckedString() []byte {
	c, ok := r.open(String)
	if !ok {
		return nil
	}
	n := uint64(c - fixStr)
	if c >= str8 {
		n = r.bigEndian(1 << (c - str8))
	}
	return r.take(n)
}

// Bytes reads binary data. The result aliases the input.
func (r *Reader) Bytes() []byte {
	c, ok := r.open(Bytes)
	if !ok {
		return nil
	}
	return r.take(r.bigEndian(1 << (c - bin8)))
}

// Array reads the length of an array, which is never more than Len.
func (r *Reader) Array() int { return r.length(Array, array16, 1) }

// Map reads the number of pairs in a map, which is never more than half of Len.
func (r *Reader) Map() int { return r.length(Map, map16, 2) }

func (r *Reader) length(kind Kind, code16 byte, valuesEach uint64) int {
	c, _ := r.open(kind)
	n := uint64(c & 0x0f)
	if c >= code16 {
		n = r.bigEndian(2 << (c - code16))
	}
	if n*valuesEach > uint64(len(r.b)) {
		r.Fail(ErrShort)
		return 0
	}
	return int(n)
}

// Raw returns the encoding of the next whole value. It aliases the input.
func (r *Reader) Raw() []byte {
	if len(r.b) > 0 {
		switch c := r.b[0]; {
		case c < fixMap, c >= negFix, c == nilCode:
			return r.take(1)
		case c >= uns8 && c <= sig64:
			return r.take(1 + 1<<((c-uns8)%4))
		}
	}
	return r.rawAt(0)
}

func (r *Reader) rawAt(depth int) []byte {
	start := r.b
	r.skip(depth)
	if r.err != nil {
		return nil
	}
	n := len(start) - len(r.b)
	return start[:n:n]
}

func (r *Reader) skip(depth int) {
	n := 0
	switch r.Peek() {
	case Nil, Bool:
		r.b = r.b[1:]
	case Int:
		r.integer()
	case Float:
		r.Float()
	case String:
		r.StringBytes()
	case Bytes:
		r.Bytes()
	case Array:
		n = r.Array()
	case Map:
		n = 2 * r.Map()
	default:
		r.unsupported()
	}
	for ; n > 0 && r.within(depth); n-- {
		r.skip(depth + 1)
	}
}

func (r *Reader) unsupported() {
	if len(r.b) == 0 {
		r.Fail(ErrShort)
		return
	}
	r.Fail(fmt.Errorf("unsupported MessagePack type 0x%02x", r.b[0]))
}

// within reports whether reading may go on inside a container at this depth.
func (r *Reader) within(depth int) bool {
	if depth >= MaxDepth {
		r.Fail(errDeep)
	}
	return r.err == nil
}
