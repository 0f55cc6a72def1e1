// Package tanks is a battle of two teams of four, in a fog that lifts only where one of the team can
// see. Shells bounce off steel and break brick, and crates hold mines, drones, boosts and repairs.
package tanks

import (
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
)

// Options are a room's numbers. A cell of the map is one unit wide, and speeds are in units a second.
type Options struct {
	TeamSize uint8 `sync:",min=1,max=16"`
	// A round ends when a team has Goal kills, or after Round.
	Goal  uint16   `sync:",min=1"`
	Round sim.Tick `sync:",min=60,max=216000"`
	// Sight is how far a tank sees. A drone sees half as far.
	Sight fixed.Num `sync:",min=1,max=100"`

	HP    uint16    `sync:",min=1"`
	Speed fixed.Num `sync:",min=0,max=20"`
	// A wreck comes back after Respawn, and then cannot be hurt for Shield.
	Respawn sim.Tick `sync:",min=1,max=3600"`
	Shield  sim.Tick `sync:",min=0,max=3600"`

	Reload      sim.Tick  `sync:",min=1,max=3600"`
	ShellSpeed  fixed.Num `sync:",min=1,max=200"`
	ShellDamage uint16
	Bounces     uint8

	// Restock is how long a pad stays empty.
	Restock sim.Tick `sync:",min=1,max=216000"`
	// A mine or a drone does BlastDamage to each enemy within BlastRadius.
	BlastDamage uint16
	BlastRadius fixed.Num `sync:",min=0,max=10"`
	MineLife    sim.Tick  `sync:",min=1,max=216000"`
	DroneLife   sim.Tick  `sync:",min=1,max=3600"`
	DroneSpeed  fixed.Num `sync:",min=0,max=40"`
	BoostSpeed  fixed.Num `sync:",min=0,max=40"`
	BoostTime   sim.Tick  `sync:",min=1,max=3600"`
}

// The teams.
const (
	Red entity.Team = iota + 1
	Blue
)

func enemyOf(team entity.Team) entity.Team { return Red + Blue - team }

const (
	layerWalls collide.Layers = 1 << iota
	layerWater
	layerRed
	layerBlue
	layerItems
)

func layerOf(team entity.Team) collide.Layers { return layerRed << (team - Red) }

// Game returns the rules.
func Game() *sim.Game {
	g := sim.NewGame("tanks", 1)
	sim.RegisterOptions(g, Options{
		TeamSize: 4, Goal: 25, Round: 300 * sim.Second, Sight: fixed.Int(12),
		HP: 100, Speed: fixed.Int(5), Respawn: 3 * sim.Second, Shield: 2 * sim.Second,
		Reload: 2 * sim.Second / 3, ShellSpeed: fixed.Int(15), ShellDamage: 25, Bounces: 2,
		Restock: 10 * sim.Second, BlastDamage: 60, BlastRadius: fixed.Int(2), MineLife: 90 * sim.Second,
		DroneLife: 12 * sim.Second, DroneSpeed: fixed.Int(6), BoostSpeed: fixed.Int(9), BoostTime: 4 * sim.Second,
	})
	sim.RegisterRoom(g, func(o Options) (sim.Room, error) {
		return sim.Room{Seats: 2 * int(o.TeamSize), RematchVote: true}, nil
	})
	sim.RegisterQueue(g, "4v4", sim.Queue{Teams: []int{4, 4}, Gap: 100, Widen: 25, BotsAfter: 10 * sim.Second})
	sim.RegisterAsset(g, sim.Asset{Name: levelName, Data: levelFile, Public: true}, parseLevel)
	g.Grid = sim.GridRules{
		Start:    func(w *sim.World) entity.Grid { return levelOf(w).terrain },
		Solid:    []collide.Layers{Steel: layerWalls, Brick: layerWalls, Cracked: layerWalls, Water: layerWater},
		Revealed: true,
		CanSee:   func(w *sim.World, p sim.Player, c entity.Cell) bool { return sees(w, p.Team, w.Grid().Center(c)) },
	}
	g.CanSee = canSee

	sim.RegisterEntity[Round](g)
	sim.RegisterEntity[Score](g)
	sim.RegisterEntity[Tank](g, sim.Predicted)
	sim.RegisterEntity[Shell](g, sim.Predicted)
	sim.RegisterEntity[Crate](g)
	sim.RegisterEntity[Mine](g, sim.Predicted)
	sim.RegisterEntity[Drone](g)
	sim.RegisterEvent[Blast](g)
	sim.RegisterEvent[Kill](g)
	sim.RegisterHeldCommand(g, "steer", steer, sim.Predicted)
	sim.RegisterCommand(g, "fire", fire, sim.Predicted)
	sim.RegisterCommand(g, "use", use, sim.Predicted)
	// A tank with a full bag may make room while it stands on a crate.
	sim.OnContact(g, collect)
	sim.OnContactStart(g, func(w *sim.World, m *Mine, _ *Tank) { explode(w, m.Base, m.Pos) })
	sim.OnContactStart(g, func(w *sim.World, d *Drone, _ *Tank) { explode(w, d.Base, d.Motion.Pos) })

	g.OnCreate, g.OnJoin, g.AfterStep = begin, enlist, judge
	g.OnDrop = func(w *sim.World, p sim.Player) {
		if t, ok := sim.Of[Tank](w, p); ok {
			t.Move = fixed.Vec{}
		}
	}
	g.NewBot = newBot
	return g
}

// Round is the teams' kills and the clock.
type Round struct {
	entity.Base
	Red  uint16    `sync:"red"`
	Blue uint16    `sync:"blue"`
	Ends sim.Timer `sync:"ends"`
}

// Score is a player's line on the scoreboard. Unlike their tank, it is never in the fog.
type Score struct {
	entity.Base
	Name  string `sync:"name,max=32"`
	Kills uint16 `sync:"kills"`
}

// Result ends a round. Winner is 0 for a draw.
type Result struct {
	Winner entity.Team `json:"winner"`
	Red    uint16      `json:"red"`
	Blue   uint16      `json:"blue"`
}

func begin(w *sim.World) {
	sim.Spawn(w, Round{}).Ends.Start(w, sim.Options[Options](w).Round)
	for _, at := range levelOf(w).pads {
		sim.Spawn(w, Crate{Pos: at}).Restock.Start(w, 0)
	}
}

// enlist puts a player on the smaller team, unless a queue has given them one.
func enlist(w *sim.World, p sim.Player) {
	var size [Blue + 1]int
	for s := range sim.All[Score](w) {
		size[s.Team]++
	}
	if p.Team != Red && p.Team != Blue {
		if p.Team = Red; size[Blue] < size[Red] {
			p.Team = Blue
		}
		w.SetTeam(p.ID, p.Team)
	}
	sim.SpawnFor(w, p, Score{Name: p.Name})
	sim.SpawnFor(w, p, Tank{Name: p.Name, Aim: fixed.Turns(fixed.Ratio(int64(p.Team-Red), 2))}).deploy(w)
}

func judge(w *sim.World) {
	for r := range sim.All[Round](w) {
		if r.Ends.Running(w) && max(r.Red, r.Blue) < sim.Options[Options](w).Goal {
			return
		}
		result := Result{Red: r.Red, Blue: r.Blue}
		if r.Red > r.Blue {
			result.Winner = Red
		} else if r.Blue > r.Red {
			result.Winner = Blue
		}
		w.End(result)
	}
}

// Kill tells everyone who has destroyed whom, but not where.
type Kill struct{ Killer, Victim entity.PlayerID }

func credit(w *sim.World, killer entity.Base, victim *Tank) {
	sim.Emit(w, Kill{Killer: killer.Player, Victim: victim.Player})
	if s, ok := sim.Of[Score](w, sim.Player{ID: killer.Player}); ok {
		s.Kills++
	}
	for r := range sim.All[Round](w) {
		if killer.Team == Red {
			r.Red++
		} else {
			r.Blue++
		}
	}
}
