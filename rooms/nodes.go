package rooms

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms/internal/queue"
)

// A nodeCall is what one node asks of another. It has one of its fields.
type nodeCall struct {
	Book     *booking        `json:",omitempty"`
	Decline  *absence        `json:",omitempty"`
	Notify   *notification   `json:",omitempty"`
	Exchange *queue.Exchange `json:",omitempty"`
	Operate  *operation      `json:",omitempty"`
}

type nodeAnswer struct {
	Refusal   *wire.Error     `json:",omitempty"`
	Delivered int             `json:",omitempty"`
	Reply     *queue.Reply    `json:",omitempty"`
	Operated  operationResult `json:",omitzero"`
}

// nodeWait bounds a call to a node that may have frozen.
const nodeWait = 2 * time.Second

// callNode asks a node, which may be this one. An error without a code leaves the outcome unknown.
func (h *Hub) callNode(ctx context.Context, node string, call nodeCall) (answer nodeAnswer, err error) {
	ctx, cancel := context.WithTimeout(ctx, nodeWait)
	defer cancel()
	if node == h.dir.Node {
		answer = h.serveNode(ctx, call)
	} else if err := h.dir.Call(ctx, node, call, &answer); err != nil {
		return answer, fmt.Errorf("asking node %s: %w", node, err)
	}
	if answer.Refusal != nil {
		return answer, answer.Refusal
	}
	return answer, nil
}

// receive answers another node's call.
func (h *Hub) receive(_ context.Context, msg []byte) []byte {
	ctx, cancel := h.patient()
	defer cancel()
	var call nodeCall
	if json.Unmarshal(msg, &call) != nil {
		call = nodeCall{}
	}
	answer, _ := json.Marshal(h.serveNode(ctx, call)) // it holds only this package's types
	return answer
}

func (h *Hub) serveNode(ctx context.Context, call nodeCall) (answer nodeAnswer) {
	var err error
	switch {
	case call.Operate != nil:
		answer.Operated, err = h.operate(ctx, *call.Operate)
	case h.stopping.Load():
		err = h.unable()
	case call.Book != nil:
		plan, refusal := h.planBooking(ctx, *call.Book)
		if err = refusal; err == nil {
			err = h.bookHere(ctx, *call.Book, plan)
		}
	case call.Decline != nil:
		h.declineHere(*call.Decline)
	case call.Notify != nil:
		answer.Delivered, err = h.lobby.notify(ctx, *call.Notify)
	case call.Exchange != nil:
		answer.Reply = h.coordinator.Exchange(call.Exchange)
	default:
		err = wire.Errorf(wire.CodeUnknownMethod, "this node does not know that call")
	}
	if refusal, ok := errors.AsType[*wire.Error](err); ok {
		answer.Refusal = refusal
	} else if err != nil {
		answer.Refusal = wire.Errorf(wire.CodeTimeout, "the node could not finish the request: %v", err)
	}
	return answer
}
