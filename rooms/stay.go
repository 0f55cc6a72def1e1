package rooms

import (
	"bytes"
	"context"

	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms/internal/play"
)

// A stay is the part of a client that belongs to its room. With it, a client is a [play.Client].
type stay struct {
	room   *room // nil in the lobby
	member *play.Member
	index  int // in the room's clients

	arrived    bool // it has had the answer to its join
	toldPaused bool
	// deferred are the requests that came while it was leaving, for the lobby to handle.
	deferred []wire.Request
}

// seated reports whether the client is in a room, and not on its way out.
func (s *stay) seated() bool { return s.member != nil && !s.member.Left() }

// admit lets in a client that the lobby has handed over, for which the door holds a place.
func (r *room) admit(c *client, j *joinRequest) {
	if r.refusal() != nil || !r.play.MayAdmit(&j.Entrant) {
		if r.fate == running {
			r.relist()
		}
		j.door.Release(&j.Request)
		c.entering = true
		c.post(func() {
			c.entering = false
			c.retry(j)
		})
		r.hub.lobby.takeBack(c)
		return
	}
	r.adopt(c)
	m := r.play.Admit(c, &j.Entrant)
	c.stay, r.clients = stay{room: r, member: m, index: len(r.clients)}, append(r.clients, c)
	c.messages.excuse(r.now, due(int64(m.Silence)))
	status := r.play.Status()
	j.door.Admitted(&j.Request, status)
	r.tallySeats(status)
	r.entry.Relist()
	switch j.Role {
	case play.Player:
		r.unused = false
	case play.Follower:
		opening := true
		r.rec.Follow(func(log []byte) bool {
			defer func() { opening = false }()
			return r.play.Relay(m, log, opening)
		})
	default:
	}
	c.drain(&r.owner)
}

// checkBacklogs tells the core who is behind with reading, and closes those who have been for too long.
func (r *room) checkBacklogs() {
	for i := len(r.clients) - 1; i >= 0; i-- {
		if c := r.clients[i]; !c.keepsUp(r.now) || c.behind && c.member.Follows() {
			c.ejectSlow()
		} else {
			c.member.Behind = c.behind
		}
	}
}

// Send implements [play.Client].
func (c *client) Send(msg []byte, kind play.Kind) {
	if c.send(msg); kind == 0 {
		return
	}
	if kind&play.Snapshot != 0 {
		c.allowance = len(msg)
	} else if kind&play.Log != 0 {
		c.allowance = max(c.allowance, len(msg))
	} else if kind&play.Keyframe != 0 {
		c.keyframe = len(msg)
	}
	if kind&play.Entry != 0 {
		c.payForAnswer(len(msg))
		c.arrived = true
		c.tellPaused()
	}
}

// SendList implements [play.Client].
func (c *client) SendList(request uint64, list any) {
	if err := c.answerList(request, func(context.Context) (any, error) { return list, nil }); err != nil {
		c.answer(request, nil, err)
	}
}

// Dismiss implements [play.Client].
func (c *client) Dismiss() {
	r, deferred := c.room, c.deferred
	r.remove(c)
	for _, req := range deferred {
		c.post(func() {
			if !c.closed {
				c.request(req)
			}
		})
	}
	r.hub.lobby.takeBack(c)
}

// Replace implements [play.Client].
func (c *client) Replace() {
	c.room.hangUp(c, wire.CloseRefused, wire.CodeResumeRefused+": the seat was resumed on another connection")
}

// tellPaused bypasses the exit, since it says only that the exit is shut.
func (c *client) tellPaused() {
	if paused := c.room.paused; c.arrived && paused != c.toldPaused {
		c.toldPaused = paused
		c.send(wire.Notice(wire.NoticePaused, wire.Paused{Paused: paused}))
	}
}

// postpone keeps a request of a client that has yet to learn that it is out of its room.
func (c *client) postpone(req wire.Request) error {
	if len(c.deferred) >= c.hub.limits.Requests {
		return c.errOpenRequests()
	}
	req.Params = bytes.Clone(req.Params)
	c.deferred = append(c.deferred, req)
	return nil
}

// remove leaves a client with no room and no owner.
func (r *room) remove(c *client) {
	last := r.clients[len(r.clients)-1]
	r.clients[c.index], last.index = last, c.index
	r.clients[len(r.clients)-1] = nil
	r.clients, c.stay = r.clients[:len(r.clients)-1], stay{}
	r.disown(c)
}

// disconnect closes a client, and tells the core why.
func (r *room) disconnect(c *client, cause play.Cause, code int, reason string) {
	if r.fate != stuck {
		r.play.Disconnect(c.member, cause)
	}
	r.hangUp(c, code, reason)
}

func (r *room) hangUp(c *client, code int, reason string) {
	r.remove(c)
	c.close(code, reason)
	r.hub.lobby.takeBack(c)
}

// closeAll closes every client, after a last message if there is one. Their seats stay.
func (r *room) closeAll(last []byte, code int, reason string) {
	for len(r.clients) > 0 {
		c := r.clients[0]
		if last != nil && c.arrived {
			c.send(last)
		}
		r.disconnect(c, play.SentOn, code, reason)
	}
}

// sendOn tells every client to resume at url, or at any node if it is empty.
func (r *room) sendOn(url, reason string) {
	if len(r.clients) > 0 {
		r.closeAll(wire.Notice(wire.NoticeRedirect, wire.Redirect{URL: url}), wire.CloseRetry, reason)
	}
}
