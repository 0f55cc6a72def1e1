package rooms

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/patch"
	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms/internal/record"
)

// saved is what a keyframe holds of a room beside its match. Between keyframes
// the log has a note for each change.
type saved struct {
	charter
	savedDoor
	Seats []savedSeat     `json:"seats"`
	Chat  []wire.ChatLine `json:"chat,omitempty"`
}

type savedDoor struct {
	Host   entity.PlayerID `json:"host"`
	Locked bool            `json:"locked,omitempty"`
}

type savedSeat struct {
	Player entity.PlayerID `json:"player"`
	Nonce  uint32          `json:"join"`
	Ready  bool            `json:"ready,omitempty"`
	Bot    bool            `json:"bot,omitempty"`
	Seq    uint64          `json:"seq,omitempty"` // the last command applied
}

// The names of notes, with what each holds.
const (
	noteDoor  = "room"  // savedDoor
	noteSeat  = "seat"  // savedSeat
	noteChat  = "chat"  // wire.ChatLine
	notePhase = "phase" // the phase's name, for those who read the log
)

const (
	// loadWait bounds reading a room's log.
	loadWait = time.Minute
	// moveGrace is how long the players of a room that has changed nodes have to
	// follow it, before the game is told that they dropped.
	moveGrace = 2 * entity.Second
)

func (r *room) note(name string, value any) { r.rec.Note(name, encodeJSON(value)) }

func (r *room) noteDoor() { r.note(noteDoor, savedDoor{Host: r.host, Locked: r.locked}) }

func (s *seat) saved() savedSeat {
	return savedSeat{Player: s.Player, Nonce: s.nonce, Ready: s.Ready, Bot: s.Bot, Seq: s.ack.Seq}
}

func (r *room) save() []byte {
	s := saved{charter: r.charter, savedDoor: savedDoor{Host: r.host, Locked: r.locked}, Chat: r.chat, Seats: make([]savedSeat, len(r.seats))}
	for i, seat := range r.seats {
		s.Seats[i] = seat.saved()
	}
	return encodeJSON(s)
}

func (h *Hub) recording() record.Config {
	cfg := record.Config{Store: h.store, Logger: h.log, Build: h.cfg.Build}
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

func (r *room) setMatch(rules engine.Rules, m engine.Match) {
	r.rules, r.match, r.config, r.phase = rules, m, m.Config(), m.Phase()
	r.enc, r.nextPlayer = patch.NewEncoder(m), m.NextPlayer()
	r.tick.Store(int64(m.Tick()))
}

// claim writes the room's first entry on this node. It fails with
// storage.ErrConflict if the directory has moved on.
func (r *room) claim(ctx context.Context, e storage.Room) (err error) {
	ctx, cancel := context.WithTimeout(ctx, r.hub.limits.Hook)
	defer cancel()
	e.State, e.Node, e.Epoch, e.Reason = storage.Running, r.hub.node, e.Epoch+1, ""
	e.Revision, err = r.hub.store.PutRoom(ctx, e)
	r.epoch, r.entered, r.directory.entry = e.Epoch, e, e
	return err
}

// create starts a new room. Its entry comes first, so that no log is ever
// written that a restart would not find.
func (r *room) create(ctx context.Context, p *plan) error {
	h := r.hub
	setup := engine.Setup{Seed: random(), Config: p.config, MaxEntities: h.limits.Entities, FirstTick: h.cfg.firstTick, FirstID: h.cfg.firstID}
	m, err := p.rules.New(setup)
	if err != nil {
		r.log.Error("cannot create a room", "game", p.rules.Info().Name, "error", err)
		return wire.Errorf(wire.CodeInternal, "the game failed to start")
	}
	r.setMatch(p.rules, m)
	r.charter, r.unused = p.charter, true
	r.charter.Created = time.Now().UnixMilli()
	r.door.mu.Lock()
	r.describe()
	r.door.mu.Unlock()
	if err := r.claim(ctx, storage.Room{ID: r.id, Name: p.Name, Rules: offer(m.Info()), Listing: r.listing()}); err != nil {
		return err
	}
	r.rec = record.Create(h.recording(), r.id, r.epoch, m, setup, r.save)
	r.log.Debug("created a room", "game", m.Info().Name)
	return nil
}

// resume takes a room over and goes on from its log.
func (r *room) resume(ctx context.Context, e storage.Room) error {
	h := r.hub
	if err := r.claim(ctx, e); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, loadWait)
	defer cancel()
	if e.Strikes >= maxStrikes {
		return r.setAside(ctx, fmt.Errorf("it killed the process each of the last %d times that it was resumed", e.Strikes))
	}
	var versions []engine.Rules
	if g, err := h.games.find(e.Rules.Game); err == nil {
		versions = g.versions
	}
	res, err := record.Resume(ctx, h.recording(), r.id, r.epoch, versions)
	switch {
	case errors.Is(err, record.ErrUnfit):
		return r.setAside(ctx, err)
	case errors.Is(err, storage.ErrNotFound), errors.Is(err, storage.ErrFinished):
		return errEnded
	case err != nil:
		r.log.Warn("cannot read the room's log just now", "error", err)
		return errBetween
	case res.Ended:
		r.rec = res.Start(nil)
		return errEnded
	}
	r.setMatch(res.Rules, res.Match)
	if err := r.restore(res); err != nil {
		res.Abandon()
		return r.setAside(ctx, fmt.Errorf("its seats cannot be read: %w", err))
	}
	r.rec = res.Start(r.save)
	r.door.asked = !r.config.Persistent
	r.electHost()
	r.relist()
	r.entered.Listing = r.listing()
	h.count.players.Add(int64(len(r.seats)))
	h.count.resumed.Add(1)
	r.log.Debug("resumed a room", "game", e.Rules.Game, "tick", r.match.Tick(), "players", len(r.seats))
	return nil
}

// errEnded says that a room's log turned out to have nothing left to play.
var errEnded = wire.Errorf(wire.CodeNotFound, "the room has ended")

// finishLoad tidies up after a room that did not come to run.
func (r *room) finishLoad() {
	if !errors.Is(r.err, errEnded) {
		return
	}
	// Its outputs may take a while, and it must not be listed meanwhile.
	ctx, cancel := r.hub.patient()
	defer cancel()
	r.directory.entry, _ = r.hub.amend(ctx, r.entered, func(e *storage.Room) bool {
		e.Listing = nil
		return e.Epoch == r.epoch
	})
	r.finish()
}

func (r *room) setAside(ctx context.Context, why error) error {
	r.hub.count.setAside.Add(1)
	r.log.Error("the room is set aside, with its log untouched", "game", r.entered.Rules.Game, "reason", why)
	return cmp.Or(r.write(ctx, storage.SetAside, r.hub.node, why.Error()), errAside(r.entered))
}

// restore rebuilds the seats. The match says who is seated, since a crash may
// have kept a seat's note and lost its join.
func (r *room) restore(res *record.Resumed) error {
	var s saved
	err := json.Unmarshal(res.State, &s)
	r.chat = s.Chat
	for _, n := range res.Notes {
		switch n.Name {
		case noteDoor:
			s.savedDoor = savedDoor{}
			err = errors.Join(err, json.Unmarshal(n.Data, &s.savedDoor))
		case noteSeat:
			var seat savedSeat
			err = errors.Join(err, json.Unmarshal(n.Data, &seat))
			s.Seats = append(s.Seats, seat)
		case noteChat:
			var line wire.ChatLine
			err = errors.Join(err, json.Unmarshal(n.Data, &line))
			r.remember(line)
		}
	}
	r.charter, r.host, r.locked = s.charter, s.Host, s.Locked
	r.charter.classify(r.rules.Info(), r.config)
	latest := map[entity.PlayerID]savedSeat{}
	for _, seat := range s.Seats {
		latest[seat.Player] = seat
	}
	var grace entity.Tick
	if r.hub.store.Shared() {
		grace = moveGrace
	}
	for _, p := range r.match.Players() {
		was := latest[p.ID]
		s := &seat{
			Seat:  wire.Seat{Player: p.ID, Account: p.Account, Name: p.Name, Team: p.Team, Ready: was.Ready, Connected: p.Connected, Bot: was.Bot},
			nonce: was.Nonce, taken: max(was.Seq, res.Seqs[p.ID]), alarm: r.match.Tick() + 1 + grace,
		}
		if s.ack.Seq = s.taken; !p.Connected {
			s.alarm = r.match.Tick() + r.seatKept()
		}
		r.seats = append(r.seats, s)
		if !s.Bot {
			r.people++
		}
	}
	return err
}
