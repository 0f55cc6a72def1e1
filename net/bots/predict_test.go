package bots_test

import (
	"strings"
	"testing"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/net/bots"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/games/arena"
)

func TestBotsPredictThroughLostLinks(t *testing.T) {
	s := serve(t, arena.Game())
	cfg := bots.Config{Game: arena.Game(), Players: 4, Predict: true, Lag: 150 * time.Millisecond, CutEvery: 3 * time.Second}
	r := play(t, s, cfg, func(r bots.Report) bool { return r.PredictedTicks > 600 && r.Reconnects > 0 && r.Checks > 4 })
	if r.Err() != nil {
		t.Errorf("%+v", r)
	}
}

// A Drifter moves at a speed that its client is not told.
type Drifter struct {
	entity.Base
	Pos  fixed.Vec `sync:"pos"`
	Wind fixed.Vec `sync:"-"`
}

func (d *Drifter) Update(*sim.World, fixed.Num) { d.Pos = d.Pos.Add(d.Wind) }

func drifting(marks ...sim.Trait) *sim.Game {
	g := sim.NewGame("drifting", 1)
	sim.RegisterEntity[Drifter](g, marks...)
	g.OnJoin = func(w *sim.World, p sim.Player) { sim.SpawnFor(w, p, Drifter{Wind: fixed.V(1, 0)}) }
	g.NewBot = func(*sim.Rand) sim.Bot { return func(entity.View, sim.Tick, func(any)) {} }
	return g
}

func TestTheReportMeasuresWhatWasPredictedWrongly(t *testing.T) {
	s := serve(t, drifting(sim.Predicted))
	cfg := bots.Config{Game: drifting(sim.Predicted), Predict: true, Lag: 150 * time.Millisecond}
	// Each patch moves it by at least a patch interval's three units.
	if r := play(t, s, cfg, func(r bots.Report) bool { return r.PredictionErrorP99 > 0 }); r.PredictionErrorP99 < 3 || r.PredictionErrorMax < r.PredictionErrorP99 {
		t.Errorf("%+v", *r.Prediction)
	}
}

func TestBotsSayThatAGamePredictsNothing(t *testing.T) {
	s := serve(t, drifting())
	r, err := bots.Run(t.Context(), bots.Config{Game: drifting(), URLs: []string{s.URL}, Predict: true})
	if err == nil {
		err = r.Err()
	}
	if err == nil || !strings.Contains(err.Error(), "sim.Predicted") {
		t.Errorf("got %v", err)
	}
}
