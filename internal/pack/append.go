// Package pack reads and writes MessagePack on byte slices.
//
// Messages that are not per-tick go through the msgpack library, by Marshal and Unmarshal. What a tick writes and
// reads uses the Append functions and a Reader, whose scalar methods do not allocate.
//
// Input comes from clients and files, so a Reader sees all of it first: every length is checked against the bytes
// that remain, nesting is bounded, no integer is truncated, nil is never a number and strings are valid UTF-8.
package pack

import (
	"encoding/binary"
	"math"
)

// The format's first bytes.
const (
	fixMap   = 0x80
	fixArray = 0x90
	fixStr   = 0xa0
	nilCode  = 0xc0
	noCode   = 0xc2
	yesCode  = 0xc3
	bin8     = 0xc4
	bin16    = 0xc5
	bin32    = 0xc6
	flt32    = 0xca
	flt64    = 0xcb
	uns8     = 0xcc
	uns16    = 0xcd
	uns32    = 0xce
	uns64    = 0xcf
	sig8     = 0xd0
	sig16    = 0xd1
	sig32    = 0xd2
	sig64    = 0xd3
	str8     = 0xd9
	str16    = 0xda
	str32    = 0xdb
	array16  = 0xdc
	array32  = 0xdd
	map16    = 0xde
	map32    = 0xdf
	negFix   = 0xe0
)

// AppendInt appends v in the fewest bytes.
func AppendInt(b []byte, v int64) []byte {
	if uint64(v+32) < 160 {
		return append(b, byte(v))
	}
	return appendWideInt(b, v)
}

func appendWideInt(b []byte, v int64) []byte {
	switch {
	case v >= 0:
		return AppendUint(b, uint64(v))
	case v >= math.MinInt8:
		return append(b, sig8, byte(v))
	case v >= math.MinInt16:
		return binary.BigEndian.AppendUint16(append(b, sig16), uint16(v))
	case v >= math.MinInt32:
		return binary.BigEndian.AppendUint32(append(b, sig32), uint32(v))
	}
	return binary.BigEndian.AppendUint64(append(b, sig64), uint64(v))
}

// AppendUint appends v in the fewest bytes.
func AppendUint(b []byte, v uint64) []byte {
	switch {
	case v <= math.MaxInt8:
		return append(b, byte(v))
	case v <= math.MaxUint8:
		return append(b, uns8, byte(v))
	case v <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(b, uns16), uint16(v))
	case v <= math.MaxUint32:
		return binary.BigEndian.AppendUint32(append(b, uns32), uint32(v))
	}
	return binary.BigEndian.AppendUint64(append(b, uns64), v)
}

// AppendFloat appends v as a 64-bit float.
func AppendFloat(b []byte, v float64) []byte {
	return binary.BigEndian.AppendUint64(append(b, flt64), math.Float64bits(v))
}

// AppendBool appends v.
func AppendBool(b []byte, v bool) []byte {
	if v {
		return append(b, yesCode)
	}
	return append(b, noCode)
}

// AppendNil appends nil.
func AppendNil(b []byte) []byte { return append(b, nilCode) }

// AppendString appends s, which must be valid UTF-8.
func AppendString(b []byte, s string) []byte {
	switch n := len(s); {
	case n < 32:
		b = append(b, fixStr|byte(n))
	case n <= math.MaxUint8:
		b = append(b, str8, byte(n))
	default:
		b = appendLength(b, str16, n)
	}
	return append(b, s...)
}

// AppendBytes appends p as binary data.
func AppendBytes(b, p []byte) []byte {
	if n := len(p); n <= math.MaxUint8 {
		b = append(b, bin8, byte(n))
	} else {
		b = appendLength(b, bin16, n)
	}
	return append(b, p...)
}

// AppendArray starts an array. The caller appends its n values.
func AppendArray(b []byte, n int) []byte {
	if n < 16 {
		return append(b, fixArray|byte(n))
	}
	return appendLength(b, array16, n)
}

// AppendMap starts a map. The caller appends its n keys, each followed by its value.
func AppendMap(b []byte, n int) []byte {
	if n < 16 {
		return append(b, fixMap|byte(n))
	}
	return appendLength(b, map16, n)
}

// appendLength relies on each 32-bit form's code following that of the 16-bit form.
func appendLength(b []byte, code16 byte, n int) []byte {
	if n <= math.MaxUint16 {
		return binary.BigEndian.AppendUint16(append(b, code16), uint16(n))
	}
	return binary.BigEndian.AppendUint32(append(b, code16+1), uint32(n))
}
