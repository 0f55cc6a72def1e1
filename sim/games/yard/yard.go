// Package yard is a place that outlives its players: they stroll, gather coins, and push, carry and
// throw crates, and when they come back they find their purse and the crates as they were left.
package yard

import (
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/collide"
	"github.com/tickhall/tickhall/sim/rigid"
)

// Options are a room's numbers. Speeds are in units a second.
type Options struct {
	Seats uint16 `sync:",min=1,max=256"`
	// Lockers is how many absent players the yard remembers.
	Lockers uint16 `sync:",min=1"`

	Radius fixed.Num `sync:",min=0.2,max=1"`
	Speed  fixed.Num `sync:",min=0,max=20"`
	HP     uint16    `sync:",min=1"`
	// Downtime is how long a walker lies at 0 hp.
	Downtime sim.Tick `sync:",min=1,max=3600"`

	// CrateSize is a crate's side and a barrel's diameter.
	CrateSize fixed.Num `sync:",min=0.5,max=2"`
	CrateMass fixed.Num `sync:",min=0.01,max=100"`
	CrateDrag fixed.Num `sync:",min=0.1,max=100"`
	// Reach is how far from a walker's centre the edge of a crate may be, to be picked up.
	Reach fixed.Num `sync:",min=0,max=10"`

	ThrowSpeed fixed.Num `sync:",min=0,max=20"`
	Cooldown   sim.Tick  `sync:",min=1,max=3600"`
	// Swing is how long a thrower's action is Attack.
	Swing sim.Tick `sync:",min=1,max=3600"`
	// A thrown crate does Damage, once, until it is slower than HarmlessSpeed.
	Damage        uint16
	HarmlessSpeed fixed.Num `sync:",min=0.1,max=20"`

	// CoinDelay is how long a coin takes to come back.
	CoinDelay sim.Tick `sync:",min=1,max=5184000"`
}

// Walls are on the first layer, the default.
const (
	layerWalls collide.Layers = 1 << iota
	layerWalkers
	layerCrates
	layerCoins
)

// Game returns the rules.
func Game() *sim.Game {
	g := sim.NewGame("yard", 1)
	sim.RegisterOptions(g, Options{
		Seats: 32, Lockers: 1000,
		Radius: fixed.Ratio(9, 20), Speed: fixed.Int(5), HP: 100, Downtime: 3 * sim.Second,
		CrateSize: fixed.Int(1), CrateMass: fixed.Int(1), CrateDrag: fixed.Int(2), Reach: fixed.Ratio(6, 5),
		ThrowSpeed: fixed.Int(18), Cooldown: 2 * sim.Second, Swing: sim.Second / 3, Damage: 50, HarmlessSpeed: fixed.Int(3),
		CoinDelay: 20 * sim.Second,
	})
	sim.RegisterRoom(g, func(o Options) (sim.Room, error) {
		return sim.Room{Seats: int(o.Seats), Persistent: true, Spectators: sim.SpectatePublic}, nil
	})
	sim.RegisterAsset(g, sim.Asset{Name: levelName, Data: levelFile, Public: true}, parseLevel)
	g.Walls = func(w *sim.World) []collide.Body { return levelOf(w).walls }

	sim.RegisterEntity[Walker](g, sim.Predicted)
	sim.RegisterEntity[Crate](g)
	sim.RegisterEntity[Coin](g)
	sim.RegisterEntity[locker](g)
	rigid.Enable(g, rigid.Config{}, rigid.Of[Walker](), rigid.Of[Crate]())

	sim.RegisterEvent[Hit](g)
	sim.RegisterEvent[Kill](g)
	sim.RegisterHeldCommand(g, "steer", steer, sim.Predicted)
	sim.RegisterCommand(g, "lift", lift)
	sim.RegisterCommand(g, "throw", throw)
	// A crate may be thrown at someone whom it touches already.
	sim.OnContact(g, strike)
	sim.OnContactStart(g, collect)

	g.OnCreate = furnish
	g.OnJoin, g.OnLeave = arrive, depart
	g.OnDrop = func(w *sim.World, p sim.Player) { _ = steer(w, p, Steer{}) }
	g.NewBot = newBot
	return g
}
