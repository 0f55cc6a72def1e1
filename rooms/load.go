package rooms

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms/internal/directory"
	"github.com/tickhall/tickhall/rooms/internal/games"
	"github.com/tickhall/tickhall/rooms/internal/matchmake"
	"github.com/tickhall/tickhall/rooms/internal/play"
	"github.com/tickhall/tickhall/rooms/internal/queue"
	"github.com/tickhall/tickhall/rooms/internal/record"
)

// An origin is what a room starts from on this node: a plan if it is new, and otherwise its directory entry.
type origin struct {
	plan  *games.Plan
	entry storage.Room
	// guests have seats in a room that the server makes, which waits for them that long.
	guests []play.Guest
	within entity.Tick
	// lost, if set, allows resuming from the last keyframe, and is filled in with what that costs.
	lost *record.Loss
}

const (
	// loadWait bounds reading a room's log.
	loadWait = time.Minute
	// moveGrace is how long the players of a room that has changed nodes have to
	// follow it, before the game is told that they dropped.
	moveGrace = 2 * entity.Second
)

func (h *Hub) recording(entry *directory.Entry) record.Config {
	cfg := record.Config{Store: h.logs, Policy: h.policy, Logger: h.log, Build: h.cfg.Build, Waiting: &h.count.outputs}
	cfg.Reclaim = func(ctx context.Context) (uint64, error) {
		ctx, cancel := context.WithTimeout(ctx, h.limits.Hook)
		defer cancel()
		return entry.Reclaim(ctx)
	}
	if hook := h.cfg.Hooks.Output; hook != nil {
		cfg.Deliver = func(ctx context.Context, o record.Output) error {
			ctx, cancel := context.WithTimeout(ctx, h.limits.Hook)
			defer cancel()
			return hook(ctx, Output{ID: o.ID, Game: o.Game, Room: o.Room, Tick: o.Tick, Type: o.Name, Value: o.Value})
		}
	}
	return cfg
}

func random() uint64 {
	var b [8]byte
	rand.Read(b[:])
	return binary.LittleEndian.Uint64(b[:])
}

func (r *room) playConfig(rules engine.Rules, m engine.Match) play.Config {
	h, id := r.hub, r.id
	cfg := play.Config{
		ID: id, Match: m, Schema: h.games.Schemas[rules],
		Token: func(player entity.PlayerID, nonce uint32) string {
			return h.signer().seal(forResume, resumeToken{Room: id, Player: player, Nonce: nonce})
		},
		CommandAhead: entity.Tick(h.limits.CommandAhead), SeatKept: entity.Tick(slotAt(h.limits.SeatKept)),
		Chat: h.limits.Chat, Roster: h.limits.Roster, Requests: h.limits.Requests,
	}
	if h.dir.Clustered {
		cfg.Grace = moveGrace
	}
	return cfg
}

func (r *room) claim(e storage.Room) (err error) {
	ctx, cancel := r.hub.patient()
	defer cancel()
	if p := r.origin.plan; p != nil && p.Queue != "" && r.hub.dir.Clustered {
		ctx, cancel = context.WithTimeout(ctx, queue.BookWithin)
		defer cancel()
	}
	r.entry, err = r.hub.dir.Claim(ctx, e)
	return err
}

// newDoor makes the door of a room whose core is ready.
func (r *room) newDoor(rules engine.Rules, m engine.Match, awaited bool) *matchmake.Door {
	spec, config := r.play.Spec(), m.Config()
	plan := games.Plan{Spec: spec, Rules: rules, Config: config, Kind: games.KindOf(spec, rules.Info(), config)}
	r.match, r.patchEvery = m, entity.Tick(config.PatchEvery)
	return matchmake.NewDoor(r.id, plan, r.play.Status(), r.hub.limits.Spectators, awaited)
}

// create starts a new room. Its entry comes first, so that no log is ever
// written that a restart would not find.
func (r *room) create(p *games.Plan) (*matchmake.Door, error) {
	h := r.hub
	setup := engine.Setup{Seed: random(), Config: p.Config, MaxEntities: h.limits.Entities, Gather: p.Queue != "", FirstTick: h.cfg.firstTick, FirstID: h.cfg.firstID}
	r.guard.enter()
	m, err := p.Rules.New(setup)
	r.leaveGame()
	if err != nil {
		r.log.Error("cannot create a room", "game", p.Rules.Info().Name, "error", err)
		return nil, wire.Errorf(wire.CodeInternal, "the game failed to start")
	}
	spec := p.Spec
	spec.Created = time.Now().UnixMilli()
	if r.play, r.unused = play.New(r.playConfig(p.Rules, m), spec), !spec.Made; spec.Made {
		r.play.Book(r.origin.guests, r.origin.within)
	}
	door := r.newDoor(p.Rules, m, !spec.Made)
	if err := r.claim(directory.NewRoom(directory.RulesOf(m.Info()), door.Listing())); err != nil {
		return nil, err
	}
	r.rec = record.Create(h.recording(r.entry), r.id, r.entry.Epoch(), m, setup, r.play.Save)
	r.log.Debug("created a room", "game", m.Info().Name)
	return door, nil
}

// errEnded says that a room's log turned out to have nothing left to play.
var errEnded = wire.Errorf(wire.CodeNotFound, "the room has ended")

// resume takes a room over and goes on from its log.
func (r *room) resume(e storage.Room) (*matchmake.Door, error) {
	h := r.hub
	if err := r.claim(e); err != nil {
		return nil, err
	}
	if e.Strikes >= directory.MaxStrikes {
		return nil, r.setAside(fmt.Errorf("it killed the process each of the last %d times that it was resumed", e.Strikes))
	}
	ctx, cancel := context.WithTimeout(h.ctx, loadWait)
	defer cancel()
	res, err := r.replay(ctx)
	switch {
	case errors.Is(err, errLeaving):
		return nil, errBetween
	case errors.Is(err, record.ErrUnfit):
		return nil, r.setAside(err)
	case errors.Is(err, storage.ErrFinished):
		h.conclude(r.entry, nil, nil)
		return nil, errEnded
	case errors.Is(err, storage.ErrNotFound):
		// Its making may never have been confirmed, and then its key is to stand for another room.
		end := endOf(r.entry, EndLost, "the room's log is missing")
		end.Key = ""
		h.conclude(r.entry, nil, end)
		return nil, errEnded
	case err != nil:
		r.log.Warn("cannot read the room's log just now", "error", err)
		return nil, errBetween
	case res.Ended:
		h.conclude(r.entry, res.Start(nil), recordedEnd(r.entry, res))
		return nil, errEnded
	}
	notes := make([]play.Note, len(res.Notes))
	for i, n := range res.Notes {
		notes[i] = play.Note{Name: n.Name, Data: n.Data}
	}
	if r.play, err = play.Restore(r.playConfig(res.Rules, res.Match), res.State, notes, res.Seqs); err != nil {
		res.Abandon()
		return nil, r.setAside(fmt.Errorf("its seats cannot be read: %w", err))
	}
	r.rec = res.Start(r.play.Save)
	h.count.resumed.Add(1)
	r.log.Debug("resumed a room", "game", e.Rules.Game, "tick", res.Match.Tick())
	return r.newDoor(res.Rules, res.Match, res.Match.Config().Persistent), nil
}

// replay loads the room's match, with each of its steps under the guard. It gives
// errLeaving if the room is told to stop meanwhile.
func (r *room) replay(ctx context.Context) (*record.Resumed, error) {
	var versions []engine.Rules
	for _, rules := range r.hub.games.All() {
		versions = append(versions, guardedRules{rules, r})
	}
	res, err := record.Resume(ctx, r.hub.recording(r.entry), r.id, r.entry.Epoch(), versions, r.origin.lost)
	if r.guard.abandoned() || r.stopping.Load() {
		if err == nil {
			res.Abandon()
		}
		if r.guard.abandoned() {
			r.quit()
		}
		return nil, errLeaving
	}
	if err == nil && !res.Ended {
		res.Rules, res.Match = res.Rules.(guardedRules).Rules, res.Match.(guardedMatch).Match
	}
	return res, err
}

func (r *room) setAside(why error) error {
	r.hub.count.setAside.Add(1)
	r.log.Error("the room is set aside, with its log untouched", "game", r.origin.entry.Rules.Game, "reason", why)
	ctx, cancel := r.hub.patient()
	defer cancel()
	return cmp.Or(r.entry.SetAside(ctx, why.Error()), errAside(r.origin.entry))
}
