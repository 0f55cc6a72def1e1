// Package brawl is a game of walking to a point and striking at a distance. The server judges each
// strike against where the targets stood on the attacker's screen.
package brawl

import (
	"errors"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
)

// Options are a room's numbers.
type Options struct {
	Seats uint16 `sync:",min=1,max=256"`
	// Fighters appear within Spawn of the origin on each axis, and can walk as far as Field.
	Spawn  fixed.Num `sync:",min=0,max=1000"`
	Field  fixed.Num `sync:",min=1,max=1000"`
	Radius fixed.Num `sync:",min=0.01,max=100"`
	HP     uint16    `sync:",min=1"`
	// Speed is in units a second. A walk ends within Arrival of its goal.
	Speed   fixed.Num `sync:",min=0.01,max=1000"`
	Arrival fixed.Num `sync:",min=0.001,max=100"`
	// An attack is a ray of length Reach, and keeps the attacker busy for AttackTime.
	Reach      fixed.Num `sync:",min=0,max=10000"`
	Damage     uint16
	AttackTime sim.Tick `sync:",min=1,max=3600"`
	// Rewind is how far back an attacker may have been looking. Zero turns lag compensation off.
	Rewind sim.Tick `sync:",min=0,max=60"`
	// Mourning is how long the dead wait before they may play again.
	Mourning sim.Tick `sync:",min=0,max=216000"`
}

// Game returns the rules.
func Game() *sim.Game {
	g := rules(2, countKill)
	sim.RegisterEntity[Score](g)
	g.OnJoin = func(w *sim.World, p sim.Player) {
		enter(w, p)
		addScore(w, p)
	}
	g.OnUpgrade = func(w *sim.World, _ sim.Old) {
		for p := range w.Players() {
			addScore(w, p)
		}
	}
	return g
}

// Version1 returns the rules without scores. A program that lists it beside [Game] can replay and resume its logs.
func Version1() *sim.Game { return rules(1, func(*sim.World, sim.Player) {}) }

func rules(version int, onKill func(w *sim.World, by sim.Player)) *sim.Game {
	g := sim.NewGame("brawl", version)
	sim.RegisterOptions(g, Options{
		Seats: 16, Spawn: fixed.Int(5), Field: fixed.Int(12), Radius: fixed.Ratio(1, 2), HP: 100,
		Speed: fixed.Ratio(6, 5), Arrival: fixed.Ratio(1, 20),
		Reach: fixed.Int(20), Damage: 25, AttackTime: 6 * sim.Second / 5,
		Rewind: 2 * sim.Second / 5, Mourning: 3 * sim.Second,
	})
	sim.RegisterRoom(g, func(o Options) (sim.Room, error) {
		if o.Field.Less(o.Spawn) {
			return sim.Room{}, errors.New("spawn reaches beyond the field")
		}
		return sim.Room{Seats: int(o.Seats), Rewind: o.Rewind, Spectators: sim.SpectatePublic}, nil
	})

	sim.RegisterEntity[Fighter](g, sim.Rewound, sim.Predicted)
	sim.RegisterEntity[Grave](g)
	sim.RegisterEvent[Strike](g)
	sim.RegisterEvent[Kill](g)
	sim.RegisterCommand(g, "walk", walk, sim.Predicted)
	sim.RegisterCommand(g, "attack", func(w *sim.World, p sim.Player, c Attack) error { return attack(w, p, c, onKill) }, sim.Predicted)
	sim.RegisterCommand(g, "respawn", respawn)

	g.OnJoin = enter
	g.OnDrop = func(w *sim.World, p sim.Player) {
		if f, ok := sim.Of[Fighter](w, p); ok {
			f.Walking = false
		}
	}
	g.NewBot = newBot
	return g
}

// square returns the area within reach of the origin on each axis.
func square(reach fixed.Num) collide.Rect { return collide.Rect{}.Grow(reach) }

func enter(w *sim.World, p sim.Player) {
	o := sim.Options[Options](w)
	sim.SpawnFor(w, p, Fighter{Name: p.Name, HP: o.HP, Motion: entity.Motion{Pos: w.Rand().Point(square(o.Spawn))}})
}

// Grave stands where a fighter died. For its owner, the game is over.
type Grave struct {
	entity.Base
	Name     string    `sync:"name,max=32"`
	Killer   string    `sync:"killer,max=32"`
	Pos      fixed.Vec `sync:"pos"`
	Mourning sim.Timer `sync:"mourning"`
}

// Respawn trades a player's grave for a new fighter.
type Respawn struct{}

func respawn(w *sim.World, p sim.Player, _ Respawn) error {
	grave, dead := sim.Of[Grave](w, p)
	if !dead {
		return errors.New("you are still alive")
	}
	if grave.Mourning.Running(w) {
		return errors.New("it is too soon to play again")
	}
	w.Remove(grave.ID)
	enter(w, p)
	return nil
}
