package client_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/net/client"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/games/tanks"
)

// Put is a server command that arranges a scene.
type Put struct {
	Player entity.PlayerID
	At     fixed.Vec
	Item   tanks.Item
}

func stagedTanks() *sim.Game {
	g := tanks.Game()
	sim.RegisterServerCommand(g, "put", func(w *sim.World, c Put) error {
		t, _ := sim.Of[tanks.Tank](w, sim.Player{ID: c.Player})
		if t.Motion.Teleport(c.At); c.Item != tanks.NoItem {
			t.Bag.Add(c.Item)
		}
		for crate := range sim.All[tanks.Crate](w) {
			crate.Item = tanks.RepairItem // and not what the room's seed chose
		}
		return nil
	})
	return g
}

// A driver draws 60 frames a second, and keeps what its callbacks tell of shells.
type driver struct {
	*farPlayer
	view           entity.View
	corrections    []client.Correction
	added, removed []entity.ID
}

func (d *distant) drive(at fixed.Vec, item tanks.Item) *driver {
	d.Helper()
	p := &driver{farPlayer: d.join()}
	d.ok(p.Predict(d.Context(), stagedTanks()))
	d.ok(d.server.Hub().Command(d.Context(), p.ID(), "put", Put{p.Player(), at, item}))
	client.OnAdd(p.Room, func(s tanks.Shell, _ client.Arrival) { p.added = append(p.added, s.ID) })
	client.OnRemove(p.Room, func(s tanks.Shell, _ client.Departure) { p.removed = append(p.removed, s.ID) })
	p.frames(90)
	p.OnCorrection = func(c client.Correction) { p.corrections = append(p.corrections, c) }
	return p
}

func (p *driver) frames(n int) {
	p.d.Helper()
	for range n {
		time.Sleep(time.Second / 60)
		p.d.ok(p.Poll())
		p.view = p.Frame()
		p.d.ok(p.PredictErr())
	}
}

func (p *driver) do(name string, command any, frames int) {
	p.d.Helper()
	_, err := p.Send(name, command)
	p.d.ok(err)
	p.frames(frames)
}

func (p *driver) steer(x, y, frames int) { p.do("steer", tanks.Steer{Move: fixed.V(x, y)}, frames) }

func (p *driver) hull() fixed.Vec {
	t, _ := entity.Mine[tanks.Tank](p.view)
	return t.Motion.Pos
}

func (p *driver) shells() []tanks.Shell { return slices.Collect(entity.All[tanks.Shell](p.view)) }

func TestATankAnswersOnTheNextFrameAndIsNeverCorrected(t *testing.T) {
	atADistance(t, stagedTanks(), func(d *distant) {
		p := d.drive(fixed.V(3, 6), tanks.BoostItem)
		start := p.hull()
		if p.steer(0, -1, 1); !p.hull().Y.Less(start.Y) {
			t.Fatalf("a frame after the key, the hull is at %v", p.hull())
		}
		p.frames(60)
		// Along the top wall, with a boost that begins and ends there.
		p.steer(1, -1, 30)
		from := p.hull()
		p.do("use", tanks.Use{}, 60)
		if way := p.hull().Sub(from); way.X.Less(fixed.Int(6)) || !way.Y.Abs().Less(fixed.Ratio(1, 100)) {
			t.Errorf("a second of boost along the wall went %v", way)
		}
		// Into the steel at (17, 3), round its corner and down its side.
		p.steer(1, 0, 28)
		p.steer(0, 1, 40)
		p.steer(1, 1, 50)
		if at := p.hull(); at.X.Less(fixed.Int(19)) || at.Y.Less(fixed.Int(3)) {
			t.Errorf("the hull is at %v, and has not gone round the corner", at)
		}
		for i := range 300 {
			p.do("steer", tanks.Steer{Move: fixed.Degrees(fixed.Int(i / 20 * 110)).Dir(), Aim: fixed.Degrees(fixed.Int(i))}, 1)
		}
		p.steer(0, 0, 30)
		truth, _ := entity.Mine[tanks.Tank](p.View())
		if stats := p.Stats(); stats.Comparisons < 100 || stats.PredictedTicks < 600 || !p.hull().Within(truth.Motion.Pos, fixed.Ratio(1, 20)) {
			t.Errorf("%+v: the hull is at %v, and the server has it at %v", stats, p.hull(), truth.Motion.Pos)
		}
		for _, c := range p.corrections {
			if c.Distance > 0.1 {
				t.Errorf("%+v", c)
			}
		}
	})
}

func TestAShellLeavesTheHullOnTheNextFrameAndIsAddedOnce(t *testing.T) {
	atADistance(t, stagedTanks(), func(d *distant) {
		p := d.drive(fixed.V(3, 2), tanks.NoItem)
		p.steer(1, 0, 10)
		for shot := range 3 {
			p.do("fire", tanks.Fire{Aim: fixed.Degrees(fixed.Int(-60))}, 1)
			shells := p.shells()
			if len(shells) != 1 || !shells[0].Motion.Pos.Within(p.hull(), fixed.Int(1)) || len(p.added) != shot+1 {
				t.Fatalf("a frame after the click, the hull is at %v with the shells %+v", p.hull(), shells)
			}
			for confirmed := false; len(shells) > 0; {
				before := shells[0]
				p.frames(1)
				_, held := entity.Get[tanks.Shell](p.View(), before.ID)
				if confirmed, shells = confirmed || held, p.shells(); len(shells) == 0 && !confirmed {
					t.Fatal("the server's view never had the shell under its ID")
				}
				if len(shells) > 1 || len(shells) == 1 && (shells[0].ID != before.ID || !shells[0].Motion.Pos.Within(before.Motion.Pos, fixed.Ratio(32, 100))) {
					t.Fatalf("%+v became %+v", before, shells)
				}
			}
			p.frames(45)
		}
		if len(p.added) != 3 || !slices.Equal(p.added, p.removed) || len(p.corrections) > 0 {
			t.Errorf("added %v and removed %v, with the corrections %+v", p.added, p.removed, p.corrections)
		}
	})
}

func TestPredictionLastsThroughALostLink(t *testing.T) {
	atADistance(t, stagedTanks(), func(d *distant) {
		p := d.drive(fixed.V(3, 2), tanks.NoItem)
		p.do("fire", tanks.Fire{}, 30)
		p.cut()
		p.frames(400)
		start := p.hull()
		if p.steer(1, 0, 1); !start.X.Less(p.hull().X) || p.Stats().Reconnects != 1 {
			t.Errorf("a frame after the key, the hull has gone from %v to %v: %+v", start, p.hull(), p.Stats())
		}
		if p.frames(300); len(p.added) != 1 || !slices.Equal(p.added, p.removed) || p.Stats().Desyncs > 0 {
			t.Errorf("added %v and removed %v: %+v", p.added, p.removed, p.Stats())
		}
	})
}

func TestOnlyAClientOfTheSameBuildThatAsksIsSentExactValues(t *testing.T) {
	atADistance(t, stagedTanks(), func(d *distant) {
		p := &driver{farPlayer: d.join()}
		if refusal, _ := errors.AsType[*client.Error](p.Predict(d.Context(), tanks.Game())); refusal == nil || refusal.Code != wire.CodeRules {
			t.Errorf("another build got %v", refusal)
		}
		if err := p.Predict(d.Context(), counting(1)); err == nil || !strings.Contains(err.Error(), "counting") {
			t.Errorf("another game got %v", err)
		}
		p.frames(30)
		start := p.hull()
		if p.steer(0, 1, 60); p.hull() == start || slices.ContainsFunc(p.messages(), isExact) {
			t.Errorf("the hull is at %v, or exact values came", p.hull())
		}
	})
}

func isExact(msg []byte) bool {
	m, _ := wire.Open(msg)
	return m.Op == wire.OpExact
}

func TestAPredictingClientLearnsNothingOfAnEnemyInTheFog(t *testing.T) {
	// The two rooms have seeds of their own, and an enemy who does quite different things.
	var heard [2][]string
	for i, enemy := range []func(e *driver){
		func(e *driver) { e.frames(140) },
		func(e *driver) {
			e.steer(-1, 0, 40)
			e.do("use", tanks.Use{}, 10)
			e.do("fire", tanks.Fire{}, 50)
			e.steer(0, -1, 40)
		},
	} {
		atADistance(t, stagedTanks(), func(d *distant) {
			p := d.drive(fixed.V(2, 20), tanks.NoItem)
			e := d.drive(fixed.V(45-i, 3+27*i), tanks.MineItem)
			p.frames(1)
			p.messages()
			// Ticks are named, so that the player does the same in both rooms.
			first := p.View().Tick()/60*60 + 120
			for n, move := range []fixed.Vec{fixed.V(0, -1), fixed.V(1, 0), {}} {
				for p.Now() < first+sim.Tick(n*30)-30 {
					p.frames(1)
				}
				_, err := p.SendAt(first+sim.Tick(n*30), 0, "steer", tanks.Steer{Move: move})
				d.ok(err)
				enemy(e)
				first += 180
			}
			p.frames(60)
			for _, msg := range p.messages() {
				// Pongs and checksums come when the client asks, and the patches say all that they do.
				if m, _ := wire.Open(msg); m.Op != wire.OpPong && m.Op != wire.OpChecksum {
					heard[i] = append(heard[i], string(msg))
				}
			}
			if len(slices.Collect(entity.All[tanks.Tank](p.view))) != 1 || len(e.added) != 3*i {
				t.Fatalf("the enemy is in sight, or has fired %d shells", len(e.added))
			}
		})
	}
	if !slices.Equal(heard[0], heard[1]) || !slices.ContainsFunc(heard[0], func(msg string) bool { return isExact([]byte(msg)) }) {
		t.Errorf("the socket's bytes differ, or have no exact values:\n%x\n%x", heard[0], heard[1])
	}
}
