package client

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/patch"
	"github.com/tickhall/tickhall/internal/predict"
	"github.com/tickhall/tickhall/internal/wire"
)

// A Patch describes a patch or a snapshot that has been applied.
type Patch struct {
	Tick    entity.Tick
	Arrived time.Time // which may be well before it was polled
	// Ack is the last command that the room has applied or refused. Early is by how many ticks that came before it
	// was needed, or if negative after.
	Ack   uint64
	Early int
	// Snapshot marks a whole view, after which the tick may be lower than before. Lost says that events were skipped.
	Snapshot, Lost bool
}

// Poll applies what has arrived and calls the callbacks, without waiting. Once the client is out of the room, it
// says why: [ErrLeft], [ErrKicked], [ErrRoomClosed], [ErrResumeRefused], [ErrLinkLost] and so on.
func (r *Room) Poll() (err error) {
	if r.polling {
		panic("client: a room's callback must not call Poll, Until or Run")
	}
	r.polling = true
	defer func() { r.polling = false }()

	r.batch, err = r.inbox.take(r.batch)
	rest := r.batch.bytes
	for _, it := range r.batch.items {
		msg := rest[:it.size]
		rest = rest[it.size:]
		switch {
		case it.joined != nil:
			r.rejoin(it.joined)
		case it.dropped != nil:
			r.setPaused(false)
			if r.down = true; r.OnDrop != nil {
				r.OnDrop(it.dropped)
			}
		default:
			if bad := r.handle(msg, it.at); bad != nil {
				r.client.fail(fmt.Errorf("%w: %w", errProtocol, bad))
			}
		}
	}
	return err
}

// Until polls as messages arrive, until done reports true, the client is out of the room or the context ends.
func (r *Room) Until(ctx context.Context, done func() bool) error {
	for {
		err := r.Poll()
		if done() {
			return nil
		} else if err != nil {
			return err
		}
		select {
		case <-r.inbox.wake:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Run polls as messages arrive, until the client is out of the room or the context ends.
func (r *Room) Run(ctx context.Context) error { return r.Until(ctx, func() bool { return false }) }

// rejoin keeps the mirror unless the schema has changed, so that the snapshot reports only what differs.
func (r *Room) rejoin(j *joined) {
	old := r.joined
	// Entities that are known by a prediction's keys cannot outlast it, nor can it outlast the room's rules.
	fresh := !bytes.Equal(old.Schema, j.Schema) || !bytes.Equal(old.Options, j.Options) || old.Player != j.Player ||
		r.predicting() != nil && !maps.Equal(old.Assets, j.Assets)
	if fresh {
		if p := r.predicting(); p != nil {
			r.tellFrame(p, &predict.Frame{})
		}
		var u patch.Update
		for _, e := range r.mirror.Entities() {
			u.Removed = append(u.Removed, patch.Removal{Entity: e, Tick: r.mirror.Tick()})
		}
		r.listeners.tell(&u, r.mirror.Tick())
		r.mirror = j.mirror
		r.renewPrediction(j)
	}
	r.joined, r.history, r.loaded, r.repairing = j, j.Chat, false, true
	r.setState(j.State)
	if r.down {
		r.down = false
		if r.stats.Reconnects++; r.OnReconnect != nil {
			r.OnReconnect()
		}
	}
}

func (r *Room) handle(msg []byte, at time.Time) error {
	m, err := wire.Open(msg)
	if err != nil {
		return err
	}
	news := r.foresee(msg)
	switch m.Op {
	case wire.OpSnapshot, wire.OpPatch:
		return r.apply(m.Op, msg, at, news)
	case wire.OpKeyframe, wire.OpInputs:
		return r.applyInputs(at, news)
	case wire.OpChecksum:
		sum, err := m.ReadChecksum()
		if err == nil && !r.repairing {
			if r.stats.Checks++; sum != r.mirror.Checksum() {
				r.repair()
			}
		}
		return err
	case wire.OpRefusal:
		refusal, err := m.ReadRefusal()
		if err == nil && r.OnRefusal != nil {
			r.OnRefusal(refusal.Seq, &Error{Code: refusal.Code, Message: refusal.Message})
		}
		return err
	case wire.OpNotice:
		name, value, _ := m.ReadNotice() // the link has checked it
		return r.notice(name, value)
	}
	return nil
}

func (r *Room) apply(op wire.Op, msg []byte, at time.Time, news predict.News) error {
	if r.repairing && op == wire.OpPatch {
		return nil
	}
	u, err := r.mirror.Apply(msg)
	if err != nil && op == wire.OpPatch {
		r.repair()
		return nil
	} else if err != nil {
		return err
	}
	if r.loaded && respawned(u, r.joined.Player) {
		r.seat.renew()
	}
	r.loaded, r.repairing, r.arrived = true, false, at
	r.seat.seen.Store(int64(r.mirror.Tick()))
	if p := r.predicting(); p != nil {
		r.listeners.tell(p.untold(u, news), r.mirror.Tick())
	} else {
		r.listeners.tell(u, r.mirror.Tick())
	}
	if ack := r.mirror.Ack(); r.OnPatch != nil {
		r.OnPatch(Patch{r.mirror.Tick(), at, ack.Seq, ack.Early, u.Snapshot, u.Lost})
	}
	return nil
}

// respawned reports whether the player has a new entity, or one that was teleported and so perhaps reset. Neither
// knows which keys are down.
func respawned(u *patch.Update, me entity.PlayerID) bool {
	return me != 0 && (slices.ContainsFunc(u.Added, func(a patch.Addition) bool { return a.Player == me }) ||
		slices.ContainsFunc(u.Changed, func(c patch.Change) bool { return c.Player == me && (c.Teleported || c.Old.Player != me) }))
}

// repair asks for a snapshot. If the link has gone, the resume brings one.
func (r *Room) repair() {
	r.repairing = true
	r.stats.Desyncs++
	r.joined.link.loading.Store(true)
	r.joined.link.write(wire.AppendBare(nil, wire.OpResync))
}

func (r *Room) notice(name string, value pack.Raw) (err error) {
	switch name {
	case wire.NoticeRoom:
		var s State
		if err = pack.Unmarshal(value, &s); err == nil {
			r.setState(s)
		}
	case wire.NoticePaused:
		var p wire.Paused
		if err = pack.Unmarshal(value, &p); err == nil {
			r.setPaused(p.Paused)
		}
	case wire.NoticeRoster:
		return r.changeRoster(value)
	case wire.NoticeChat:
		var line ChatLine
		if err = pack.Unmarshal(value, &line); err == nil && r.OnChat != nil {
			r.OnChat(line)
		}
	}
	return err
}
