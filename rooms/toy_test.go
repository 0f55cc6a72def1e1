package rooms_test

import (
	"errors"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
)

// The toy game shows in its state everything that a room does to it.

type toyOptions struct {
	Seats      uint16   `sync:",client,min=1,max=1000"`
	Waiting    bool     `sync:",client"`
	Persistent bool     `sync:",client"`
	Watch      uint8    `sync:",client,max=2"`
	Followers  bool     `sync:",client"`
	Work       uint8    `sync:",client"` // milliseconds that a step takes
	Prize      uint16   `sync:""`
	Host       uint8    `sync:",client,max=2"`
	Full, Vote bool     `sync:",client"`
	Countdown  sim.Tick `sync:",client,min=0,max=6000"`
}

type Pawn struct {
	entity.Base
	Motion entity.Motion `sync:""`
	Sum    int32         `sync:""`
	Colour uint8         `sync:""`
	Purse  uint16        `sync:",audience=owner"`
}

func (p *Pawn) Update(_ *sim.World, dt fixed.Num) { p.Motion.Advance(dt) }

type Ledger struct {
	entity.Base
	Joins, Drops, Reconnects, Leaves, Granted uint16   `sync:""`
	Version                                   uint8    `sync:""`
	Now                                       sim.Tick `sync:""`
	Why                                       uint32   `sync:""` // a digit for each of the last leaves
	Doom, Trap                                sim.Tick
}

type Pebble struct {
	entity.Base
	N int32 `sync:""`
}

type (
	amount = struct {
		N int32 `sync:",min=-100000,max=100000"`
	}
	Add    amount
	Walk   amount
	Ring   amount
	Litter amount
	Team   amount
	Pay    amount
	Win    amount
	Stall  amount
	Panic  amount
	Doom   amount
	Trap   amount
	Beg    amount
	Grant  amount

	Beep struct {
		N int32 `sync:""`
	}
	Look struct {
		Colour uint8 `sync:",max=7"`
	}
	Loadout struct{ Purse uint16 }
	Receipt struct{ N int32 }
)

func ledger(w *sim.World) *Ledger {
	for l := range sim.All[Ledger](w) {
		return l
	}
	return nil
}

//go:noinline
func dive(n int) int {
	if n < 0 {
		return 0
	}
	return dive(n+1) + 1
}

// harmlessToy lacks what lets a client hurt its room.
func harmlessToy(version int) *sim.Game {
	g := sim.NewGame("toy", version)
	sim.RegisterOptions(g, toyOptions{Seats: 8, Watch: uint8(sim.SpectatePublic), Prize: 1})
	sim.RegisterPreset(g, "duel", toyOptions{Seats: 2, Waiting: true, Prize: 2})
	sim.RegisterRoom(g, func(o toyOptions) (sim.Room, error) {
		r := sim.Room{Seats: int(o.Seats), WaitingRoom: o.Waiting, Persistent: o.Persistent, Spectators: sim.Spectators(o.Watch), Followers: o.Followers}
		r.Host, r.StartWhenFull, r.RematchVote, r.Countdown = sim.Hosting(o.Host), o.Full, o.Vote, o.Countdown
		if o.Waiting {
			r.MinPlayers = 2
		}
		return r, nil
	})
	sim.RegisterQueue(g, "duel", sim.Queue{Preset: "duel", Teams: []int{1, 1}, Gap: 100, Widen: 10, MaxGap: 500})
	sim.RegisterQueue(g, "pairs", sim.Queue{Teams: []int{2, 2}})
	sim.RegisterEntity[Pawn](g)
	sim.RegisterEntity[Ledger](g)
	sim.RegisterEntity[Pebble](g)
	sim.RegisterEvent[Beep](g)
	sim.RegisterJoinParams[Look](g)
	sim.RegisterJoinData[Loadout](g)
	for name, public := range map[string]bool{"map": true, "answers": false} {
		sim.RegisterAsset(g, sim.Asset{Name: name, Data: []byte("the " + name), Public: public}, func(b []byte) (string, error) { return string(b), nil })
	}
	toyCommands(g)

	g.OnCreate = func(w *sim.World) { sim.Spawn(w, Ledger{Version: uint8(version)}) }
	g.OnUpgrade = func(w *sim.World, _ sim.Old) { ledger(w).Version = uint8(version) }
	g.OnJoin = func(w *sim.World, p sim.Player) {
		ledger(w).Joins++
		loadout, _ := sim.JoinData[Loadout](w, p)
		sim.SpawnFor(w, p, Pawn{Purse: loadout.Purse, Colour: sim.JoinParams[Look](w, p).Colour})
	}
	g.OnDrop = func(w *sim.World, p sim.Player) {
		ledger(w).Drops++
		pawn, _ := sim.Of[Pawn](w, p)
		pawn.Motion.Vel = fixed.Vec{}
	}
	g.OnReconnect = func(w *sim.World, _ sim.Player) { ledger(w).Reconnects++ }
	g.OnLeave = func(w *sim.World, p sim.Player) {
		ledger(w).Leaves++
		ledger(w).Why = 10*ledger(w).Why%1e6 + uint32(p.Left)
	}
	g.AfterStep = func(w *sim.World) {
		ledger(w).Now = w.Tick()
	}
	return g
}

func command[T ~amount](g *sim.Game, name string, f func(w *sim.World, pawn *Pawn, n int32)) {
	sim.RegisterCommand(g, name, func(w *sim.World, p sim.Player, c T) error {
		pawn, _ := sim.Of[Pawn](w, p)
		f(w, pawn, amount(c).N)
		return nil
	})
}

func toyCommands(g *sim.Game) {
	command[Add](g, "add", func(_ *sim.World, pawn *Pawn, n int32) { pawn.Sum += n })
	command[Walk](g, "walk", func(_ *sim.World, pawn *Pawn, n int32) { pawn.Motion.Vel.X = fixed.Int(int(n)) })
	command[Team](g, "team", func(w *sim.World, pawn *Pawn, n int32) { w.SetTeam(pawn.Player, entity.Team(n)) })
	command[Pay](g, "pay", func(w *sim.World, _ *Pawn, n int32) { w.Output(Receipt{n}) })
	command[Win](g, "win", func(w *sim.World, _ *Pawn, n int32) { w.End(Receipt{n}) })
	sim.RegisterCommand(g, "beg", func(*sim.World, sim.Player, Beg) error { return errors.New("no") })
	sim.RegisterServerCommand(g, "grant", func(w *sim.World, a Grant) error {
		if a.N < 0 {
			return errors.New("a grant cannot be negative")
		}
		ledger(w).Granted += uint16(a.N)
		return nil
	})
}

func toy(version int) *sim.Game {
	g := harmlessToy(version)
	command[Ring](g, "beep", func(w *sim.World, _ *Pawn, n int32) {
		for i := range n {
			sim.Emit(w, Beep{i})
		}
	})
	command[Litter](g, "litter", func(w *sim.World, _ *Pawn, n int32) {
		for i := range n {
			sim.Spawn(w, Pebble{N: i})
		}
	})
	command[Stall](g, "stall", func(_ *sim.World, _ *Pawn, n int32) { time.Sleep(time.Duration(n) * time.Millisecond) })
	command[Trap](g, "trap", func(w *sim.World, _ *Pawn, n int32) { ledger(w).Trap = w.Tick() + sim.Tick(n) })
	command[Panic](g, "panic", func(*sim.World, *Pawn, int32) { panic("boom") })
	command[Doom](g, "doom", func(w *sim.World, _ *Pawn, n int32) { ledger(w).Doom = w.Tick() + sim.Tick(n) })
	harmless := g.AfterStep
	g.AfterStep = func(w *sim.World) {
		if harmless(w); w.Tick() == ledger(w).Doom {
			ledger(w).Joins = uint16(dive(0))
		}
		time.Sleep(time.Duration(sim.Options[toyOptions](w).Work) * time.Millisecond)
	}
	return g
}
