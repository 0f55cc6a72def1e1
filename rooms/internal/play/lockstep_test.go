package play

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/lockstep"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/games/arena"
)

// wantInStep fails unless the guest has checked at least so many ticks, and found all as the room has them.
func (g *guest) wantInStep(ticks int) {
	g.t.Helper()
	if g.checked < ticks || len(g.repairs) > 0 || g.stopped != nil || g.ops[wire.OpPatch] > 0 {
		g.t.Errorf("player %d checked %d of %d ticks, had %d patches, was repaired at %v and stopped with %v",
			g.member.Player(), g.checked, ticks, g.ops[wire.OpPatch], g.repairs, g.stopped)
	}
}

func TestLockstepBesidePatches(t *testing.T) {
	r := newTable(t, arena.Game(), "lockstep")
	ann, thin := r.enter(Player, "ann", r.rules), r.enter(Player, "thin", nil)
	for i := range 10 {
		r.enter(Player, fmt.Sprint("bot", i), nil)
	}
	bob, watcher := r.enter(Player, "bob", r.rules), r.enter(Spectator, "eve", r.rules)
	r.play(200)
	late := r.enter(Player, "late", r.rules)
	r.cut(bob)
	r.play(100)
	bob = r.enter(Player, "bob", r.rules)
	r.must(r.Kick(3, ""))
	r.play(900)
	for _, g := range r.guests {
		g.bot = nil
	}
	r.play(300)

	ann.wantInStep(1480)
	watcher.wantInStep(1480)
	late.wantInStep(1280)
	bob.wantInStep(1180)
	if thin.ops[wire.OpInputs]+thin.ops[wire.OpKeyframe] > 0 || thin.events == 0 || watcher.events != thin.events {
		t.Errorf("the thin client got %v and %d events, and the spectator %d events", thin.ops, thin.events, watcher.events)
	}
	for f := range entity.All[arena.Fighter](thin.mirror) {
		if own, _ := entity.Get[arena.Fighter](late.mirror, f.ID); own.HP != f.HP || own.Score != f.Score || own.Name != f.Name {
			t.Errorf("patches give %+v, and inputs %+v", f, own)
		}
	}
	if ack := bob.mirror.Ack().Seq; ack != bob.seq || ack == 0 {
		t.Errorf("%d of %d commands were acknowledged", ack, bob.seq)
	}
}

// leadHashes plays, and returns how many of the ticks that g first ran ahead had the hash that the room then gave them.
func (t *table) leadHashes(g *guest, ticks entity.Tick) (right int) {
	guessed := map[entity.Tick]uint64{}
	for range ticks {
		t.play(1)
		_, now := g.lead.Worlds()
		if guessed[now.Tick()] = now.Hash(); guessed[t.match.Tick()] == t.match.Hash() {
			right++
		}
	}
	return right
}

func TestALeadRollsBackOnlyForOthersInputs(t *testing.T) {
	r := newTable(t, arena.Game(), "lockstep")
	ann, bob := r.enter(Player, "ann", r.rules), r.enter(Player, "bob", r.rules)
	bob.bot = nil
	r.play(30)
	ann.rollbacks = 0
	if right := r.leadHashes(ann, 300); right != 300-6 || ann.rollbacks != 0 || bob.rollbacks < 10 {
		t.Errorf("the only player who acts foresaw %d ticks with %d rollbacks, and the other rolled back %d times", right, ann.rollbacks, bob.rollbacks)
	}
	bob.send(arena.Steer{Move: fixed.V(1, 0)})
	r.play(20)
	if right := r.leadHashes(ann, 60); right != 60-6 || ann.rollbacks != 1 {
		t.Errorf("after one input of another's, %d ticks were foreseen, with %d rollbacks", right, ann.rollbacks)
	}
}

func TestALateCommandMovesToTheTickThatItGot(t *testing.T) {
	r := newTable(t, arena.Game(), "lockstep")
	ann := r.enter(Player, "ann", r.rules)
	ann.bot = nil
	r.play(30)
	ann.send(arena.Fire{})
	ann.up[0].due += 20
	keys := map[entity.ID]int{}
	for range 45 {
		r.play(1)
		_, now := ann.lead.Worlds()
		for _, e := range now.Store().OfType(1) {
			keys[ann.lead.Key(e.ID)]++
		}
	}
	if len(keys) != 1 || keys[firstKey] != 45 || ann.matches[firstKey] != 2 {
		t.Errorf("the frames showed the bullets %v, and these were matched: %v", keys, ann.matches)
	}
	if right := r.leadHashes(ann, 30); right != 30-6 {
		t.Errorf("%d ticks were foreseen", right)
	}
}

func TestASpawnKeepsItsKeyWhenAnotherTakesItsID(t *testing.T) {
	r := newTable(t, arena.Game(), "lockstep")
	ann, bob := r.enter(Player, "ann", r.rules), r.enter(Player, "bob", r.rules)
	ann.bot, bob.bot = nil, nil
	r.play(30)
	bob.send(arena.Fire{})
	r.play(1)
	ann.send(arena.Fire{})
	ids := map[entity.ID]bool{}
	for range 20 {
		r.play(1)
		_, now := ann.lead.Worlds()
		for _, e := range now.Store().OfType(1) {
			if own := e.Value.(*arena.Bullet).Owner == 1; own != (ann.lead.Key(e.ID) == firstKey) {
				t.Fatalf("bullet %d has the key %d", e.ID, ann.lead.Key(e.ID))
			} else if own {
				ids[e.ID] = true
			}
		}
	}
	if got := slices.Sorted(maps.Keys(ids)); !slices.Equal(got, []entity.ID{3, 4}) || len(ann.matches) != 1 || ann.matches[firstKey] != 4 {
		t.Errorf("the bullet had the IDs %v, and the matches are %v", got, ann.matches)
	}
}

// Unit is one of an army.
type Unit struct {
	entity.Base
	Motion entity.Motion `sync:"motion"`
	HP     int16         `sync:"hp"`
	Squad  uint8
	Goal   fixed.Vec
}

// March sends one of a player's squads somewhere.
type March struct {
	Squad uint8     `sync:"squad,max=9"`
	To    fixed.Vec `sync:"to,min=0,max=2000"`
}

// Cheer answers a March.
type Cheer struct{ Squad uint8 }

// Update walks to the goal, and then strolls about it, so that every unit moves on every tick.
func (u *Unit) Update(w *sim.World, dt fixed.Num) {
	if u.Goal.Within(u.Motion.Pos, fixed.Int(2)) {
		u.Goal = u.Goal.Add(w.Rand().Angle().Dir().Scale(fixed.Int(100)))
	}
	u.Motion.MoveTo(u.Motion.Pos.Add(u.Goal.Sub(u.Motion.Pos).Limit(dt.MulInt(90))), dt)
}

// armies gives each player so many units, and has a bot that gives five orders a second. after ends each step.
func armies(units int, after func(*sim.World)) *sim.Game {
	g := sim.NewGame("armies", 1)
	g.Room, g.AfterStep = sim.Room{Lockstep: true}, after
	sim.RegisterEntity[Unit](g)
	sim.RegisterEvent[Cheer](g)
	sim.RegisterCommand(g, "march", func(w *sim.World, p sim.Player, m March) error {
		for u := range sim.All[Unit](w) {
			if u.Player == p.ID && u.Squad == m.Squad {
				u.Goal = m.To.Add(w.Rand().Angle().Dir().Scale(fixed.Int(50)))
			}
		}
		sim.Emit(w, Cheer{m.Squad})
		return nil
	})
	g.OnJoin = func(w *sim.World, p sim.Player) {
		for i := range units {
			sim.SpawnFor(w, p, Unit{HP: 100, Squad: uint8(i % 10)})
		}
	}
	g.NewBot = func(rand *sim.Rand) sim.Bot {
		calls := 0
		return func(_ entity.View, _ sim.Tick, send func(any)) {
			if calls++; calls%4 == 0 {
				send(March{uint8(rand.Int(10)), fixed.V(rand.Int(2000), rand.Int(2000))})
			}
		}
	}
	return g
}

func TestAnEventThatWasShownAheadIsNotShownAgain(t *testing.T) {
	r := newTable(t, armies(10, nil), "")
	ann, bob := r.enter(Player, "ann", r.rules), r.enter(Player, "bob", r.rules)
	r.play(300)
	ann.bot, bob.bot = nil, nil
	r.play(30)
	if len(ann.early) != int(ann.seq) || ann.events != int(bob.seq) || ann.rollbacks < 10 {
		t.Errorf("%d own and %d other orders gave %d events ahead and %d in patches, with %d rollbacks", ann.seq, bob.seq, len(ann.early), ann.events, ann.rollbacks)
	}
}

func TestComingBackBuysNoMoreLinesInTheLog(t *testing.T) {
	r := newTable(t, armies(1, nil), "")
	lines := func() (n int) {
		for range 10 {
			eve := r.enter(Spectator, "eve", r.rules)
			r.play(3)
			eve.member.WantKeyframe()
			if r.play(sim.Second); r.Mismatch(eve.member) {
				n++
			}
			r.cut(eve)
		}
		return n
	}
	first := lines()
	r.play(reportPeriod)
	if later, counted := lines(), r.TakeCounts().Desyncs; first != 3 || later != 3 || counted != 20 {
		t.Errorf("of %d mismatches, %d were logged and then %d", counted, first, later)
	}
}

func wound(w *sim.World) {
	if u, ok := sim.Get[Unit](w, 3); ok {
		u.HP--
	}
}

func TestAClientThatDisagreesIsRepaired(t *testing.T) {
	for field, fault := range map[string]func(*sim.World){
		"Unit 3 hp": wound,
		"Unit 4":    func(w *sim.World) { w.Remove(4) },
		"nextId":    func(w *sim.World) { w.Remove(sim.Spawn(w, Unit{}).ID) },
		"the game panicked on tick 100: only here": func(*sim.World) { panic("only here") },
	} {
		t.Run(field, func(t *testing.T) {
			r := newTable(t, armies(5, nil), "")
			ann := r.enter(Player, "ann", r.rulesOf(armies(5, func(w *sim.World) {
				if w.Tick() == 100 {
					fault(w)
				}
			})))
			r.play(300)
			if want := []wire.Mismatch{{Tick: 100, Field: field}}; !slices.Equal(ann.repairs, want) || r.TakeCounts().Desyncs != 1 {
				t.Errorf("the repairs were %v, want %v", ann.repairs, want)
			}
			if u, _ := entity.Get[Unit](ann.mirror, 3); u.HP != 100 || ann.checked < 270 || r.leadHashes(ann, 30) != 30-6 {
				t.Errorf("after %d ticks the client has %+v", ann.checked, u)
			}
		})
	}
}

func TestAClientThatKeepsDisagreeingGoesBackToPatches(t *testing.T) {
	r := newTable(t, armies(5, nil), "")
	ann := r.enter(Player, "ann", r.rulesOf(armies(5, wound)))
	r.play(300)
	u, _ := entity.Get[Unit](ann.mirror, 3)
	if ann.stopped == nil || !strings.Contains(ann.stopped.Error(), "3 times in a row") || ann.ops[wire.OpKeyframe] != 3 || ann.mirror.Tick() < 240 || u.HP != 100 {
		t.Errorf("the client got %v, holds %+v and stopped with %v", ann.ops, u, ann.stopped)
	}
}

func TestASlowLockstepClientStartsAgainFromAKeyframe(t *testing.T) {
	r := newTable(t, armies(5, nil), "")
	ann := r.enter(Player, "ann", r.rules)
	r.play(60)
	ann.member.Behind = true
	r.play(2 * lockstep.MaxLead)
	if _, now := ann.lead.Worlds(); now.Tick() != 60+lockstep.MaxLead {
		t.Errorf("with nothing confirmed after tick 60, the lead ran to %d", now.Tick())
	}
	ann.member.Behind = false
	r.play(120)
	if ann.wantInStep(160); ann.ops[wire.OpKeyframe] != 2 {
		t.Errorf("the client got %v", ann.ops)
	}
}

func TestInputsWaitForTheLog(t *testing.T) {
	r := newTable(t, armies(5, nil), "")
	ann := r.enter(Player, "ann", r.rules)
	r.play(60)
	before := ann.bytes
	for range 3 {
		r.must(r.Step().Err)
	}
	r.Patch()
	if r.Release(62, 62); ann.bytes != before {
		t.Error("inputs left the room before the log had them")
	}
	if r.Release(63, 63); ann.bytes == before {
		t.Error("they did not leave it after")
	}
}

func TestOnlyAClientInLockstepGetsAKeyframe(t *testing.T) {
	r := newTable(t, arena.Game(), "")
	ann := r.enter(Player, "ann", nil)
	ann.member.WantKeyframe()
	r.play(60)
	if ann.ops[wire.OpKeyframe] > 0 || r.Mismatch(ann.member) {
		t.Errorf("the client got %v", ann.ops)
	}
}

func TestDamagedMessagesOnlyEndLockstep(t *testing.T) {
	r := newTable(t, armies(2, nil), "")
	ann := r.enter(Player, "ann", r.rules)
	r.play(3)
	keyframe := ann.down[len(ann.down)-1].msg
	r.enter(Player, "bob", nil)
	ann.send(March{})
	r.Command(ann.member, wire.Command{Seq: 1, N: 3, Values: []byte{1, 2, 3}}, 0)
	r.play(3)
	inputs, stopped := ann.down[len(ann.down)-1].msg, 0
	for range 2000 {
		replica := lockstep.NewReplica(r.rules, 1, nil)
		messages := [][]byte{slices.Clone(keyframe), slices.Clone(inputs)}
		damaged := messages[r.rand.IntN(2)]
		damaged[2+r.rand.IntN(len(damaged)-2)] = byte(r.rand.Uint32())
		for _, msg := range messages {
			m, _ := wire.Open(msg)
			if res := replica.Receive(m); res.Err != nil {
				if stopped++; res.Local != nil || replica.Match() != nil || !slices.Equal(res.Reply, wire.AppendBare(nil, wire.OpResync)) {
					t.Fatalf("after %v the replica gave %+v", res.Err, res)
				}
			}
		}
	}
	if stopped < 500 {
		t.Errorf("only %d messages were refused", stopped)
	}
}

// BenchmarkLockstepBytes reports what one of 4 players is sent in a second while 2,000 units move, with WebSocket's
// framing. An operation is ten seconds of play.
func BenchmarkLockstepBytes(b *testing.B) {
	r := newTable(b, armies(500, nil), "")
	ann, thin := r.enter(Player, "ann", r.rules), r.enter(Player, "thin", nil)
	r.enter(Player, "bob", nil)
	r.enter(Player, "cat", nil)
	r.play(sim.Second)
	joining, thinJoining := ann.bytes, thin.bytes
	for b.Loop() {
		r.play(10 * sim.Second)
	}
	ann.wantInStep(b.N * 600)
	b.ReportMetric(float64(ann.bytes-joining)/float64(10*b.N), "lockstep-B/s")
	b.ReportMetric(float64(thin.bytes-thinJoining)/float64(10*b.N), "patches-B/s")
	b.ReportMetric(float64(len(r.match.AppendKeyframe(nil))), "keyframe-B")
}
