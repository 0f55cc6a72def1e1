// Package blobs is a game of eating and growing: the heavier of two blobs swallows the lighter, and
// the heaviest wins the round. With the preset "huge", 1,000 players share one map and each sees
// only what is near.
package blobs

import (
	"errors"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
)

// Options are a room's numbers. Speeds are in units a second.
type Options struct {
	// Size is the map's, which is centred on the origin.
	Size fixed.Vec `sync:",min=1,max=1000000"`
	// View is the area that a player sees around their blob. Zero shows the whole map.
	View  fixed.Vec `sync:",min=0,max=1000000"`
	Seats uint16    `sync:",min=1,max=5000"`
	Round sim.Tick  `sync:",min=60,max=5184000"`

	// A blob's radius is BirthRadius at BirthWeight, and grows with the square root of its weight.
	BirthWeight int32     `sync:",min=1"`
	BirthRadius fixed.Num `sync:",min=1,max=1000"`
	// MaxWeight keeps a blob from covering the map.
	MaxWeight int32 `sync:",min=1,max=1000000000"`
	// A blob's speed is Thrust divided by its weight, and at least MinSpeed.
	Thrust   fixed.Num `sync:",min=0"`
	MinSpeed fixed.Num `sync:",min=0,max=10000"`

	// The map is filled up to Food pieces once in each Refill.
	Food       uint32    `sync:",max=200000"`
	Refill     sim.Tick  `sync:",min=1,max=5184000"`
	FoodWeight int32     `sync:",min=0,max=1000000000"`
	FoodRadius fixed.Num `sync:",min=0,max=1000"`
}

// Game returns the rules.
func Game() *sim.Game {
	g := sim.NewGame("blobs", 1)

	options := Options{
		Size: fixed.V(1920, 1280), Seats: 16, Round: 600 * sim.Second,
		BirthWeight: 2304, BirthRadius: fixed.Int(28), MaxWeight: 1_000_000,
		Thrust: fixed.Int(300_000), MinSpeed: fixed.Int(30),
		Food: 100, Refill: 2 * sim.Second, FoodWeight: 100, FoodRadius: fixed.Int(8),
	}
	huge := options
	huge.Size, huge.View, huge.Seats, huge.Food = fixed.V(20_000, 20_000), fixed.V(1600, 900), 1000, 10_000
	// The huge map has food to spare, and is a benchmark's workload.
	huge.Refill = 30 * sim.Second
	sim.RegisterOptions(g, options)
	sim.RegisterPreset(g, "huge", huge)
	sim.RegisterRoom(g, room)

	sim.RegisterEntity[Blob](g, sim.Predicted)
	sim.RegisterEntity[Food](g)
	sim.RegisterEntity[Round](g)
	sim.RegisterEvent[Swallowed](g)
	sim.RegisterHeldCommand(g, "steer", steer, sim.Predicted)
	sim.OnContactStart(g, eat)
	// Equal blobs pass through each other, and one of them may gain weight meanwhile.
	sim.OnContact(g, swallow)

	g.OnCreate = beginRound
	g.OnJoin = func(w *sim.World, p sim.Player) { sim.SpawnFor(w, p, Blob{Name: p.Name}).birth(w) }
	g.OnDrop = func(w *sim.World, p sim.Player) { _ = steer(w, p, Steer{}) }
	g.AfterStep = keepScore
	g.Sight = sight
	g.NewBot = newBot
	return g
}

func room(o Options) (sim.Room, error) {
	if o.MaxWeight < o.BirthWeight {
		return sim.Room{}, errors.New("maxWeight is less than birthWeight")
	}
	if o.View.X.IsZero() != o.View.Y.IsZero() {
		return sim.Room{}, errors.New("the view needs both a width and a height, or neither to show the whole map")
	}
	return sim.Room{Seats: int(o.Seats), Spectators: sim.SpectatePublic}, nil
}

// centred returns the area of that size around a point.
func centred(at, size fixed.Vec) collide.Rect {
	half := fixed.Vec{X: size.X.DivInt(2), Y: size.Y.DivInt(2)}
	return collide.Rect{Min: at.Sub(half), Max: at.Add(half)}
}

func (o Options) area() collide.Rect { return centred(fixed.Vec{}, o.Size) }

// sight shows a spectator what the leader sees.
func sight(w *sim.World, p sim.Player) collide.Rect {
	o := sim.Options[Options](w)
	if o.View.IsZero() {
		return o.area()
	}
	if p.ID == 0 {
		for r := range sim.All[Round](w) {
			p, _ = w.Player(r.Ranks[0].Player)
		}
	}
	var at fixed.Vec
	if b, ok := sim.Of[Blob](w, p); ok {
		at = b.Motion.Pos
	}
	return centred(at, o.View)
}

// Round is the clock and the leaderboard. It has no place on the map, so everyone sees it.
type Round struct {
	entity.Base
	sim.Leaderboard
	End    sim.Timer `sync:"end"`
	Refill sim.Timer
}

// Result ends a round. It lists the heaviest blobs, the winner first.
type Result struct {
	Winner entity.PlayerID `json:"winner"`
	Name   string          `json:"name"`
	Ranks  []sim.Rank      `json:"ranks"`
}

func beginRound(w *sim.World) {
	r := sim.Spawn(w, Round{})
	r.End.Start(w, sim.Options[Options](w).Round)
	r.refill(w)
}

func keepScore(w *sim.World) {
	for r := range sim.All[Round](w) {
		if r.Refill.Fired(w) {
			r.refill(w)
		}
		// Each change of the board goes to every player, and nobody reads it faster than this.
		if w.Tick()%(sim.Second/4) == 0 || !r.End.Running(w) {
			r.Clear()
			for b := range sim.All[Blob](w) {
				r.Offer(sim.Rank{Player: b.Player, Name: b.Name, Score: b.Weight})
			}
		}
		if !r.End.Running(w) {
			w.End(Result{Winner: r.Ranks[0].Player, Name: r.Ranks[0].Name, Ranks: r.Ranks[:r.Ranked]})
		}
	}
}
