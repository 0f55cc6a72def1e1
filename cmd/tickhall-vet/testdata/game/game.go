package game

import (
	secure "crypto/rand"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"toy/shop"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/sim"
)

type scores map[string]int

func order[M ~map[int]int](s scores, m M, list []int) (n int) {
	for range s {
		n++
	}
	for _, key := range slices.Sorted(maps.Keys(s)) {
		n += s[key]
	}
	for i := range list {
		n += i
	}
	for _, v := range s { // want `ranging over a map has a random order: range over slices.Sorted`
		n += v
	}
	for k := range m { // want `ranging over a map`
		n += k
	}
	return len(slices.Collect(maps.Values(s))) // want `maps.Values has a random order`
}

func clock() time.Duration {
	now := time.Now         // want `time.Now depends on the clock.*w.Tick\(\)`
	time.Sleep(time.Second) // want `time.Sleep`
	_ = now().After(time.Unix(0, 0))
	return 3 * time.Second
}

var dice = rand.New(rand.NewPCG(1, 2))

func random(b []byte) int {
	secure.Read(b) // want `rand.Read gives other numbers in a replay.*w.Rand\(\)`
	dice.IntN(6)   // want `the package variable dice`
	rand.New(rand.NewPCG(1, 2)).IntN(6)
	return rand.N(6) // want `rand.N gives`
}

type ship struct {
	Speed float32 // want `floating point differs between CPUs: use fixed.Num`
}

const million = 1e6

func floats(n int) int {
	n += million * 1.5
	return int(math.Sqrt(float64(n)) * 2) // want `floating point`
}

func threads(c chan int, wg *sync.WaitGroup) {
	go clock()       // want `a goroutine depends on scheduling`
	wg.Go(func() {}) // want `a goroutine`
	select {         // want `select depends`
	case <-c:
	default:
	}
}

var (
	count  int
	table  = scores{}
	top    struct{ list []int }
	serial atomic.Int64
	raw    int32
	hook   func()
)

func init() {
	table["start"] = 1
	hook = func() {
		count++ // want `the package variable count is shared by all rooms.*in an entity`
	}
}

func writes(local scores) {
	local["a"] = count + table["a"] + int(serial.Load())
	copy([]int{0}, top.list)
	count = 1                    // want `variable count`
	table["a"]++                 // want `variable table`
	delete(table, "a")           // want `variable table`
	(top.list)[0] += 2           // want `variable top`
	slices.Sort(top.list[1:])    // want `variable top`
	serial.Add(1)                // want `variable serial`
	atomic.AddInt32(&raw, 1)     // want `variable raw`
	shop.Price = 2               // want `variable Price`
	for count = range top.list { // want `variable count`
	}
	count := 0
	count++
}

func bot(v entity.View) float64 { return rand.Float64() }

// save stores a result.
//
//tickhall:ignore runs off the tick
func save() {
	go time.Now()
}

func exemptions(s scores) (n int) {
	//tickhall:ignore a sum has no order
	for _, v := range s {
		n += v
	}
	count++ //tickhall:ignore only for a metric
	count++ // want `variable count`
	//tickhall:ignore // want `needs a reason`
	count++ // want `variable count`
	return n
}

func step(*sim.World) {
	_ = []any{order[map[int]int], clock, random, ship{}, floats, threads, hook, writes, bot, save, exemptions, stamp}
}
