package patch

import (
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/schema"
)

// A digest finds accidents, not attacks. It keeps to 32-bit arithmetic, which JavaScript has.
type digest uint32

func (h digest) word(w uint32) digest {
	h = (h ^ digest(w)) * 0x9e3779b1
	return h ^ h>>15
}

func (h digest) int(v int64) digest { return h.word(uint32(v)).word(uint32(v >> 32)) }

// digest hashes what a client of this level holds of one entity. A view's checksum is the sum over its entities.
func (s *shape) digest(base entity.Base, level schema.Audience, v values) uint32 {
	h := digest(0x811c9dc5).int(int64(base.ID)).word(uint32(s.index)).word(uint32(base.Player)).word(uint32(base.Team))
	for i := range s.leaves {
		l, v := &s.leaves[i], v
		if l.Audience > level {
			// Within a field that the client gets, a leaf that it does not get stays zero.
			v = s.zero
		}
		switch {
		case s.fields[l.Field].audience > level:
		case l.Kind == schema.String:
			text := v.texts[l.at]
			h = h.word(uint32(len(text)))
			for i := range len(text) {
				h = h.word(uint32(text[i]))
			}
		default:
			for _, cell := range v.cells[l.at : l.at+min(l.width, cellJumps)] {
				h = h.int(cell)
			}
		}
	}
	return uint32(h)
}
