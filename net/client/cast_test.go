package client_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/net/client"
	"github.com/tickhall/tickhall/sim"
)

// A Lamp's client does not know that the room allows it only one flare.
type Lamp struct {
	entity.Base
	Last entity.ID `sync:"last"`
	Used bool      `sync:"-"`
}

type Flare struct {
	entity.Base
	Lamp entity.ID `sync:"lamp"`
}

type (
	Light struct{}
	Douse struct{ Flare entity.ID }
	Lit   struct{ Flare entity.ID }
)

func lamps() *sim.Game {
	g := sim.NewGame("lamps", 1)
	g.Room.Spectators = sim.SpectatePublic
	sim.RegisterEntity[Lamp](g, sim.Predicted)
	sim.RegisterEntity[Flare](g, sim.Predicted)
	sim.RegisterEvent[Lit](g, sim.Predicted)
	sim.RegisterCommand(g, "light", func(w *sim.World, p sim.Player, _ Light) error {
		lamp, _ := sim.Of[Lamp](w, p)
		if lamp.Used {
			return errors.New("the lamp is empty")
		}
		lamp.Used, lamp.Last = true, sim.Spawn(w, Flare{Lamp: lamp.ID}).ID
		sim.Emit(w, Lit{lamp.Last})
		return nil
	}, sim.Predicted)
	sim.RegisterCommand(g, "douse", func(w *sim.World, _ sim.Player, c Douse) error {
		w.Remove(c.Flare)
		return nil
	}, sim.Predicted)
	g.OnJoin = func(w *sim.World, p sim.Player) { sim.SpawnFor(w, p, Lamp{}) }
	return g
}

func TestCallbacksHearOfEachPredictedThingOnceAndUnderOneID(t *testing.T) {
	atADistance(t, lamps(), func(d *distant) {
		p := &driver{farPlayer: d.join()}
		d.ok(p.Predict(d.Context(), lamps()))
		p.frames(30)
		var heard []string
		note := func(what string, id entity.ID, early bool) {
			heard = append(heard, fmt.Sprint(what, " ", id-1<<52, " ", early))
		}
		client.OnAdd(p.Room, func(f Flare, how client.Arrival) { note("add", f.ID, how.Predicted) })
		client.OnRemove(p.Room, func(f Flare, how client.Departure) { note("remove", f.ID, how.Predicted) })
		client.OnEvent(p.Room, func(e Lit, _ entity.Tick) { note("lit", e.Flare, true) })
		want := func(told ...string) {
			if t.Helper(); !slices.Equal(heard, told) {
				d.Fatalf("the callbacks heard %q, want %q", heard, told)
			}
			heard = nil
		}

		p.do("light", Light{}, 1)
		want("add 0 true", "lit 0 true")
		p.frames(30)
		want()
		lamp, _ := entity.Mine[Lamp](p.View())
		if flare, _ := entity.Get[Flare](p.View(), lamp.Last); lamp.Last != 1<<52 || flare.Lamp != lamp.ID {
			d.Errorf("the server's word is %+v and %+v", lamp, flare)
		}

		p.do("light", Light{}, 1)
		want("add 1 true", "lit 1 true")
		p.frames(30)
		want("remove 1 true")

		p.do("douse", Douse{lamp.Last}, 3)
		want("remove 0 true")
		if p.frames(30); len(slices.Collect(entity.All[Flare](p.View()))) > 0 {
			d.Error("the server did not get its own ID for the flare")
		}
		want()
	})
}

func TestCallbacksHearOnceOfWhatWasPredictedAsTheLinkWasLost(t *testing.T) {
	// The command is lost on its way, or has run and its patch is lost.
	for _, frames := range []int{1, 8} {
		atADistance(t, lamps(), func(d *distant) {
			p := &driver{farPlayer: d.join()}
			d.ok(p.Predict(d.Context(), lamps()))
			p.frames(30)
			var heard []string
			client.OnAdd(p.Room, func(Flare, client.Arrival) { heard = append(heard, "add") })
			client.OnRemove(p.Room, func(Flare, client.Departure) { heard = append(heard, "remove") })
			client.OnEvent(p.Room, func(Lit, entity.Tick) { heard = append(heard, "lit") })
			p.do("light", Light{}, frames)
			p.cut()
			p.frames(400)
			if lamp, _ := entity.Mine[Lamp](p.View()); !slices.Equal(heard, []string{"add", "lit"}) || lamp.Last != 1<<52 || p.Stats().Reconnects != 1 {
				d.Errorf("cut after %d frames, the callbacks heard %q, and the server has %+v: %+v", frames, heard, lamp, p.Stats())
			}
		})
	}
}

func TestASpectatorCannotPredict(t *testing.T) {
	cfg := games(1)
	cfg.Games = []*sim.Game{lamps()}
	s := newStage(t, cfg)
	watching := s.room(s.dial(client.Config{}).Spectate(s.ctx, s.join(client.Config{}).ID()))
	if refusal, _ := errors.AsType[*client.Error](watching.Predict(s.ctx, lamps())); refusal == nil || refusal.Code != wire.CodeForbidden {
		t.Errorf("got %v", refusal)
	}
}
