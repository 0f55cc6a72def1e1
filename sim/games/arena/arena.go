// Package arena is a top-down shooter: fighters walk, aim and fire, and half of all hits are crits.
// By default players drop in and respawn. With the preset "classic" they gather in a waiting room,
// and the last one standing wins. The preset "lockstep" is the default game, run whole by each client.
package arena

import (
	"errors"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
)

// Options are a room's numbers. Speeds are in units a second.
type Options struct {
	// Min and Max are the map's corners.
	Min, Max      fixed.Vec `sync:",min=-100000,max=100000"`
	Seats         uint16    `sync:",min=1,max=256"`
	FighterRadius fixed.Num `sync:",min=1,max=1000"`
	FighterSpeed  fixed.Num `sync:",min=0,max=10000"`
	HP            uint16    `sync:",min=1"`
	BulletRadius  fixed.Num `sync:",min=0,max=1000"`
	BulletSpeed   fixed.Num `sync:",min=1,max=100000"`
	BulletLife    sim.Tick  `sync:",min=1,max=3600"`
	Cooldown      sim.Tick  `sync:",min=1,max=3600"`
	Damage        uint16    `sync:",max=10000"`
	// Elimination has a waiting room and no respawns.
	Elimination bool
	// ClassicCrits decides crits by a fixed sequence, and not by the room's seed.
	ClassicCrits bool
	// Lockstep sends inputs in place of patches to the clients that can run the rules.
	Lockstep bool
}

// Game returns the rules.
func Game() *sim.Game {
	g := sim.NewGame("arena", 1)

	options := Options{
		Max: fixed.V(2000, 2000), Seats: 16,
		FighterRadius: fixed.Int(25), FighterSpeed: fixed.Int(200), HP: 100,
		BulletSpeed: fixed.Int(600), BulletLife: 2 * sim.Second, Cooldown: sim.Second / 4, Damage: 5,
	}
	classic := options
	classic.Min, classic.Max, classic.Seats = fixed.V(-480, -320), fixed.V(480, 320), 8
	classic.FighterRadius, classic.FighterSpeed, classic.BulletRadius = fixed.Int(50), fixed.Int(100), fixed.Int(10)
	classic.Elimination, classic.ClassicCrits = true, true
	sim.RegisterOptions(g, options)
	sim.RegisterPreset(g, "classic", classic)
	options.Lockstep = true
	sim.RegisterPreset(g, "lockstep", options)
	sim.RegisterRoom(g, room)
	sim.RegisterQueue(g, "duel", sim.Queue{Preset: "classic", Teams: []int{1, 1}, Gap: 100, Widen: 25, BotsAfter: 10 * sim.Second})

	sim.RegisterEntity[Fighter](g, sim.Predicted)
	sim.RegisterEntity[Bullet](g, sim.Predicted)
	sim.RegisterEntity[dice](g)
	sim.RegisterEvent[Hit](g)
	sim.RegisterEvent[Death](g)
	sim.RegisterHeldCommand(g, "steer", steer, sim.Predicted)
	sim.RegisterCommand(g, "fire", fire, sim.Predicted)

	g.OnCreate = func(w *sim.World) {
		if sim.Options[Options](w).ClassicCrits {
			sim.Spawn(w, dice{State: 1})
		}
	}
	g.OnJoin = func(w *sim.World, p sim.Player) { sim.SpawnFor(w, p, Fighter{Name: p.Name}).place(w) }
	g.OnDrop = stop
	g.AfterStep = findWinner
	g.NewBot, g.NewOpponent = newBot, newOpponent
	return g
}

func room(o Options) (sim.Room, error) {
	if floor := o.floor(); floor.Max.X.Less(floor.Min.X) || floor.Max.Y.Less(floor.Min.Y) {
		return sim.Room{}, errors.New("the map, from min to max, is too small for a fighter")
	}
	r := sim.Room{Seats: int(o.Seats), Spectators: sim.SpectatePublic, Lockstep: o.Lockstep}
	if o.Elimination {
		r.WaitingRoom, r.MinPlayers = true, 2
	}
	return r, nil
}

// floor is where a fighter's centre can be.
func (o Options) floor() collide.Rect {
	return collide.Rect{Min: o.Min, Max: o.Max}.Grow(o.FighterRadius.Neg())
}

// Result ends a round of elimination. If the last fighters fall together, nobody wins.
type Result struct {
	Winner entity.PlayerID `json:"winner"`
	Name   string          `json:"name"`
}

func findWinner(w *sim.World) {
	if !sim.Options[Options](w).Elimination || sim.Count[Fighter](w) > 1 {
		return
	}
	var result Result
	for f := range sim.All[Fighter](w) {
		result = Result{Winner: f.Player, Name: f.Name}
	}
	w.End(result)
}
