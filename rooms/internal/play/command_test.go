package play

import (
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/sim"
)

// A driver's times of arrival are estimates, so a later command may get an earlier one.
func TestLeavingLosesNoCommandWhoseArrivalSeemsOutOfOrder(t *testing.T) {
	r := newTable(t, game(sim.Room{}), "")
	ann := r.Admit(&guest{t: r}, &Entrant{Account: "ann", Join: &engine.Join{Account: "ann"}})
	for i, arrived := range []entity.Tick{3, 1} {
		r.Command(ann, wire.Command{Seq: uint64(i + 1), N: 1, Values: []byte{1}}, arrived)
	}
	r.Disconnect(ann, Quit)
	if n := r.TakeCounts().Commands; n != 2 {
		t.Errorf("the game got %d of 2 commands", n)
	}
}
