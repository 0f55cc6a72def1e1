//go:build unix && !race

package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"testing"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/net/client"
	"github.com/tickhall/tickhall/net/internal/conformance"
)

// TestConformance leaves out live play, which the bots' tests cover.
func TestConformance(t *testing.T) {
	orders, toDriver := io.Pipe()
	reports, fromDriver := io.Pipe()
	var tasks sync.WaitGroup
	tasks.Go(func() {
		players := map[int]*driven{}
		for lines := json.NewDecoder(orders); ; {
			var o order
			if lines.Decode(&o) != nil {
				return
			}
			if players[o.Client] == nil {
				players[o.Client] = &driven{number: o.Client, reports: fromDriver, tasks: &tasks}
			}
			p := players[o.Client]
			tasks.Go(func() { p.answer(t.Context(), o) })
		}
	})
	t.Cleanup(func() {
		toDriver.Close()
		tasks.Wait()
		fromDriver.Close()
	})
	conformance.Run(t, conformance.Attach(t, toDriver, reports), 0)
}

type order struct {
	Client, ID                                     int
	Do, Name, Token, Game, Queue, Room, Text, Code string
	URLs                                           []string
	Spectate                                       bool
	Commands                                       [][2]any
	Params                                         any
}

type fields = map[string]any

// driven is one client of the conformance suite's driver.
type driven struct {
	number  int
	reports io.Writer
	tasks   *sync.WaitGroup

	// mu is held while the room is polled.
	mu     sync.Mutex
	client *client.Client
	room   *client.Room
	cancel context.CancelFunc // ends the search
}

func (p *driven) report(line fields) {
	line["client"] = p.number
	_ = json.NewEncoder(p.reports).Encode(line) // A test that misses it fails.
}

func (p *driven) tell(event string, value any) { p.report(fields{"event": event, "value": value}) }

func wireCode(err error) string {
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		return refusal.Code
	} else if errors.Is(err, client.ErrLeft) {
		return "left"
	}
	return "other"
}

func (p *driven) answer(ctx context.Context, o order) {
	if value, err := p.obey(ctx, o); err != nil {
		p.report(fields{"id": o.ID, "error": wireCode(err), "message": err.Error()})
	} else {
		p.report(fields{"id": o.ID, "value": value})
	}
}

func (p *driven) obey(ctx context.Context, o order) (_ any, err error) {
	p.mu.Lock()
	if o.Do == "queue" {
		ctx, p.cancel = context.WithCancel(ctx)
	}
	c, room, cancel := p.client, p.room, p.cancel
	p.mu.Unlock()
	switch o.Do {
	case "connect":
		return p.connect(ctx, o)
	case "join":
		return p.watch(c.JoinOrCreate(ctx, client.Match{Game: o.Game}))
	case "joinById":
		if o.Spectate {
			return p.watch(c.Spectate(ctx, o.Room))
		}
		return p.watch(c.JoinByID(ctx, o.Room, nil))
	case "queue":
		return p.watch(c.Queue(ctx, client.Ticket{Game: o.Game, Queue: o.Queue}))
	case "send":
		for _, command := range o.Commands {
			name, given := command[0].(string), command[1].(fields)
			var value any
			if text, ok := given["text"].(string); ok {
				value = struct {
					Text string `sync:"text,max=4000"`
				}{text}
			} else {
				value = struct{ N int32 }{int32(given["n"].(float64))}
			}
			if _, err = room.Send(name, value); err != nil {
				break
			}
		}
	case "chat":
		err = room.Chat(ctx, o.Text)
	case "leave":
		err = room.Leave(ctx)
	case "call":
		err = c.Call(ctx, o.Name, o.Params, nil)
	case "cancelQueue":
		cancel()
	case "createParty":
		return c.CreateParty(ctx)
	case "joinParty":
		return c.JoinParty(ctx, o.Code)
	case "leaveParty":
		err = c.LeaveParty(ctx)
	case "look":
		p.mu.Lock()
		defer p.mu.Unlock()
		entities := 0
		for range room.View().IDs(0) {
			entities++
		}
		return fields{"entities": entities, "checks": room.Stats().Checks, "mismatches": room.Stats().Desyncs}, nil
	case "close":
		if c != nil {
			c.Close()
		}
	default:
		err = fmt.Errorf("unknown order %q", o.Do)
	}
	return nil, err
}

func (p *driven) connect(ctx context.Context, o order) (any, error) {
	c, err := client.Dial(ctx, client.Config{URLs: o.URLs, Name: o.Name, Token: o.Token})
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.client = c
	gifts := client.Messages[any](ctx, c, "gift")
	p.tasks.Go(func() {
		for value, err := range gifts {
			if err == nil {
				p.tell("message", fields{"name": "gift", "value": value})
			}
		}
	})
	p.tasks.Go(func() {
		for ctx.Err() == nil {
			standing, changed := c.Standing()
			if party := standing.Party; party != nil {
				p.tell("party", fields{"code": party.Code, "members": len(party.Members)})
			} else {
				p.tell("party", fields{"code": "", "members": 0})
			}
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	})
	return fields{"account": c.Account()}, nil
}

func (p *driven) watch(room *client.Room, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	type Counter struct {
		entity.Base
		N int32 `sync:"n"`
	}
	type Bell struct{ N int32 }
	room.OnDrop = func(error) { p.tell("drop", nil) }
	room.OnReconnect = func() { p.tell("reconnect", nil) }
	room.OnPause = func(paused bool) { p.tell("pause", fields{"paused": paused}) }
	room.OnChat = func(line client.ChatLine) { p.tell("chat", line) }
	room.OnRefusal = func(seq uint64, err *client.Error) { p.tell("refusal", fields{"seq": seq, "code": err.Code}) }
	client.OnAdd(room, func(c Counter, _ client.Arrival) { p.tell("counter", fields{"id": c.ID, "n": c.N}) })
	client.OnChange(room, func(c client.Change[Counter]) { p.tell("counter", fields{"id": c.New.ID, "n": c.New.N}) })
	client.OnRemove(room, func(c Counter, _ client.Departure) { p.tell("gone", fields{"id": c.ID}) })
	client.OnEvent(room, func(b Bell, _ entity.Tick) { p.tell("bell", fields{"n": b.N}) })
	p.mu.Lock()
	defer p.mu.Unlock()
	p.room = room
	p.tasks.Go(func() {
		var err error
		for ; err == nil; time.Sleep(5 * time.Millisecond) {
			p.mu.Lock()
			err = room.Poll()
			p.mu.Unlock()
		}
		p.tell("leave", fields{"reason": wireCode(err)})
	})
	return fields{"room": room.ID(), "player": room.Player()}, nil
}
