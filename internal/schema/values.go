package schema

import (
	"fmt"

	"github.com/tickhall/tickhall/internal/pack"
)

// AppendValues appends a command's or an event's leaves as they are sent: Kind.Width integers for
// each, or one bool or string. There is no array around them; Values gives their number.
func (l *Layout) AppendValues(b []byte, m Mem) []byte {
	for i := range l.Sent {
		switch leaf := &l.Sent[i]; leaf.Kind {
		case String:
			b = pack.AppendString(b, leaf.Text(m))
		case Bool:
			b = pack.AppendBool(b, leaf.Raw(m, 0) != 0)
		case Uint64:
			b = pack.AppendUint(b, uint64(leaf.Raw(m, 0)))
		default:
			for c := range leaf.Kind.Width() {
				b = pack.AppendInt(b, leaf.Wire(m, c))
			}
		}
	}
	return b
}

// Values is the number of values that AppendValues appends.
func (l *Layout) Values() int {
	n := 0
	for i := range l.Sent {
		n += max(l.Sent[i].Kind.Width(), 1)
	}
	return n
}

// ReadValues is the reverse of AppendValues. It checks each value against its declared range.
func (l *Layout) ReadValues(r *pack.Reader, m Mem) error {
	for i := range l.Sent {
		leaf := &l.Sent[i]
		err := leaf.read(r, m)
		if r.Err() != nil {
			err = r.Err()
		}
		if err != nil {
			return fmt.Errorf("%s: %w", leaf.Path, err)
		}
	}
	l.Renew(m)
	return nil
}

func (l *Leaf) read(r *pack.Reader, m Mem) error {
	if l.Kind == String {
		s := r.String()
		l.SetText(m, s)
		return checkText(s, l.Len)
	}
	for c := range l.Kind.Width() {
		var raw int64
		switch l.Kind {
		case Bool:
			if r.Bool() {
				raw = 1
			}
		case Uint64:
			raw = int64(r.Uint())
		default:
			wire := r.Int()
			// The largest Num rounds up to this bound, and must come back from a log.
			if most := l.scale(c) << 31; l.cell.Kind == Num && (wire > most || wire < -most) && !l.hidden(m) {
				return fmt.Errorf("%g does not fit in num, which holds about ±2.1 billion: use int64", float64(wire)/float64(l.scale(c)))
			}
			raw = l.FromWire(c, wire)
		}
		if l.hidden(m) {
			l.SetRaw(m, c, 0)
			continue
		}
		if l.Len > 0 && raw > int64(l.Len) {
			return fmt.Errorf("%d is more than the list holds, %d", raw, l.Len)
		}
		if err := checkNumber(l.cell.Kind, raw, l.Min, l.Max); err != nil {
			return err
		}
		l.SetRaw(m, c, raw)
	}
	return nil
}
