package rooms_test

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/replay"
)

func TestAWorldTakesNewRulesEvenIfItsOwnAreThere(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		p := n.player("p", `{"persistent":true}`)
		p.do("add", 5)
		n.kill()
		p = p.comeBack(w.start(games(toy(1), toy(2))).dial())
		equal(t, "version and sum", fmt.Sprint(p.ledger().Version, p.pawn().Sum), "2 5")
	})
}

func TestOptionsThatChangedShapeStrandNoRoom(t *testing.T) {
	type gun struct{ Damage uint8 }
	type before struct {
		Guns, Spares [3]gun
		Speed        uint16
		Name         string
	}
	type after struct {
		Guns   [4]gun
		Spares [2]gun
		Speed  uint16 `sync:",max=100"`
		Name   bool
		Fresh  uint8
	}
	older, newer := sim.NewGame("guns", 1), sim.NewGame("guns", 2)
	sim.RegisterOptions(older, before{Guns: [3]gun{{1}, {2}, {3}}, Spares: [3]gun{{4}, {5}, {6}}, Speed: 500, Name: "old"})
	sim.RegisterOptions(newer, after{Guns: [4]gun{{9}, {9}, {9}, {9}}, Speed: 50, Name: true, Fresh: 7})
	fake(t, func(t *testing.T, w *world) {
		n := w.start(games(older))
		p := n.player("p", "")
		n.stop()
		p = p.comeBack(w.start(games(newer)).dial())
		equal(t, "options", string(p.now().joined.Options),
			`{"fresh":7,"guns":[{"damage":1},{"damage":2},{"damage":3},{"damage":9}],"name":true,"spares":[{"damage":4},{"damage":5}],"speed":50}`)
		contains(t, w.logs.String(), "[name speed]")
		_, err := replay.Verify(bytes.NewReader(w.log(p.room())), older, newer)
		check(t, err)
	})
}

func TestAnOperatorResumesAWorldFromItsLastKeyframe(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		const options = `{"persistent":true}`
		var r receipts
		n := w.start(r.hook())
		p := n.player("p", options)
		p.do("add", 5)
		time.Sleep(12 * time.Second)
		p.do("add", 100)
		p.do("pay", 1)
		late := n.player("late", options)
		n.kill()

		n = w.start(games(toy(2)), r.hook())
		contains(t, fmt.Sprint(n.RetryRoom(t.Context(), p.room())), "tickhall resume "+p.room()+" --from-keyframe")
		lost, err := n.RewindRoom(t.Context(), p.room())
		check(t, err)
		equal(t, "what was lost", lost, rooms.Loss{From: 600, To: lost.To, Commands: 2, Joins: 1, Outputs: 1})
		within(t, "the log's last tick", lost.To, p.now().tick, p.now().tick+3)
		n.kill()

		n = w.start(games(toy(2)), r.hook())
		n.guest("late").refused(wire.MethodResume, late.token(), wire.CodeResumeRefused)
		p = p.comeBack(n.dial())
		p.do("pay", 2)
		time.Sleep(time.Second)
		equal(t, "version, sum and outputs", fmt.Sprint(p.ledger().Version, p.pawn().Sum, r.list()), `2 5Receipt{"N":1}Receipt{"N":2}`)
		equal(t, "gaps", len(w.verify(p.room()).Gaps), 1)
	})
}
