// Package storetest is the contract that every storage.Store must pass.
package storetest

import (
	"errors"
	"testing"
	"time"

	"github.com/tickhall/tickhall/internal/storage"
)

// A Backend makes an empty folder or cluster for one test, and returns a
// function that opens it as a new node. The tests close what they open, and
// open a second node beside the first only if the store is shared.
type Backend func(t *testing.T) (open func() storage.Store)

// Run runs the whole contract.
func Run(t *testing.T, backend Backend) {
	for name, test := range map[string]func(*rig){
		"AppendAndRead":      appendAndRead,
		"LargeChunk":         largeChunk,
		"Tail":               tail,
		"Fencing":            fencing,
		"FencingUnderLoad":   fencingUnderLoad,
		"FinishAndList":      finishAndList,
		"Prune":              prune,
		"RoomSwap":           roomSwap,
		"OneWinner":          oneWinner,
		"Keys":               keys,
		"Watch":              watch,
		"NodesAndPlayers":    nodesAndPlayers,
		"Messages":           messages,
		"OutlivesItsProcess": outlivesItsProcess,
	} {
		t.Run(name, func(t *testing.T) {
			r := &rig{T: t, open: backend(t)}
			r.Store = r.open()
			defer func() { r.must(r.Close()) }()
			test(r)
		})
	}
}

type rig struct {
	*testing.T
	storage.Store
	open func() storage.Store
}

func (r *rig) restart() {
	r.must(r.Close())
	r.Store = r.open()
}

// rival is another node if there can be one, and otherwise the same.
func (r *rig) rival() storage.Store {
	if !r.Shared() {
		return r.Store
	}
	s := r.open()
	r.Cleanup(func() { r.must(s.Close()) })
	return s
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) refused(what string, err, want error) {
	r.Helper()
	if !errors.Is(err, want) {
		r.Fatalf("%s: got error %v, want %v", what, err, want)
	}
}

// eventually allows for reads that are stale.
func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("timed out waiting until %s", what)
		}
	}
}
