package main

import (
	"context"
	"sort"
	"time"
	"toy/shop"

	"github.com/tickhall/tickhall/sim"
)

func main() {
	go func() { time.Sleep(time.Second) }()
	started := time.Now() // want `time.Now`
	logged := time.Now()
	_ = func(w *sim.World) {
		time.Now() // want `time.Now`
		_ = started
	}
	sim.RegisterAsset(game(), parse)
	_ = sim.Levels{Choose: func() string { return time.Now().String() }} // want `time.Now`
	_, _ = logged, onOutput
	hooks := &callbacks{}
	hooks.tick = func() { time.Now() } // want `time.Now`
	hooks.audit = func() { time.Now() }
}

// A hook, and all that only it uses, is outside the simulation.
func onOutput(ctx context.Context) {
	saved++
	store(receipt{Took: time.Since(shop.Opened).Seconds()})
}

var saved int

type receipt struct{ Took float64 }

func store(receipt) int64 { return time.Now().Unix() + shop.Stamp() }

func parse([]byte) time.Time { return time.Now() } // want `time.Now`

func game() *sim.Game {
	for name := range prices { // want `ranging over a map`
		_ = name
	}
	_ = func(context.Context) { time.Now() }
	return &sim.Game{NewBot: newBot}
}

func newBot() any { return time.Now() }

var (
	prices map[string]int
	names  []string
	seed   = time.Now().Unix() // want `time.Now`
	booted = time.Now()
)

func init() {
	for name := range prices { // want `ranging over a map`
		names = append(names, name)
	}
}

type callbacks struct{ tick, audit func() }

type brain interface{ Think() }

type moody struct{}

func (*moody) Think() { time.Now() } // want `time.Now`
func (*moody) Save()  { time.Now() }

type byChance []int

func (b byChance) Len() int           { return len(b) }
func (b byChance) Swap(i, j int)      {}
func (b byChance) Less(i, j int) bool { return time.Now().IsZero() } // want `time.Now`

func update(w *sim.World, b brain, till interface{ Total() int }, hooks callbacks) {
	b.Think()
	sort.Sort(byChance{})
	_, _ = names, seed
	shop.Double(1)
	shop.Stamp()    // want `shop.Stamp reaches shop.go:11, where time.Now depends on the clock`
	_ = shop.Opened // want `shop.Opened reaches shop.go:7`
	till.Total()    // want `shop.Total reaches shop.go:11`
	measure()       //tickhall:ignore only for a metric
	hooks.tick()
}

func measure() { time.Now() }
