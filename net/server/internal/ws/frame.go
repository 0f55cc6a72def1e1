package ws

import "encoding/binary"

// Bits of a frame's first two bytes (RFC 6455, section 5.2).
const (
	finBit     = 0x80
	controlBit = 0x08
	maskBit    = 0x80

	opContinuation = 0x0
	opText         = 0x1
	opBinary       = 0x2

	wholeBinary = finBit | opBinary
	pingFrame   = finBit | 0x9

	maxHeader  = 14
	maxControl = 125 // payload bytes
)

// A header is the start of a frame.
type header struct {
	first  byte // FIN, reserved bits and opcode
	masked bool
	size   int    // of the header, the masking key included
	length uint64 // of the payload, as the peer claims it
}

func (h header) control() bool { return h.first&controlBit != 0 }

// parseHeader reads the header at the start of b, if all of it is there.
func parseHeader(b []byte) (h header, ok bool) {
	if len(b) < 2 {
		return h, false
	}
	h = header{first: b[0], masked: b[1]&maskBit != 0, size: 2, length: uint64(b[1] &^ maskBit)}
	switch {
	case h.length < 126:
	case h.length == 126 && len(b) >= 4:
		h.size, h.length = 4, uint64(binary.BigEndian.Uint16(b[2:]))
	case h.length == 127 && len(b) >= 10:
		h.size, h.length = 10, binary.BigEndian.Uint64(b[2:])
	default:
		return h, false
	}
	if h.masked {
		h.size += 4
	}
	return h, len(b) >= h.size
}

// unmask returns the payload of a whole masked frame, decoded in place.
func unmask(frame []byte, h header) []byte {
	key, payload := [4]byte(frame[h.size-4:]), frame[h.size:len(frame):len(frame)]
	for i := range payload {
		payload[i] ^= key[i&3]
	}
	return payload
}

// appendFrame appends msg as one unmasked binary frame.
func appendFrame(b, msg []byte) []byte { return append(appendHeader(b, len(msg)), msg...) }

func appendHeader(b []byte, n int) []byte {
	switch {
	case n < 126:
		b = append(b, wholeBinary, byte(n))
	case n < 1<<16:
		b = binary.BigEndian.AppendUint16(append(b, wholeBinary, 126), uint16(n))
	default:
		b = binary.BigEndian.AppendUint64(append(b, wholeBinary, 127), uint64(n))
	}
	return b
}
