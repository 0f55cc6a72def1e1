package rooms

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/wire"
)

// An Operator sees and acts on a whole cluster through one of its nodes. Without a cluster, that node is all there is.
type Operator struct{ h *Hub }

// Operator returns the hub's.
func (h *Hub) Operator() Operator { return Operator{h} }

// An operation is what an operator asks of another node. It has one of Report, Peek, Kick and Close.
type operation struct {
	Report, Peek, Close bool
	Kick                entity.PlayerID
	Room, Reason        string
}

type operationResult struct {
	Node   *NodeInfo `json:",omitempty"`
	Detail *Detail   `json:",omitempty"`
}

// maxForwardedState is in bytes, and leaves room for a roster within the 1 MiB that NATS takes by default.
const maxForwardedState = 512 << 10

var errNotRunning = wire.Errorf(wire.CodeWrongPhase, "the room is not running")

// Peek is like [Hub.Inspect], but wakes no room: one that does not run gives an [*Error].
// Of another node's room, a state of more than 512 KiB is given as null.
func (o Operator) Peek(ctx context.Context, id string) (Detail, error) {
	node := o.owner(id)
	if node == "" {
		d, err := o.h.peek(ctx, id)
		return d, public(err)
	}
	result, err := o.forward(ctx, node, operation{Peek: true, Room: id})
	if result.Detail == nil {
		return Detail{}, err
	}
	return *result.Detail, nil
}

// Kick is [Hub.Kick] for a room on any node.
func (o Operator) Kick(ctx context.Context, id string, player entity.PlayerID, reason string) error {
	if node := o.owner(id); node != "" {
		_, err := o.forward(ctx, node, operation{Kick: player, Room: id, Reason: wire.Clip(reason, o.h.limits.Chat)})
		return err
	}
	return o.h.Kick(ctx, id, player, reason)
}

// CloseRoom is [Hub.CloseRoom] for a room on any node.
func (o Operator) CloseRoom(ctx context.Context, id, reason string) error {
	if node := o.owner(id); node != "" {
		_, err := o.forward(ctx, node, operation{Close: true, Room: id, Reason: wire.Clip(reason, o.h.limits.Chat)})
		return err
	}
	return o.h.CloseRoom(ctx, id, reason)
}

// Players is like [Hub.Players], but names private rooms too.
func (o Operator) Players(ctx context.Context) ([]Player, error) {
	players, err := o.h.Players(ctx)
	for i := range players {
		p := &players[i]
		for _, c := range o.h.dir.RoomsOf(p.Account) {
			if p.Room == "" && c.Private && !c.Ended && c.Entry.State == storage.Running {
				p.Room = c.Entry.ID
			}
		}
	}
	return players, err
}

// owner is the other node that runs a room, or "" if this node is the one to ask.
func (o Operator) owner(id string) string {
	h := o.h
	c := h.dir.Card(id)
	if c == nil || h.rooms.get(id) != nil || c.Entry.State != storage.Running || c.Orphan || c.Entry.Node == h.dir.Node {
		return ""
	}
	return c.Entry.Node
}

func (o Operator) forward(ctx context.Context, node string, op operation) (operationResult, error) {
	answer, err := o.h.callNode(ctx, node, nodeCall{Operate: &op})
	refusal, refused := errors.AsType[*wire.Error](err)
	switch {
	case errors.Is(err, storage.ErrNotFound), refused && refusal.Code == wire.CodeUnknownMethod:
		err = wire.Errorf(wire.CodeUnavailable, "node %s has stopped, or its build takes such requests only on its own admin listener", node)
	case err != nil && !refused && (op.Close || op.Kick != 0):
		err = wire.Errorf(wire.CodeTimeout, "node %s did not confirm the request, which may or may not have taken effect", node)
	case err != nil && !refused:
		err = wire.Errorf(wire.CodeTimeout, "node %s is not answering", node)
	}
	return answer.Operated, public(err)
}

// operate does what another node's operator asks.
func (h *Hub) operate(ctx context.Context, op operation) (result operationResult, err error) {
	switch {
	case op.Report:
		result.Node = new(h.report())
	case op.Peek:
		var d Detail
		if d, err = h.peek(ctx, op.Room); err == nil {
			if len(d.State) > maxForwardedState {
				d.State = json.RawMessage("null")
			}
			result.Detail = &d
		}
	case op.Close:
		err = h.CloseRoom(ctx, op.Room, op.Reason)
	default:
		err = h.Kick(ctx, op.Room, op.Kick, op.Reason)
	}
	if e, ok := errors.AsType[*Error](err); ok {
		err = wire.Errorf(e.Code, "%s", e.Message)
	}
	return result, err
}

func (h *Hub) peek(ctx context.Context, id string) (Detail, error) {
	r := h.rooms.get(id)
	switch {
	case r == nil && h.dir.Card(id) == nil:
		return Detail{}, errNoRoom
	case r == nil || r.door.Load() == nil:
		return Detail{}, errNotRunning
	}
	d, err := r.inspect(ctx)
	if errors.Is(err, errLeaving) || errors.Is(err, errUnconfirmed) {
		err = errNotRunning
	}
	return d, err
}
