package play

import (
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/wire"
)

const (
	// chatKept is how many lines a joiner gets.
	chatKept = 20
	// shapesEvery bounds what a debug overlay can cost a tick.
	shapesEvery = entity.Second / 20
)

// A call is one request of one member. A handler that returns nil has seen to the answer.
type call struct {
	*Room
	from *Member
}

// Request handles what a member asks of its room, and answers through the exit.
func (r *Room) Request(m *Member, req wire.Request) {
	if err := (call{r, m}).route(req); err != nil {
		r.exit.open.refuse(m, req.ID, err)
	}
}

func (c call) route(req wire.Request) error {
	switch req.Method {
	case wire.MethodLeave:
		return c.leave(req.ID)
	case wire.MethodSeats:
		return wire.Handle(req, c.listSeats)
	case wire.MethodShapes:
		return c.listShapes(req.ID)
	case wire.MethodPredict:
		return wire.Handle(req, c.predict)
	case wire.MethodChat:
		return wire.Handle(req, c.say)
	}
	// The other requests can change the game.
	if s := c.from.seat; s != nil {
		c.catchUp(s)
	}
	if req.Method == wire.MethodReady {
		return wire.Handle(req, c.ready)
	}
	if req.Method == wire.MethodRematch && c.game.RematchVote && c.from.seat != nil {
		return c.vote(req.ID)
	}
	if c.hostless() {
		return wire.Errorf(wire.CodeNotHost, "this room has no host, so nobody may %s", req.Method)
	}
	if c.from.seat == nil || c.from.seat.Player != c.host {
		return wire.Errorf(wire.CodeNotHost, "only the host may %s", req.Method)
	}
	switch req.Method {
	case wire.MethodStart:
		return c.start(req.ID)
	case wire.MethodKick:
		return wire.Handle(req, c.kickPlayer)
	case wire.MethodLock:
		return wire.Handle(req, c.lock)
	default:
		return c.rematch(req.ID)
	}
}

// done answers a request after the notices of what it changed.
func (c call) done(id uint64) error {
	c.news.answers = append(c.news.answers, answer{to: c.from, request: id})
	return nil
}

func (c call) leave(id uint64) error {
	c.showOut(c.from, must(wire.AppendResult(nil, id, nil)))
	if s := c.from.seat; s != nil {
		c.vacate(s, engine.Quit)
	}
	return nil
}

// list answers a request with what build gives at the next patch.
func (c call) list(id uint64, build func() any) error {
	if c.from.lists >= c.cfg.Requests {
		return wire.Errorf(wire.CodeLimit, "%d requests are already waiting for an answer", c.from.lists)
	}
	c.from.lists++
	c.news.lists = append(c.news.lists, answer{c.from, id, build})
	return nil
}

func (c call) listSeats(id uint64, req wire.SeatsRequest) error {
	return c.list(id, func() any {
		seats, next := wire.Paginate(c.seats, req.After, req.Limit, func(s *seat) entity.PlayerID { return s.Player })
		return wire.SeatPage{Seats: publicSeats(seats), Next: next, Total: len(c.seats)}
	})
}

func (c call) listShapes(id uint64) error {
	if c.match.Tick() < c.from.nextShapes {
		return wire.Errorf(wire.CodeRateLimit, "ask for shapes at most 20 times a second")
	}
	c.from.nextShapes = c.match.Tick() + shapesEvery
	return c.list(id, func() any {
		if c.from.Left() {
			return []engine.Shape{}
		}
		return c.match.Shapes(c.from.who)
	})
}

func (c call) say(id uint64, say wire.Say) error {
	if c.from.Follows() {
		return wire.Errorf(wire.CodeForbidden, "a follower cannot chat")
	}
	if err := wire.CheckText(wire.CodeBadChat, "the line", say.Text, c.cfg.Chat); err != nil {
		return err
	}
	line := wire.ChatLine{Player: c.from.who.Player, Name: c.from.name, Text: say.Text}
	c.remember(line)
	c.note(noteChat, line)
	c.broadcast(wire.Notice(wire.NoticeChat, line))
	return c.done(id)
}

func (r *Room) remember(line wire.ChatLine) {
	r.chat = append(slices.Delete(r.chat, 0, max(len(r.chat)+1-chatKept, 0)), line)
}

func (c call) ready(id uint64, req wire.Ready) error {
	if c.from.seat == nil {
		return wire.Errorf(wire.CodeForbidden, "only a player with a seat can be ready")
	}
	if err := c.mustBe(engine.Waiting, wire.MethodReady); err != nil {
		return err
	}
	c.setReady(c.from.seat, req.Ready)
	return c.done(id)
}

func (c call) kickPlayer(id uint64, req wire.Kick) error {
	if req.Player == c.host {
		return wire.Errorf(wire.CodeBadRequest, "the host cannot kick themselves: leave instead")
	}
	if req.Reason != "" {
		if err := wire.CheckText(wire.CodeBadChat, "the reason", req.Reason, c.cfg.Chat); err != nil {
			return err
		}
	}
	if err := c.kick(req.Player, req.Reason, true); err != nil {
		return err
	}
	return c.done(id)
}

// Kick takes a player's seat for an operator, and keeps their account out for as long as the room lasts.
func (r *Room) Kick(player entity.PlayerID, reason string) error {
	return r.kick(player, reason, false)
}

func (r *Room) kick(player entity.PlayerID, reason string, byHost bool) error {
	s := r.seat(player)
	if s == nil {
		return wire.Errorf(wire.CodeNotFound, "the room has no player %d", player)
	}
	k := kick{Account: s.Account, ByHost: byHost}
	r.keepOut(k)
	r.note(noteKick, k)
	r.expel(s, wire.LeftKicked, reason)
	return nil
}

func (c call) lock(id uint64, req wire.Lock) error {
	c.setLocked(req.Locked)
	return c.done(id)
}

func (r *Room) setLocked(locked bool) {
	if r.locked != locked {
		r.locked = locked
		r.noteRoom()
		r.stateChanged()
	}
}
