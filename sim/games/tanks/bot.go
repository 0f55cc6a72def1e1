package tanks

import (
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
)

// A bot tours the pads, and goes for an enemy that its team can see. It knows only what a player would.
type bot struct {
	rand  *sim.Rand
	actAt sim.Tick
	// pad is where it is heading, until the tick bored. On some trips it digs: it shoots its way through brick.
	pad   fixed.Vec
	bored sim.Tick
	digs  bool
	// side is 1 or -1, for the way that it circles an enemy.
	side int64
	was  fixed.Vec
}

func newBot(rand *sim.Rand) sim.Bot { return (&bot{rand: rand, side: 1}).act }

func (b *bot) act(view entity.View, now sim.Tick, send func(command any)) {
	me, seated := entity.Mine[Tank](view)
	grid, mapped := entity.GridOf(view)
	var o Options
	if !seated || !mapped || me.HP == 0 || now < b.actAt || view.Options(&o) != nil {
		return
	}
	at := me.Motion.Pos
	stuck := at.Within(b.was, fixed.Ratio(1, 10))
	b.was, b.actAt = at, now+sim.Second/6
	if now > b.bored || at.Within(b.pad, fixed.Int(1)) {
		b.pad, b.bored, b.digs = b.anyPad(grid), now+12*sim.Second, b.rand.OneIn(3)
	}
	if stuck || b.rand.OneIn(10) {
		b.side = -b.side
	}

	foe, found := nearestFoe(view, me)
	goal := b.pad
	if found && at.Within(foe.Motion.Pos, o.Sight) {
		goal = foe.Motion.Pos
	}
	next := nextCorner(grid, at, goal, b.digs)
	steer, shoot := Steer{Move: next.Sub(at).Unit(), Aim: next.Sub(at).Angle()}, false
	if way := foe.Motion.Pos.Sub(at); found && way.Len().Less(o.Sight) && clearShot(grid, at, foe.Motion.Pos) {
		lead := foe.Motion.Vel.Scale(way.Len().Div(o.ShellSpeed).Mul(b.rand.Num(fixed.Num{}, fixed.Int(1))))
		steer.Aim, shoot = way.Add(lead).Angle().Add(fixed.Degrees(b.rand.Num(fixed.Int(-7), fixed.Int(7)))), b.rand.OneIn(3)
		if way.Len().Less(fixed.Int(7)) {
			steer.Move = way.Perp().Unit().Scale(fixed.Int(b.side))
		}
	} else if brick, ok := brickAt(grid, next); ok {
		steer.Aim, shoot = brick.Sub(at).Angle(), true
	} else if stuck {
		steer.Move, b.actAt = b.rand.Angle().Dir(), now+sim.Second/3
	}
	if send(steer); shoot {
		send(Fire{Aim: steer.Aim})
	}
	for slot, item := range me.Bag.Items() {
		if item == RepairItem && me.HP <= o.HP/2 || item == DroneItem && found || item != RepairItem && b.rand.OneIn(25) {
			send(Use{Slot: uint8(slot)})
			return
		}
	}
}

func (b *bot) anyPad(grid entity.Grid) (pad fixed.Vec) {
	pads := 0
	for i, tile := range grid.Tiles {
		if tile != Pad {
			continue
		}
		if pads++; b.rand.OneIn(pads) {
			pad = grid.Center(entity.Cell{X: int32(i) % grid.Width, Y: int32(i) / grid.Width})
		}
	}
	return pad
}

func nearestFoe(view entity.View, me Tank) (foe Tank, found bool) {
	at := me.Motion.Pos
	for t := range entity.All[Tank](view) {
		if t.Team != me.Team && t.HP > 0 && (!found || at.Within(t.Motion.Pos, at.Dist(foe.Motion.Pos))) {
			foe, found = t, true
		}
	}
	return foe, found
}

func clearShot(grid entity.Grid, from, to fixed.Vec) bool {
	steps := from.Dist(to).MulInt(3).Ceil()
	for i := range steps {
		if tile := grid.At(grid.CellAt(from.Lerp(to, fixed.Ratio(i, steps)))); tile == Steel || tile == Brick || tile == Cracked {
			return false
		}
	}
	return true
}

var half = fixed.Vec{X: fixed.Ratio(1, 2), Y: fixed.Ratio(1, 2)}

// brickAt returns the middle of a brick that touches a corner.
func brickAt(grid entity.Grid, corner fixed.Vec) (fixed.Vec, bool) {
	for c := range grid.Cells(corner.Sub(half), corner.Add(half)) {
		if tile := grid.At(c); tile == Brick || tile == Cracked {
			return grid.Center(c), true
		}
	}
	return fixed.Vec{}, false
}

// nextCorner returns where to drive next on the way to a goal. A bot has no World to find paths with, so it
// floods the corners between cells, where a tank fits if the four cells around are open.
func nextCorner(grid entity.Grid, from, goal fixed.Vec, digs bool) fixed.Vec {
	open := func(corner entity.Cell) bool {
		return !slices.ContainsFunc([]entity.Cell{{}, {X: -1}, {Y: -1}, {X: -1, Y: -1}}, func(d entity.Cell) bool {
			tile := grid.At(entity.Cell{X: corner.X + d.X, Y: corner.Y + d.Y})
			return tile == Steel || tile == Water || !digs && (tile == Brick || tile == Cracked)
		})
	}
	start, seen := grid.CellAt(from.Add(half)), make([]bool, len(grid.Tiles))
	for queue := []entity.Cell{grid.CellAt(goal.Add(half))}; len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		for _, d := range [...]entity.Cell{{X: 1}, {X: -1}, {Y: 1}, {Y: -1}, {X: 1, Y: 1}, {X: -1, Y: -1}, {X: 1, Y: -1}, {X: -1, Y: 1}} {
			to := entity.Cell{X: at.X + d.X, Y: at.Y + d.Y}
			if !grid.Contains(to) || seen[to.Y*grid.Width+to.X] {
				continue
			}
			if slants := d.X != 0 && d.Y != 0; slants && (!open(entity.Cell{X: to.X, Y: at.Y}) || !open(entity.Cell{X: at.X, Y: to.Y})) {
				continue
			}
			if to == start {
				return grid.Center(at).Sub(half)
			}
			if seen[to.Y*grid.Width+to.X] = true; open(to) {
				queue = append(queue, to)
			}
		}
	}
	return goal
}
