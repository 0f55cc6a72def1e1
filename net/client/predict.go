package client

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/predict"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/sim"
)

// A Correction is a predicted value that a patch has changed.
type Correction struct {
	Entity entity.ID
	Tick   entity.Tick
	// Type is the name of the entity's type. Field is a path such as "motion.pos" or "reload.at". It is
	// empty if the entity was wrongly there, or wrongly gone.
	Type, Field       string
	Predicted, Actual string
	// Distance is in units, for a position. Teleport says that the game moved it by Motion.Teleport.
	Distance float64
	Teleport bool
}

// A prediction joins a room to the core that runs its game ahead.
type prediction struct {
	lead  lead
	build uint32
	// refusal is the room's, to a request on a later link.
	refusal atomic.Pointer[Error]

	// The seat's lock guards these: the commands that the core has yet to get, and the server's IDs by key.
	given []wire.Command
	ids   map[entity.ID]entity.ID

	// The goroutine that polls owns the rest.
	rules engine.Rules
	cfg   predict.Config
	core  *predict.Core
	err   error
	spare []wire.Command
	cast
}

// Predict runs the game's own rules for what it marks as [sim.Predicted], so that the player's entities answer
// a command in the next [Room.Frame]. From then on [Room.Send] names the tick on which each command will arrive.
//
// In a lockstep room the client runs the whole world, and gets inputs in place of patches. There a spectator may call it too.
//
// The game must be built from the same source as the server's. Call Predict once, from the goroutine that polls.
// It lasts through reconnections.
func (r *Room) Predict(ctx context.Context, game *sim.Game) error {
	if r.seat.prediction.Load() != nil {
		return errors.New("the room is predicted already")
	}
	rules, err := engine.RulesOf(game)
	if err != nil {
		return err
	}
	p := &prediction{
		lead: lead{epoch: time.Now()}, build: rules.Info().Build, ids: map[entity.ID]entity.ID{},
		rules: rules, cfg: configOf(r.seat.joined.Load(), map[string][]byte{}), cast: newCast(),
	}
	for _, name := range predict.Missing(rules, p.cfg.Assets) {
		if p.cfg.Fetched[name], err = r.Asset(ctx, name); err != nil {
			return fmt.Errorf("fetch the asset %q: %w", name, err)
		}
	}
	if p.core, err = predict.New(rules, p.cfg); err != nil {
		return &Error{Code: wire.CodeRules, Message: err.Error()}
	}
	r.seat.mu.Lock()
	p.giveUnacked(&r.seat)
	r.seat.prediction.Store(p)
	r.seat.mu.Unlock()
	// If the link is lost, the next one asks again.
	l := r.seat.joined.Load().link
	if err = p.ask(ctx, l); errors.Is(err, ErrLinkLost) {
		err = r.inbox.ended()
	}
	if err != nil {
		r.seat.prediction.Store(nil)
		l.lead.Store(nil)
	}
	return err
}

func configOf(j *joined, fetched map[string][]byte) predict.Config {
	return predict.Config{Game: j.Game, Version: j.Version, Preset: j.Preset, Player: j.Player, Options: j.Options, Assets: j.Assets, Fetched: fetched}
}

// ask times a new link, and then asks the room for exact values.
func (p *prediction) ask(ctx context.Context, l *link) error {
	l.lead.Store(&p.lead)
	for range firstPings {
		l.ping()
		if err := l.sleep(ctx, pingGap); err != nil {
			return err
		}
	}
	return l.call(ctx, wire.MethodPredict, wire.Predict{Build: p.build}, awaitKeyframe)
}

func (p *prediction) askAgain(l *link) {
	if refusal, ok := errors.AsType[*Error](p.ask(l.ctx, l)); ok && l.ctx.Err() == nil {
		p.refusal.Store(refusal)
	}
}

// hear times the messages of the room on the link's goroutine, since a poll may come much later.
func (p *prediction) hear(m wire.Message, acked uint64) {
	switch m.Op {
	case wire.OpPong:
		if pong, err := m.ReadPong(); err == nil && pong.Time > 0 && pong.Tick > 0 {
			p.lead.ponged(pong)
		}
	case wire.OpPatch, wire.OpInputs:
		if m.Count(); m.Int() > 0 {
			if early := m.Int(); m.Err() == nil {
				p.lead.acked(acked, early)
			}
		}
	}
}

// prepare gives a command its tick, and the server's IDs. It needs the seat's lock, as do give and giveUnacked.
func (p *prediction) prepare(c *command) {
	if at, known := p.lead.ahead(); known && c.Tick == 0 {
		c.Tick = entity.Tick(at) + 1
	}
	predict.Rename(c.value, schema.AsMessage, func(key entity.ID) entity.ID {
		if key < predict.FirstKey {
			return key
		}
		return p.ids[key]
	})
}

func (p *prediction) give(c wire.Command) {
	if c.Tick != 0 {
		p.lead.stamp(c.Seq, c.Tick)
	}
	p.given = append(slices.Delete(p.given, 0, max(len(p.given)+1-maxUnacked, 0)), c)
}

func (p *prediction) giveUnacked(s *seat) {
	p.given = p.given[:0]
	for _, c := range s.unacked {
		p.given = append(p.given, c.Command)
	}
}

// feed passes the core the commands that were sent since it last got any.
func (r *Room) feed(p *prediction) {
	r.seat.mu.Lock()
	p.given, p.spare = p.spare[:0], p.given
	r.seat.mu.Unlock()
	for _, c := range p.spare {
		p.core.Command(c)
	}
}

// foresee passes the core a message, before the room applies it.
func (r *Room) foresee(msg []byte) (news predict.News) {
	p := r.predicting()
	if p == nil {
		return news
	}
	r.feed(p)
	if news = p.core.Receive(msg); news.Reply != nil {
		r.joined.link.write(news.Reply)
	}
	if len(news.Matches) > 0 {
		r.seat.mu.Lock()
		defer r.seat.mu.Unlock()
		maps.DeleteFunc(p.ids, func(key, _ entity.ID) bool { return p.core.ID(key) == 0 })
		for _, m := range news.Matches {
			p.ids[m.Key] = m.ID
		}
	}
	return news
}

// predicting returns nil unless the room has a core.
func (r *Room) predicting() *prediction {
	if p := r.seat.prediction.Load(); p != nil && p.core != nil {
		return p
	}
	return nil
}

// renewPrediction goes with a new mirror. A room that has other rules or assets than this build ends the prediction.
func (r *Room) renewPrediction(j *joined) {
	if p := r.predicting(); p != nil {
		maps.DeleteFunc(p.cfg.Fetched, func(name string, _ []byte) bool { return j.Assets[name] != p.cfg.Assets[name] })
		p.cfg, p.cast = configOf(j, p.cfg.Fetched), newCast()
		p.core, p.err = predict.New(p.rules, p.cfg)
		// The new core numbers its spawns from the start, and has had none of the commands.
		r.seat.mu.Lock()
		defer r.seat.mu.Unlock()
		clear(p.ids)
		p.giveUnacked(&r.seat)
	}
}

// Frame predicts up to this moment, and returns what to draw: the player's predicted entities ahead of the room, and
// the others as in ViewAt(Now()). Call it once a frame, after a poll. It calls the callbacks for what the prediction has
// spawned, destroyed and emitted, which then do not hear of the same from the server. The view lasts until the next poll.
//
// A predicted spawn has an ID of 2^52 or more, and keeps that in every view, callback and command of this client.
//
// Before [Room.Predict] has taken effect, and after [Room.PredictErr], the view has only what the server sent.
func (r *Room) Frame() entity.View {
	p := r.predicting()
	if p == nil {
		return r.ViewAt(r.Now())
	}
	if r.polling {
		panic("client: a room's callback must not call Frame")
	}
	r.polling = true
	defer func() { r.polling = false }()

	r.feed(p)
	at, _ := p.lead.ahead()
	f := p.core.Frame(at)
	if r.stats.PredictedTicks += f.Steps; f.Checked {
		r.stats.Comparisons++
	}
	r.tellFrame(p, f)
	for _, c := range f.Corrections {
		if r.OnCorrection != nil {
			r.OnCorrection(Correction{c.Key, c.Tick, c.Type, c.Field, c.Predicted, c.Actual, c.Distance, c.Teleport})
		}
	}
	return predict.View{Mirror: r.mirror, Core: p.core, Frame: f, At: max(r.Now(), r.mirror.Tick())}
}

// PredictErr says why prediction has ended, if it has: the game's code panicked, or the room was upgraded to
// other rules. Play goes on without it.
func (r *Room) PredictErr() error {
	switch p := r.seat.prediction.Load(); {
	case p == nil:
		return nil
	case p.core == nil:
		return p.err
	case p.refusal.Load() != nil:
		return p.refusal.Load()
	default:
		return p.core.Err()
	}
}
