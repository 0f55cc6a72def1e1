package schema

import (
	"strings"
	"unicode/utf8"
)

// The most characters in a string whose tag has no max.
const (
	// InputChars is for what a client or an operator writes.
	InputChars = 64
	// GameChars is for what a game or a back end writes. It holds any account.
	GameChars = 256
)

// A text is a string in a struct's memory.
type text struct {
	Cell
	max int
	// tagged is set if max comes from the tag.
	tagged bool
}

// A Cut is a string that was changed so that every client can read it.
type Cut struct {
	Path string
	// Max is the bound in characters that it passed, or 0 if it was only invalid UTF-8.
	Max int
}

// HasText reports whether the struct holds any string.
func (l *Layout) HasText() bool { return len(l.texts) > 0 }

// Clip cuts each string to its bound and makes it valid UTF-8, and appends what it changed to cuts.
// untagged is the bound of a string whose tag has none, and at most GameChars.
func (l *Layout) Clip(cuts []Cut, m Mem, untagged int) []Cut {
	for i := range l.texts {
		t, most := &l.texts[i], untagged
		if t.tagged {
			most = t.max
		}
		whole := m.text(t.offset)
		if len(whole) <= most && utf8.ValidString(whole) {
			continue
		}
		s, cut, n := strings.ToValidUTF8(whole, "\uFFFD"), Cut{Path: t.Path}, 0
		for at := range s {
			if n++; n > most {
				s, cut.Max = s[:at], most
				break
			}
		}
		if s != whole {
			t.SetText(m, s)
			cuts = append(cuts, cut)
		}
	}
	return cuts
}
