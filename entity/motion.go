package entity

import "github.com/tickhall/tickhall/entity/fixed"

// Motion is a position that clients extrapolate by its velocity, so that straight flight costs no
// bytes. Keep Vel true to how Pos really changes: against a wall, say, it should be zero.
type Motion struct {
	Pos fixed.Vec
	Vel fixed.Vec // units a second

	// jumps counts the teleports. Logs hash it.
	jumps uint32
	// teleported lasts for one step. Unlike the count, it tells of a teleport after the struct was reset.
	teleported bool
}

// Advance moves Pos by Vel for dt seconds.
func (m *Motion) Advance(dt fixed.Num) { m.Pos = m.Next(dt) }

// Next returns where Advance would move to.
func (m Motion) Next(dt fixed.Num) fixed.Vec { return m.Pos.Add(m.Vel.Scale(dt)) }

// Teleport moves to pos and tells clients not to draw the way there.
func (m *Motion) Teleport(pos fixed.Vec) {
	m.Pos = pos
	m.jumps++
	m.teleported = true
}

// MoveTo goes to pos in dt seconds, and sets Vel to match. It suits a move that walls have cut short.
func (m *Motion) MoveTo(pos fixed.Vec, dt fixed.Num) {
	way := pos.Sub(m.Pos)
	m.Pos, m.Vel = pos, fixed.Vec{X: way.X.Div(dt), Y: way.Y.Div(dt)}
}
