package predict

import (
	"bytes"
	"math"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/patch"
	"github.com/tickhall/tickhall/internal/wire"
)

const (
	// horizon is how far past the last patch a prediction may run. A quiet room sends one a second.
	horizon = 2 * entity.Second
	// maxPending is far more commands than a horizon holds. They pile up only while no patch comes.
	maxPending = 1024
)

// A forecast predicts the player's own entities from patches and exact values.
type forecast struct {
	info   *engine.Info
	player entity.PlayerID
	kinds  []*kind
	world  engine.Forecast
	err    error

	mirror *patch.Mirror
	exact  *patch.Exact
	// body is the exact values for the next message.
	body []byte
	// synced is set by a snapshot with exact values. One without them clears it.
	synced  bool
	pending []wire.Command
	// applied is how many of those the world has had.
	applied int
	inputs  []engine.Input

	// stale is set by a patch, and dirty by a command for a tick that has run. Either calls for a replay.
	stale, dirty bool
	run          int
	// head is the last tick that the actors were brought to, or 0. at is the last frame's time.
	head, furthest entity.Tick
	at             float64

	actors  []*actor // in the order of their keys
	aliases aliases
	// spawned gives the keys of the running replay's spawns, by their IDs there.
	spawned []entity.ID
	nextKey entity.ID
	fired   []firing
	// due collects the events, corrections and counts for the next frame.
	due Frame
}

func newForecast(rules engine.Rules, setup engine.ForecastSetup, player entity.PlayerID) (f *forecast, err error) {
	f = &forecast{info: rules.Info(), player: player, nextKey: FirstKey, aliases: newAliases()}
	if f.world, err = rules.NewForecast(setup); err != nil {
		return nil, err
	}
	if f.mirror, err = patch.NewMirror(f.info.Schema, player, setup.Options); err != nil {
		return nil, err
	}
	f.exact = patch.NewExact(f.mirror, f.info.Entities)
	for _, l := range f.info.Entities {
		f.kinds = append(f.kinds, newKind(l))
	}
	return f, nil
}

func (f *forecast) receive(m wire.Message, whole []byte, news *News) {
	switch m.Op {
	case wire.OpExact:
		f.body = append(f.body[:0], m.Bytes()...)
		return
	case wire.OpSnapshot:
		f.synced = len(f.body) > 0
	case wire.OpPatch:
		// A prediction that the patch overtakes is first run on to its tick, so that the two can be compared.
		if tick := f.mirror.Tick() + entity.Tick(m.IntIn(0, int64(horizon))); f.active() && !f.stale && tick >= f.head {
			f.advance(tick + 1)
		}
	default:
		return
	}
	body := f.body
	if f.body = f.body[:0]; !f.synced && m.Op == wire.OpPatch && len(f.aliases.keys) == 0 {
		return
	}
	f.aliases.keep(func(id entity.ID) bool { return f.mirror.Get(id) != nil })
	before := f.mirror.Tick()
	u, err := f.mirror.Apply(whole)
	if err == nil && f.synced {
		err = f.exact.Apply(body, u)
	}
	if f.mirror.Tick() < before {
		// The room has lost time in a crash, so nothing that was predicted still holds.
		f.actors, f.fired, f.head, f.furthest = nil, nil, 0, 0
	}
	switch {
	case err != nil && f.synced:
		news.Reply = wire.AppendBare(nil, wire.OpResync)
		fallthrough
	case err != nil || !f.synced:
		f.synced, f.actors, f.fired, f.head = false, nil, nil, 0
	default:
		f.take(u, news)
	}
}

func (f *forecast) key(id entity.ID) entity.ID { return f.aliases.key(id) }
func (f *forecast) id(key entity.ID) entity.ID { return f.aliases.id(key) }
func (f *forecast) failure() error             { return f.err }

func (f *forecast) active() bool { return f.synced && f.err == nil }

// take pairs what a message tells with what was predicted.
func (f *forecast) take(u *patch.Update, news *News) {
	if f.stale = true; u.Grid {
		f.world.SetGrid(f.mirror.Grid())
	}
	for _, born := range f.exact.Births {
		d := f.deed(born.Index(), born.Origin, born.Tick)
		if i := slices.IndexFunc(f.actors, func(a *actor) bool { return a.id == 0 && a.origin.is(d) }); i >= 0 {
			f.actors[i].id, f.actors[i].origin.tick = born.ID, born.Tick
			match := Match{f.actors[i].key, born.ID}
			f.aliases.add(match)
			news.Matches = append(news.Matches, match)
		}
	}
	for _, echo := range f.exact.Echoes {
		ev := u.Events[echo.Index]
		d := f.deed(ev.Index(), echo.Origin, ev.Tick)
		if i := slices.IndexFunc(f.fired, func(e firing) bool { return e.is(d) }); i >= 0 {
			f.fired, news.Echoes = slices.Delete(f.fired, i, i+1), append(news.Echoes, echo.Index)
		}
	}
	for _, c := range u.Changed {
		if a := f.actor(f.aliases.key(c.ID)); a != nil && c.Teleported {
			a.jumped = true
		}
	}
	ack, tick := f.mirror.Ack().Seq, f.mirror.Tick()
	f.pending = slices.DeleteFunc(f.pending, func(c wire.Command) bool { return c.Seq <= ack })
	f.fired = slices.DeleteFunc(f.fired, func(e firing) bool { return e.seq <= ack && (e.seq != 0 || e.tick+slack < tick) })
}

func (f *forecast) command(c wire.Command) {
	if c.Type < 0 || c.Type >= len(f.info.Commands) || !f.info.Commands[c.Type].Predicted || f.synced && c.Seq <= f.mirror.Ack().Seq {
		return
	}
	if c.Values = bytes.Clone(c.Values); c.Tick == 0 {
		c.Tick = f.head
	}
	i := len(f.pending)
	for i > 0 && f.pending[i-1].Seq >= c.Seq {
		i--
	}
	if i < len(f.pending) && f.pending[i].Seq == c.Seq {
		f.pending[i] = c
	} else {
		f.pending = slices.Insert(f.pending, i, c)
	}
	f.dirty = f.dirty || c.Tick <= f.head || i < f.applied
	if len(f.pending) > maxPending {
		f.pending, f.dirty = slices.Delete(f.pending, 0, 1), true
	}
}

func (f *forecast) frame(at float64, out *Frame) {
	if !f.active() {
		return
	}
	base := f.mirror.Tick()
	if math.IsNaN(at) {
		at = 0
	}
	at = min(max(at, float64(base)), float64(base+horizon))
	// What has been shown runs backwards only if the host's clock has been set back, as after a pause.
	if at < float64(f.head-slack) {
		f.head, f.dirty = 0, true
	}
	at = max(at, float64(f.head-1))
	if f.advance(entity.Tick(at) + 1); !f.active() {
		return
	}
	kept := math.Exp(-max(at-f.at, 0) / fadeTicks)
	f.at, out.At, out.Active = at, at, true
	for _, a := range f.actors {
		if a.over(f.head) {
			if a.id != 0 {
				out.Hidden = append(out.Hidden, a.id)
			}
			continue
		}
		out.Entities = append(out.Entities, a.show(at-float64(f.head-1), kept))
	}
	due := &f.due
	out.Events, out.Corrections = append(out.Events, due.Events...), append(out.Corrections, due.Corrections...)
	out.Checked, out.Error, out.Steps = due.Checked, due.Error, due.Steps
	*due = Frame{Events: due.Events[:0], Corrections: due.Corrections[:0]}
}
