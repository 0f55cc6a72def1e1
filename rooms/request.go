package rooms

import (
	"context"
	"fmt"
	"time"

	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/wire"
)

// request handles a request on the goroutine of the client's owner. A handler
// that returns nil has answered, or will.
func (c *client) request(req wire.Request) {
	if err := c.route(req); err != nil {
		c.answer(req.ID, nil, err)
	}
}

func (c *client) route(req wire.Request) error {
	switch {
	case req.Method == wire.MethodHello:
		return wire.Handle(req, c.hello)
	case c.who == nil:
		return wire.Errorf(wire.CodeBadRequest, "say hello first, and wait for the answer")
	case c.room != nil && !c.seated():
		return c.postpone(req)
	case req.Method != wire.MethodLeave && c.backlog() > c.hub.limits.Unsent:
		return wire.Errorf(wire.CodeTooSlow, "read the answers to earlier requests first")
	}
	switch req.Method {
	case wire.MethodRooms:
		return wire.Handle(req, c.listRooms)
	case wire.MethodPlayers:
		return wire.Handle(req, c.listPlayers)
	case wire.MethodSubscribe:
		return wire.Handle(req, c.subscribe)
	case wire.MethodUnsubscribe:
		return c.subscribe(req.ID, wire.Subscribe{})
	case wire.MethodAsset:
		return wire.Handle(req, c.asset)
	case wire.MethodCall:
		return wire.Handle(req, c.call)
	case wire.MethodCreate, wire.MethodJoin, wire.MethodJoinOrCreate:
		return wire.Handle(req, func(id uint64, j wire.Join) error { return c.join(id, req.Method, j) })
	case wire.MethodJoinByID:
		return wire.Handle(req, c.joinByID)
	case wire.MethodResume:
		return wire.Handle(req, c.resume)
	case wire.MethodFollow:
		return wire.Handle(req, c.follow)
	case wire.MethodQueue, wire.MethodCancelQueue, wire.MethodCreateParty, wire.MethodJoinParty,
		wire.MethodLeaveParty, wire.MethodPartyKick, wire.MethodRejoin:
		return c.askDesk(req)
	case wire.MethodLeave, wire.MethodReady, wire.MethodStart, wire.MethodKick, wire.MethodLock,
		wire.MethodChat, wire.MethodRematch, wire.MethodSeats, wire.MethodShapes, wire.MethodPredict:
		return c.askRoom(req)
	}
	return wire.Errorf(wire.CodeUnknownMethod, "there is no method %q", wire.Clip(req.Method, 40))
}

// chatBurst is how much chat, at its rate, may come at once.
const chatBurst = 4 * time.Second

// askRoom passes a request to the client's room, if the client's limits allow it.
func (c *client) askRoom(req wire.Request) error {
	r, rate := c.room, c.hub.limits.ChatRate
	switch {
	case r == nil:
		return errNotInRoom
	case req.Method == wire.MethodChat && !c.chat.take(r.now, time.Second/time.Duration(rate), chatBurst):
		return wire.Errorf(wire.CodeRateLimit, "more than %d chat lines a second", rate)
	case req.Method == wire.MethodSeats || req.Method == wire.MethodShapes:
		if err := c.affordAnswer(); err != nil {
			return err // before the tick is put to the work
		}
	}
	r.play.Request(c.member, req)
	return nil
}

// appendReply appends the answer to a request.
func (h *Hub) appendReply(b []byte, id uint64, value any, err error) []byte {
	if err != nil {
		return wire.AppendError(b, id, h.refusal(err))
	}
	msg, err := wire.AppendResult(b, id, value)
	if err != nil {
		h.log.Error("cannot encode a result", "type", fmt.Sprintf("%T", value), "error", err)
		return wire.AppendError(b, id, wire.Errorf(wire.CodeInternal, "the server could not encode its answer"))
	}
	return msg
}

func (c *client) answer(id uint64, value any, err error) {
	c.send(c.hub.appendReply(nil, id, value, err))
}

// begin counts a request that is answered elsewhere. finish must follow.
func (c *client) begin() error {
	if c.open >= c.hub.limits.Requests {
		return c.errOpenRequests()
	}
	c.open++
	return nil
}

func (c *client) errOpenRequests() error {
	return wire.Errorf(wire.CodeLimit, "%d requests are already waiting for an answer", c.hub.limits.Requests)
}

// finish has the client's owner run the last part of such a request.
func (c *client) finish(f func()) {
	c.post(func() {
		c.open--
		f()
	})
}

// offTick runs work on a goroutine of its own, and then what it returns on the
// client's owner.
func (c *client) offTick(work func(context.Context) func()) error {
	if err := c.begin(); err != nil {
		return err
	}
	c.hub.tasks.Go(func() {
		ctx, cancel := c.hub.patient()
		defer cancel()
		c.finish(work(ctx))
	})
	return nil
}

// answerList is offTick for a list, which is encoded there and paid for by its size.
func (c *client) answerList(id uint64, list func(context.Context) (any, error)) error {
	if err := c.affordAnswer(); err != nil {
		return err
	}
	return c.offTick(func(ctx context.Context) func() {
		value, err := list(ctx)
		msg := c.hub.appendReply(nil, id, value, err)
		return func() {
			c.payForAnswer(len(msg))
			c.send(msg)
		}
	})
}

// answerBurst is how much of Limits.AnswerRate may be used at once.
const answerBurst = 4 * time.Second

// affordAnswer refuses a request for much in few bytes, such as for a list or a
// snapshot, while the client has had more of such answers than its share.
func (c *client) affordAnswer() error {
	if over := c.answers.debt(c.at.Load().now) - answerBurst; over >= 0 {
		return wire.Errorf(wire.CodeRateLimit, "more than %d bytes a second of lists, shapes, assets and joins: ask again in %v",
			c.hub.limits.AnswerRate, over.Truncate(time.Millisecond)+time.Millisecond)
	}
	return nil
}

// payForAnswer comes after the answer is made, so one of any size can be had.
func (c *client) payForAnswer(bytes int) {
	cost := time.Duration(bytes) * time.Second / time.Duration(c.hub.limits.AnswerRate)
	c.answers.charge(c.at.Load().now, cost)
}

func (c *client) hello(id uint64, hello wire.Hello) error {
	h, auth := c.hub, c.auth
	if auth == nil {
		return wire.Errorf(wire.CodeBadRequest, "this connection has already said hello")
	}
	if hello.Protocol != wire.Version {
		return wire.Errorf(wire.CodeProtocol, "the client speaks protocol %d, and this server speaks %d", hello.Protocol, wire.Version)
	}
	if hello.Name != "" {
		if err := wire.CheckText(wire.CodeBadName, "the name", hello.Name, h.limits.Name); err != nil {
			return err
		}
	}
	// A slow hook is not the client's fault, but a refusal does not buy it time.
	deadline := h.lobby.strangers[c]
	delete(h.lobby.strangers, c)
	c.auth = nil
	return c.offTick(func(ctx context.Context) func() {
		who, err := h.identify(ctx, auth, hello)
		return func() {
			if c.closed {
				return
			}
			if err != nil {
				c.auth, h.lobby.strangers[c], h.lobby.nextHello = auth, deadline, min(h.lobby.nextHello, deadline)
				c.answer(id, nil, err)
				return
			}
			c.answer(id, wire.Welcome{Account: who.Account, Name: who.Name, Token: who.Token, Games: h.games.Infos, ShortCommands: true, Limits: wire.Limits{
				Message: h.cfg.MessageSize, Chat: h.limits.Chat, Rate: h.limits.MessageRate, Burst: h.limits.MessageBurst,
			}}, nil)
			c.who, c.versions, c.pongWaits = &who, hello.Rules, hello.PongWaits
			h.lobby.locate(c, "")
		}
	})
}

func (h *Hub) identify(ctx context.Context, auth Authenticator, hello wire.Hello) (Identity, error) {
	return callHook(ctx, h, "identity", func() (Identity, error) {
		who, err := auth(ctx, Credentials{Name: hello.Name, Token: hello.Token, JWT: hello.JWT, Admin: hello.Admin})
		if err == nil && (who.Account == "" || who.Account != wire.Clip(who.Account, maxAccount)) {
			err = fmt.Errorf("an account must be 1 to %d characters of plain text, not %q", maxAccount, who.Account)
		}
		who.Name = wire.Clip(who.Name, h.limits.Name)
		return who, err
	})
}

const maxAccount = 256

func (c *client) listRooms(id uint64, page wire.Page) error {
	return c.answerList(id, func(context.Context) (any, error) { return c.hub.dir.Page(page), nil })
}

func (c *client) listPlayers(id uint64, page wire.Page) error {
	return c.answerList(id, func(ctx context.Context) (any, error) { return c.hub.playerPage(ctx, page) })
}

func (c *client) subscribe(id uint64, s wire.Subscribe) error {
	if s.Game != "" {
		if err := c.hub.games.Check(s.Game); err != nil {
			return err
		}
	}
	if err := c.begin(); err != nil {
		return err
	}
	l := c.hub.lobby
	l.mail.post(func() {
		// A client that was closed in the lobby has been forgotten already.
		if c.at.Load() != &l.owner || !c.closed {
			l.subscribe(c, s)
		}
		c.finish(func() { c.answer(id, nil, nil) })
	})
	return nil
}

func (c *client) asset(id uint64, req wire.AssetRequest) error {
	data, ok := c.hub.games.Assets[req.Hash]
	if !ok && c.arrived {
		// The room may run on assets from its log, which this build does not have.
		for _, a := range c.room.match.Assets() {
			if a.Public && a.Hash == req.Hash {
				data, ok = a.Data, true
			}
		}
	}
	if !ok {
		return wire.Errorf(wire.CodeNotFound, "there is no public asset with that hash")
	}
	if c.fetched[req.Hash] {
		if err := c.affordAnswer(); err != nil {
			return err
		}
		c.payForAnswer(len(data))
	} else if c.fetched == nil {
		c.fetched = map[string]bool{}
	}
	c.fetched[req.Hash] = true
	c.answer(id, wire.Asset{Data: data}, nil)
	c.download = max(c.download, len(data))
	return nil
}

func (c *client) call(id uint64, call wire.Call) error {
	h := c.hub
	handler := h.cfg.Hooks.Calls[call.Name]
	if handler == nil {
		return wire.Errorf(wire.CodeUnknownMethod, "this server has no call %q", wire.Clip(call.Name, 40))
	}
	caller := Caller{Identity: *c.who}
	if c.arrived {
		caller.Room, caller.Player = c.room.id, c.member.Player()
		caller.Host = caller.Player != 0 && caller.Player == c.room.play.Host()
	}
	return c.offTick(func(ctx context.Context) func() {
		value, err := callHook(ctx, h, call.Name, func() (any, error) {
			result, err := handler(ctx, caller, call.Params)
			if err != nil {
				return nil, err
			}
			// Encoding can run the user's code too.
			return pack.MarshalJSON(result)
		})
		msg := h.appendReply(nil, id, value, err)
		return func() { c.send(msg) }
	})
}
