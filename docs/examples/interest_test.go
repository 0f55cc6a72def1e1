package examples

import (
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
	"github.com/tickhall/tickhall/sim/simtest"
)

type Thief struct {
	entity.Base
	Pos    fixed.Vec `sync:"pos"`                 // for all who see the thief
	Loot   uint16    `sync:"loot,audience=owner"` // for its player alone
	Hiding bool      // for nobody
}

func heist() *sim.Game {
	g := sim.NewGame("heist", 1)
	sim.RegisterEntity[Thief](g)
	g.OnJoin = func(w *sim.World, p sim.Player) { sim.SpawnFor(w, p, Thief{}) }
	g.Sight = func(w *sim.World, p sim.Player) collide.Rect {
		me, ok := sim.Of[Thief](w, p)
		if !ok {
			return collide.Rect{}
		}
		return collide.Rect{Min: me.Pos.Sub(fixed.V(100, 100)), Max: me.Pos.Add(fixed.V(100, 100))}
	}
	g.CanSee = func(_ *sim.World, _ sim.Player, e entity.Any) bool {
		thief, ok := e.(*Thief)
		return !ok || !thief.Hiding
	}
	return g
}

func TestAThiefIsSeenOnlyNearAndInTheOpen(t *testing.T) {
	m := simtest.New(t, heist(), simtest.Setup{})
	ann, bob := m.Join("ann"), m.Join("bob")
	for _, c := range []struct {
		x            int
		hiding, seen bool
	}{{50, false, true}, {50, true, false}, {200, false, false}} {
		simtest.Set(bob, func(b *Thief) { b.Pos, b.Hiding, b.Loot = fixed.V(c.x, 0), c.hiding, 7 })
		m.Sync()
		own, _ := entity.Mine[Thief](bob.View())
		if other, seen := entity.Get[Thief](ann.View(), own.ID); seen != c.seen || other.Loot != 0 || own.Loot != 7 || own.Hiding {
			t.Errorf("%+v: ann holds %+v, and bob %+v", c, other, own)
		}
	}
}
