package faults

import (
	"fmt"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
)

// A Book is the ledger game's one entity. Two histories that differ in any
// input, or in the tick of one, have different digests from there on.
type Book struct {
	entity.Base
	Digest uint32 `sync:"digest"`
	// Age changes in each step, so that every patch interval has a patch.
	Age int32 `sync:"age"`
	// StuckAt is the tick of a step that never returns.
	StuckAt sim.Tick
}

// The commands. A sender never uses a serial number twice.
type (
	// Entry is a player's. With Pay it has an output.
	Entry struct {
		Serial int32
		Pay    bool
	}
	// Grant is the back end's, and always has an output.
	Grant struct{ Serial int32 }
	// Stick is the back end's, and makes the room stick some ticks later.
	Stick struct{ After int32 }
)

// Applied is the event of an Entry, or of a Grant if Player is 0.
type Applied struct {
	Player int32 `sync:"player"`
	Serial int32 `sync:"serial"`
}

// Receipt is the game's output.
type Receipt struct {
	Player int32  `json:"player"`
	Serial int32  `json:"serial"`
	Digest uint32 `json:"digest"`
}

type ledgerOptions struct{ Persistent bool }

// persistent is the preset of rooms that sleep when they are empty.
const persistent = "persistent"

func ledger() *sim.Game {
	g := sim.NewGame("ledger", 1)
	sim.RegisterEntity[Book](g)
	sim.RegisterEvent[Applied](g)
	sim.RegisterOptions(g, ledgerOptions{})
	sim.RegisterPreset(g, persistent, ledgerOptions{Persistent: true})
	sim.RegisterRoom(g, func(o ledgerOptions) (sim.Room, error) {
		return sim.Room{Seats: 64, Spectators: sim.SpectateAll, Persistent: o.Persistent}, nil
	})
	sim.RegisterCommand(g, "entry", func(w *sim.World, p sim.Player, e Entry) error {
		apply(w, Applied{int32(p.ID), e.Serial}, e.Pay)
		return nil
	})
	sim.RegisterServerCommand(g, "grant", func(w *sim.World, grant Grant) error {
		apply(w, Applied{0, grant.Serial}, true)
		return nil
	})
	sim.RegisterServerCommand(g, "stick", func(w *sim.World, s Stick) error {
		mix(w).StuckAt = w.Tick() + sim.Tick(s.After)
		return nil
	})
	noting := func(what int32) func(*sim.World, sim.Player) {
		return func(w *sim.World, p sim.Player) { mix(w, what, int32(p.ID)) }
	}
	g.OnCreate = func(w *sim.World) { sim.Spawn(w, Book{}) }
	g.OnJoin, g.OnDrop, g.OnReconnect, g.OnLeave = noting(-1), noting(-2), noting(-3), noting(-4)
	return g
}

func apply(w *sim.World, a Applied, pay bool) {
	book := mix(w, a.Player, a.Serial)
	sim.Emit(w, a)
	if pay {
		w.Output(Receipt{a.Player, a.Serial, book.Digest})
	}
}

// mix adds an input to the digest, in the manner of FNV-1a.
func mix(w *sim.World, words ...int32) *Book {
	for book := range sim.All[Book](w) {
		for _, word := range append(words, int32(w.Tick())) {
			book.Digest = (book.Digest ^ uint32(word)) * 16777619
		}
		return book
	}
	panic("the room has no book")
}

// sticking is what the game prints as it gets stuck.
const sticking = "this step never returns"

// Update ages the book.
func (b *Book) Update(w *sim.World, _ fixed.Num) {
	if b.Age++; b.StuckAt != 0 && w.Tick() >= b.StuckAt {
		fmt.Println(sticking)
		time.Sleep(time.Hour)
	}
}
