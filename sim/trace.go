package sim

import (
	"reflect"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/state"
	"github.com/tickhall/tickhall/sim/collide"
)

// ask runs game code about an entity that may be gone. The code may rely on what went with the
// entity, such as its owner, so a panic only leaves the question unanswered.
func (m *match) ask(f func()) {
	defer func() {
		_ = recover()
		m.readOnly = false
	}()
	m.readOnly = true
	f()
}

func (m *match) Trace(dst *engine.Trace, e *state.Entity) {
	dst.Owner, dst.Placed, dst.Area = e.Base.Player, true, engine.Area{Min: nowhere, Max: nowhere}
	if m.rules.Sight != nil {
		m.ask(func() {
			area, placed := m.areaOf(e)
			dst.Area, dst.Placed = engine.Area(area), placed
		})
	}
	if m.rules.CanSee != nil {
		if reflect.TypeOf(dst.Copy) != reflect.TypeOf(e.Value) {
			dst.Copy = reflect.New(e.Layout.Go).Interface().(entity.Any)
		}
		reflect.ValueOf(dst.Copy).Elem().Set(reflect.ValueOf(e.Value).Elem())
	}
}

func (m *match) Saw(v engine.Viewer, t *engine.Trace, held bool) (inSight, allowed bool) {
	if v.Player != 0 && t.Owner == v.Player {
		return true, true
	}
	if m.rules.Sight != nil && t.Placed {
		area, now := collide.Rect(t.Area), collide.Rect(v.Gaze.Now)
		if held {
			inSight = area.Overlaps(withMargin(now)) || area.Overlaps(withMargin(collide.Rect(v.Gaze.Before)))
		} else {
			inSight = area.Overlaps(now)
		}
		if !inSight || area.Min == nowhere {
			return false, false
		}
	}
	if m.rules.CanSee == nil {
		return true, true
	}
	if p, seated := m.Player(v.Player); (seated || v.Player == 0) && m.phase != engine.Waiting {
		m.ask(func() { allowed = m.rules.CanSee(&m.World, p, t.Copy) })
	}
	return true, allowed
}
