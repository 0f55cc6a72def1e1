package rooms

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms/internal/matchmake"
)

const reasonStopping = wire.CodeUnavailable + ": the server is stopping"

var (
	errNoRoom    = wire.Errorf(wire.CodeNotFound, "there is no such room")
	errBetween   = wire.Errorf(wire.CodeUnavailable, "the room is between nodes: try again")
	errInRoom    = wire.Errorf(wire.CodeInRoom, "this connection is in a room, or on its way into one: leave it first")
	errNotInRoom = wire.Errorf(wire.CodeNotInRoom, "this connection is not in a room: join one first")
)

// refusal is what a client may be told of err. An error without a code is the
// store's, and its text is for the operator.
func (h *Hub) refusal(err error) *wire.Error {
	if e, ok := errors.AsType[*wire.Error](err); ok {
		return e
	}
	if h.stopping.Load() {
		return matchmake.ErrStopping
	}
	h.log.Warn("a request failed", "error", err)
	return wire.Errorf(wire.CodeUnavailable, "the server cannot reach its store or the room just now: try again")
}

// public is err as the hub's own methods return it.
func public(err error) error {
	if e, ok := errors.AsType[*wire.Error](err); ok {
		return &Error{Code: e.Code, Message: e.Message}
	}
	if away, ok := errors.AsType[*elsewhere](err); ok {
		return &Error{Code: wire.CodeRedirect, Message: away.Error()}
	}
	return err
}

// callHook runs a user's hook, which may panic or overstay ctx without harm to
// the caller. Its errors are all *wire.Error.
func callHook[T any](ctx context.Context, h *Hub, name string, hook func() (T, error)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		var o outcome
		defer func() { done <- o }()
		defer catch(&o.err)
		o.value, o.err = hook()
	}()
	var o outcome
	select {
	case o = <-done:
	case <-ctx.Done():
		o.err = ctx.Err()
	}
	if o.err == nil {
		return o.value, nil
	}
	if refusal, ok := errors.AsType[*wire.Error](o.err); ok {
		return o.value, refusal
	}
	if e, ok := errors.AsType[*Error](o.err); ok {
		return o.value, &wire.Error{Code: e.Code, Message: e.Message}
	}
	if h.stopping.Load() {
		return o.value, matchmake.ErrStopping
	}
	if errors.Is(context.Cause(ctx), errCancelled) {
		return o.value, errCancelled
	}
	h.log.Error("a hook failed", "hook", name, "error", o.err)
	if ctx.Err() != nil {
		return o.value, wire.Errorf(wire.CodeTimeout, "the server's %s hook did not answer in time", name)
	}
	return o.value, wire.Errorf(wire.CodeInternal, "the server's %s hook failed", name)
}

// catch, when deferred, turns a panic into an error.
func catch(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
	}
}
