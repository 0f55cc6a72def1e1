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
		return with(req, c.hello)
	case c.who == nil:
		return wire.Errorf(wire.CodeBadRequest, "say hello first, and wait for the answer")
	case req.Method != wire.MethodLeave && c.backlog() > c.hub.limits.Unsent:
		return wire.Errorf(wire.CodeTooSlow, "read the answers to earlier requests first")
	}
	switch req.Method {
	case wire.MethodRooms:
		return with(req, c.listRooms)
	case wire.MethodPlayers:
		return with(req, c.listPlayers)
	case wire.MethodSubscribe:
		return with(req, c.subscribe)
	case wire.MethodUnsubscribe:
		return c.subscribe(req.ID, wire.Subscribe{})
	case wire.MethodAsset:
		return with(req, c.asset)
	case wire.MethodCall:
		return with(req, c.call)
	case wire.MethodCreate, wire.MethodJoin, wire.MethodJoinOrCreate:
		return with(req, func(id uint64, j wire.Join) error { return c.join(id, req.Method, j) })
	case wire.MethodJoinByID:
		return with(req, c.joinByID)
	case wire.MethodResume:
		return with(req, c.resume)
	case wire.MethodFollow:
		return with(req, c.follow)
	case wire.MethodLeave, wire.MethodReady, wire.MethodStart, wire.MethodKick, wire.MethodLock,
		wire.MethodChat, wire.MethodRematch, wire.MethodSeats, wire.MethodShapes:
		if c.link == nil {
			return errNotInRoom
		}
		return c.link.request(req)
	}
	return wire.Errorf(wire.CodeUnknownMethod, "there is no method %q", clip(req.Method, 40))
}

// with decodes a request's parameters for its handler.
func with[P any](req wire.Request, handle func(id uint64, params P) error) error {
	var params P
	if err := pack.Unmarshal(req.Params, &params); err != nil {
		return wire.Errorf(wire.CodeBadRequest, "bad parameters for %s: %v", req.Method, err)
	}
	return handle(req.ID, params)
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
	if limit := c.hub.limits.Requests; c.open >= limit {
		return wire.Errorf(wire.CodeLimit, "%d requests are already waiting for an answer", limit)
	}
	c.open++
	return nil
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
	if over := c.answersPaidUntil - c.at.Load().now - answerBurst; over >= 0 {
		return wire.Errorf(wire.CodeRateLimit, "more than %d bytes a second of lists, shapes, assets and joins: ask again in %v",
			c.hub.limits.AnswerRate, over.Truncate(time.Millisecond)+time.Millisecond)
	}
	return nil
}

// payForAnswer comes after the answer is made, so one of any size can be had.
func (c *client) payForAnswer(bytes int) {
	cost := time.Duration(bytes) * time.Second / time.Duration(c.hub.limits.AnswerRate)
	c.answersPaidUntil = max(c.answersPaidUntil, c.at.Load().now) + cost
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
		if err := checkText(wire.CodeBadName, "the name", hello.Name, h.limits.Name); err != nil {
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
			c.answer(id, wire.Welcome{Account: who.Account, Name: who.Name, Token: who.Token, Games: h.games.infos, Limits: wire.Limits{
				Message: h.cfg.MessageSize, Chat: h.limits.Chat, Rate: h.limits.MessageRate, Burst: h.limits.MessageBurst,
			}}, nil)
			c.who, c.versions = &who, hello.Rules
			h.lobby.locate(c, "")
		}
	})
}

func (h *Hub) identify(ctx context.Context, auth Authenticator, hello wire.Hello) (Identity, error) {
	return callHook(ctx, h, "identity", func() (Identity, error) {
		who, err := auth(ctx, Credentials{Name: hello.Name, Token: hello.Token, JWT: hello.JWT, Admin: hello.Admin})
		if err == nil && (who.Account == "" || who.Account != clip(who.Account, maxAccount)) {
			err = fmt.Errorf("an account must be 1 to %d characters of plain text, not %q", maxAccount, who.Account)
		}
		who.Name = clip(who.Name, h.limits.Name)
		return who, err
	})
}

const maxAccount = 256

func (c *client) listRooms(id uint64, page wire.Page) error {
	return c.answerList(id, func(context.Context) (any, error) { return c.hub.catalog.page(page), nil })
}

func (c *client) listPlayers(id uint64, page wire.Page) error {
	return c.answerList(id, func(ctx context.Context) (any, error) { return c.hub.playerPage(ctx, page) })
}

func (c *client) subscribe(id uint64, s wire.Subscribe) error {
	if s.Game != "" {
		if _, err := c.hub.games.find(s.Game); err != nil {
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
	data, ok := c.hub.games.assets[req.Hash]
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
		return wire.Errorf(wire.CodeUnknownMethod, "this server has no call %q", clip(call.Name, 40))
	}
	caller := Caller{Identity: *c.who}
	if l := c.link; l != nil {
		caller.Room = l.room.id
		if l.seat != nil {
			caller.Player, caller.Host = l.seat.Player, l.seat.Player == l.room.host
		}
	}
	return c.offTick(func(ctx context.Context) func() {
		value, err := callHook(ctx, h, call.Name, func() (any, error) {
			result, err := handler(ctx, caller, call.Params)
			if err != nil {
				return nil, err
			}
			// Encoding can run the user's code too.
			packed, err := pack.Marshal(result)
			return pack.Raw(packed), err
		})
		msg := h.appendReply(nil, id, value, err)
		return func() { c.send(msg) }
	})
}

// notice encodes a message that answers no request.
func notice(name string, value any) []byte { return must(wire.AppendNotice(nil, name, value)) }
