package schema

import (
	"reflect"
	"unsafe"

	"github.com/tickhall/tickhall/internal/prefetch"
)

// Mem is the memory of one Go struct. Use it only with the Layout of that struct's type.
//
// Every entity is hashed 60 times a second and diffed 20 times. Reading by offset, not through
// reflect, is what makes that cheap, and it also reaches a game's unexported fields.
type Mem struct{ p unsafe.Pointer }

// MemOf gives the memory of the struct that pointer points to.
func MemOf(pointer any) Mem { return Mem{reflect.ValueOf(pointer).UnsafePointer()} }

// value gives the t that lies at an offset, settable even if its field is unexported.
func (m Mem) value(offset uintptr, t reflect.Type) reflect.Value {
	return reflect.NewAt(t, unsafe.Add(m.p, offset)).Elem()
}

// flag gives the bool that lies at an offset.
func (m Mem) flag(offset uintptr) *bool { return (*bool)(unsafe.Add(m.p, offset)) }

// Prefetch asks the processor for the struct.
func (l *Layout) Prefetch(m Mem) { prefetch.Bytes(m.p, l.size) }

// PrefetchTexts asks it for the struct's strings.
func (l *Layout) PrefetchTexts(m Mem) {
	for i := range l.texts {
		prefetch.String(m.text(l.texts[i].offset))
	}
}

// Cell is one integer or string in a struct's memory. Its Kind is String, or comes before Vec.
type Cell struct {
	// Path names the cell, as in "motion.pos.x".
	Path string
	Kind Kind
	// Most is the bound of an entity.List or Map whose length the cell holds. Otherwise it is 0.
	Most int64
	// Secret is set within a field that is tagged "-", which not even a predicting owner gets.
	Secret bool

	offset uintptr
}

func (c Cell) at(parent uintptr) Cell { return Cell{Kind: c.Kind, offset: parent + c.offset} }

// component steps through the Nums of a Vec or a Motion.
func (c Cell) component(i int) Cell { return c.at(8 * uintptr(i)) }

// Raw reads an integer cell.
func (c Cell) Raw(m Mem) int64 { return m.raw(c.Kind, c.offset) }

// raw serves the diff, which cannot afford to copy a Cell for each value.
func (m Mem) raw(kind Kind, offset uintptr) int64 {
	p := unsafe.Add(m.p, offset)
	switch kind {
	case Bool, Uint8:
		return int64(*(*uint8)(p))
	case Int8:
		return int64(*(*int8)(p))
	case Int16:
		return int64(*(*int16)(p))
	case Uint16:
		return int64(*(*uint16)(p))
	case Int32:
		return int64(*(*int32)(p))
	case Uint32, Angle:
		return int64(*(*uint32)(p))
	}
	return *(*int64)(p)
}

// SetRaw writes an integer cell, dropping the bits that do not fit.
func (c Cell) SetRaw(m Mem, raw int64) {
	p := unsafe.Add(m.p, c.offset)
	switch c.Kind {
	case Bool:
		*(*bool)(p) = raw != 0
	case Int8, Uint8:
		*(*uint8)(p) = uint8(raw)
	case Int16, Uint16:
		*(*uint16)(p) = uint16(raw)
	case Int32, Uint32, Angle:
		*(*uint32)(p) = uint32(raw)
	case String:
		panic("schema: SetRaw on a string")
	default:
		*(*int64)(p) = raw
	}
}

// Text reads a string cell.
func (c Cell) Text(m Mem) string { return m.text(c.offset) }

func (m Mem) text(offset uintptr) string { return *(*string)(unsafe.Add(m.p, offset)) }

// SetText writes a string cell.
func (c Cell) SetText(m Mem, s string) { *(*string)(unsafe.Add(m.p, c.offset)) = s }

// A run is a stretch of integer cells with no padding between them.
type run struct{ offset, size uintptr }

func (r run) bytes(m Mem) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(m.p, r.offset)), r.size)
}
