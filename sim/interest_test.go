package sim_test

import (
	"slices"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
	"github.com/tickhall/tickhall/sim/simtest"
)

type (
	Board struct {
		entity.Base
		sim.Leaderboard
	}
	Beacon struct {
		entity.Base
		Pos fixed.Vec `sync:"pos"`
	}
)

// sightGame shows everyone 80 units to each side of the origin, so the margin is 10.
func sightGame() *sim.Game {
	g := ballGame()
	sim.RegisterEntity[Board](g)
	sim.RegisterEntity[Beacon](g, sim.AlwaysVisible)
	sim.RegisterEvent[Note](g)
	g.Sight = func(*sim.World, sim.Player) collide.Rect { return collide.Rect{}.Grow(fixed.Int(80)) }
	return g
}

func wantSeen(t *testing.T, p *simtest.Player, want ...entity.ID) {
	t.Helper()
	if got := slices.Collect(p.View().IDs(0)); !slices.Equal(got, want) {
		t.Fatalf("player %d sees %v, want %v", p.ID, got, want)
	}
}

func TestAnEntityEntersAtTheEdgeAndLeavesPastTheMargin(t *testing.T) {
	m := simtest.New(t, sightGame(), simtest.Setup{})
	ann := m.Join("ann")
	m.Edit(func(w *sim.World) { sim.Spawn(w, ball(500, 0)) })
	for _, c := range []struct {
		x    int
		seen []entity.ID
	}{{82, nil}, {81, []entity.ID{1}}, {91, []entity.ID{1}}, {92, nil}, {85, nil}} {
		m.Edit(func(w *sim.World) {
			b, _ := sim.Get[Ball](w, 1)
			b.Motion.Pos = fixed.V(c.x, 0)
		})
		m.Sync()
		wantSeen(t, ann, c.seen...)
	}
}

func TestWhatIsSeenFromAnywhere(t *testing.T) {
	m := simtest.New(t, sightGame(), simtest.Setup{})
	ann, bob := m.Join("ann"), m.Join("bob")
	m.Edit(func(w *sim.World) {
		owner, _ := w.Player(ann.ID)
		sim.SpawnFor(w, owner, ball(900, 0))
		sim.Spawn(w, Beacon{Pos: fixed.V(900, 0)})
		board := sim.Spawn(w, Board{})
		for score := range int32(12) {
			board.Offer(sim.Rank{Player: entity.PlayerID(score), Score: score / 2})
		}
		sim.EmitTo(w, sim.ToViewers(1), Note{"psst"})
	})
	m.Sync()
	wantSeen(t, ann, 1, 2, 3)
	wantSeen(t, bob, 2, 3)
	board, _ := entity.Get[Board](bob.View(), 3)
	var order []entity.PlayerID
	for _, r := range board.Ranks[:board.Ranked] {
		order = append(order, r.Player)
	}
	if want := []entity.PlayerID{10, 11, 8, 9, 6, 7, 4, 5, 2, 3}; !slices.Equal(order, want) {
		t.Errorf("the board reads %v", order)
	}
	if a, b := simtest.Received[Note](ann), simtest.Received[Note](bob); len(a) != 1 || len(b) != 0 {
		t.Errorf("ann heard %v and bob %v", a, b)
	}
}

func TestAGamesOwnRuleAndItsSpectators(t *testing.T) {
	for mode, want := range map[sim.Spectators][]entity.ID{sim.SpectatePublic: {3}, sim.SpectateAll: {1, 2, 3}} {
		g := sightGame()
		g.Room.Spectators = mode
		g.OnJoin = func(w *sim.World, p sim.Player) {
			w.SetTeam(p.ID, entity.Team(p.ID))
			sim.SpawnFor(w, p, ball(0, 0))
		}
		g.CanSee = func(_ *sim.World, p sim.Player, e entity.Any) bool {
			return e.Entity().Team == 0 || e.Entity().Team == p.Team
		}
		m := simtest.New(t, g, simtest.Setup{})
		ann, bob, watcher := m.Join("ann"), m.Join("bob"), m.Spectate()
		m.Edit(func(w *sim.World) { sim.Spawn(w, Plate{}) })
		m.Sync()
		wantSeen(t, ann, 1, 3)
		wantSeen(t, bob, 2, 3)
		wantSeen(t, watcher, want...)
		m.Edit(func(w *sim.World) { w.SetTeam(bob.ID, 1) })
		m.Sync()
		wantSeen(t, ann, 1, 2, 3)
	}
}

func TestARuleThatChangesTheWorldEndsTheMatch(t *testing.T) {
	g := sightGame()
	g.OnCreate = func(w *sim.World) { sim.Spawn(w, Plate{}) }
	g.CanSee = func(w *sim.World, _ sim.Player, _ entity.Any) bool { return w.Rand().OneIn(1) }
	m := newMatch(t, g, engine.Setup{})
	step(t, m, join(1))
	if seen := m.Visible(nil, engine.Viewer{Player: 1}, nil); len(seen) != 0 {
		t.Errorf("%d entities were shown", len(seen))
	}
	wantError(t, m.Step(nil), "may only read the world")
}

func TestShapesKeepSecrets(t *testing.T) {
	for public, want := range map[bool]int{true: 2, false: 1} {
		g := sightGame()
		sim.RegisterAsset(g, sim.Asset{Name: "level", Data: []byte{7}, Public: public}, func(b []byte) (byte, error) { return b[0], nil })
		g.Walls = func(w *sim.World) []collide.Body {
			return []collide.Body{{Shape: collide.Circle(fixed.Int(sim.Parsed[byte](w, "level")))}}
		}
		g.OnCreate = func(w *sim.World) {
			sim.Spawn(w, Plate{})
			sim.Spawn(w, ball(900, 0))
		}
		m := newMatch(t, g, engine.Setup{})
		step(t, m, join(1))
		if player, admin := m.Shapes(engine.Viewer{Player: 1}), m.Shapes(engine.Viewer{All: true}); len(player) != want || len(admin) != 3 {
			t.Errorf("with a public level %v: a player gets %+v and an admin %+v", public, player, admin)
		}
	}
}

// Scout is in everyone's view, but only its team knows where it is.
type Scout struct {
	entity.Base
	Score int32     `sync:"score"`
	Pos   fixed.Vec `sync:"pos,audience=team"`
}

func (s *Scout) Collider(*sim.World) (collide.Body, bool) {
	return collide.Body{Shape: collide.Circle(fixed.Int(1)), Pos: s.Pos}, true
}

// Trap never sends its position.
type Trap struct {
	entity.Base
	Armed bool `sync:"armed"`
	Pos   fixed.Vec
}

func (p *Trap) Collider(*sim.World) (collide.Body, bool) {
	return collide.Body{Shape: collide.Circle(fixed.Int(1)), Pos: p.Pos}, true
}

func TestShapesShowNoPositionThatPatchesHide(t *testing.T) {
	g := ballGame()
	sim.RegisterEntity[Scout](g)
	sim.RegisterEntity[Trap](g)
	g.OnJoin = func(w *sim.World, p sim.Player) {
		if p.ID != 3 {
			w.SetTeam(p.ID, 1)
		}
		if p.ID == 1 {
			p, _ = w.Player(1)
			sim.SpawnFor(w, p, Scout{})
			sim.SpawnFor(w, p, Trap{})
		}
	}
	m := newMatch(t, g, engine.Setup{})
	step(t, m, join(1), join(2), join(3))
	for v, want := range map[engine.Viewer]int{{Player: 1}: 1, {Player: 2}: 1, {Player: 3}: 0, {}: 0, {All: true}: 2} {
		if got := m.Shapes(v); len(got) != want {
			t.Errorf("%+v gets %+v, want %d shapes", v, got, want)
		}
	}
}

func TestShapesShowNoWallsThatAPrivateOptionMayPlace(t *testing.T) {
	type maze struct {
		Size uint8 `sync:"-"`
	}
	g := sightGame()
	sim.RegisterOptions(g, maze{Size: 7})
	g.Walls = func(w *sim.World) []collide.Body {
		return []collide.Body{{Shape: collide.Circle(fixed.Int(sim.Options[maze](w).Size))}}
	}
	m := newMatch(t, g, engine.Setup{})
	step(t, m, join(1))
	if player, admin := m.Shapes(engine.Viewer{Player: 1}), m.Shapes(engine.Viewer{All: true}); len(player) != 0 || len(admin) != 1 {
		t.Errorf("a player gets %+v and an admin %+v", player, admin)
	}
}

func TestARuleNeedNotExpectARemovedEntity(t *testing.T) {
	g := sightGame()
	g.OnCreate = func(w *sim.World) { sim.Spawn(w, ball(0, 0)) }
	g.CanSee = func(w *sim.World, _ sim.Player, e entity.Any) bool {
		b, _ := sim.Get[Ball](w, e.Entity().ID)
		return b.Team == 0
	}
	m := simtest.New(t, g, simtest.Setup{})
	ann := m.Join("ann")
	m.Sync()
	wantSeen(t, ann, 1)
	m.Edit(func(w *sim.World) {
		sim.EmitTo(w, sim.ToViewers(1), Note{"pop"})
		w.Remove(1)
	})
	m.Sync()
	m.Sync()
	if wantSeen(t, ann); len(simtest.Received[Note](ann)) != 1 {
		t.Errorf("ann heard %v", simtest.Received[Note](ann))
	}
}
