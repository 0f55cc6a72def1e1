package client

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"sync"

	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/wire"
)

// A Game is one that the server runs.
type Game struct {
	Name       string   `json:"name"`
	Version    int      `json:"version"` // of its rules
	Presets    []string `json:"presets"`
	Spectators bool     `json:"spectators"` // whether it allows them
	Queues     []Queue  `json:"queues"`
}

// A Listing is what the lobby shows of a public room.
type Listing struct {
	ID   string `json:"id"`
	Name string `json:"name"`

	Game    string          `json:"game"`
	Version int             `json:"version"`
	Preset  string          `json:"preset"`
	Options json.RawMessage `json:"options"` // those that its creator chose

	Phase      Phase `json:"phase"`
	Locked     bool  `json:"locked"`
	Seats      int   `json:"seats"`
	Players    int   `json:"players"`
	Spectators int   `json:"spectators"`
	// Bots counts those of Players who would give their seats to people.
	Bots int `json:"bots"`
}

// A Player is someone who is online.
type Player struct {
	Account string `json:"account"`
	Name    string `json:"name"`
	Room    string `json:"room"` // empty in the lobby or a private room
}

// Rooms yields the public rooms of a game, or of all games if that is empty. It fetches a page at a time, and stops
// after an error.
func (c *Client) Rooms(ctx context.Context, game string) iter.Seq2[Listing, error] {
	return paged(func(after string) ([]Listing, string, error) {
		var page struct {
			Rooms []Listing `json:"rooms"`
			Next  string    `json:"next"`
		}
		err := c.call(ctx, wire.MethodRooms, wire.Page{Game: game, After: after, Limit: wire.MaxPage}, &page)
		return page.Rooms, page.Next, err
	})
}

// Players yields the players who are online, as Rooms does rooms.
func (c *Client) Players(ctx context.Context) iter.Seq2[Player, error] {
	return paged(func(after string) ([]Player, string, error) {
		var page struct {
			Players []Player `json:"players"`
			Next    string   `json:"next"`
		}
		err := c.call(ctx, wire.MethodPlayers, wire.Page{After: after, Limit: wire.MaxPage}, &page)
		return page.Players, page.Next, err
	})
}

// paged yields the items of one page after another, until one names no next.
func paged[T any, Cursor comparable](fetch func(after Cursor) ([]T, Cursor, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var after, none Cursor
		for {
			items, next, err := fetch(after)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			if after = next; next == none {
				return
			}
		}
	}
}

// Call makes one of the server's own requests. The parameters must encode as JSON, and the result is decoded into
// what result points to. Either may be nil.
func (c *Client) Call(ctx context.Context, name string, params, result any) error {
	text, err := toJSON("parameters", params)
	if err != nil {
		return err
	}
	var answer json.RawMessage
	if err := c.call(ctx, wire.MethodCall, wire.Call{Name: name, Params: text}, &answer); err != nil || result == nil || answer == nil {
		return err
	}
	return json.Unmarshal(answer, result)
}

func toJSON(what string, v any) (json.RawMessage, error) {
	if v == nil {
		return nil, nil
	}
	text, err := json.Marshal(v)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", what, err)
	}
	return text, nil
}

// Topics choose what [Client.Subscribe] tells of.
type Topics struct {
	Rooms, Players bool
	Game           string // if set, only this game's rooms
}

// A LobbyChange lists what is new, different or gone since the one before.
type LobbyChange struct {
	// Reset says that changes were missed, through a lost link or by slow reading: fetch the lists again.
	Reset       bool      `json:"-"`
	Rooms       []Listing `json:"rooms"`
	RoomsGone   []string  `json:"roomsGone"` // IDs
	Players     []Player  `json:"players"`
	PlayersGone []string  `json:"playersGone"` // accounts
}

type subscription struct {
	topics wire.Subscribe
	stop   context.CancelFunc

	mu      sync.Mutex
	changes chan LobbyChange // nil once closed
}

// Subscribe delivers the lobby's changes until the context ends, the client does, or Subscribe is called again. Then
// it closes the channel. To keep a list whole, subscribe first and then fetch it.
func (c *Client) Subscribe(ctx context.Context, topics Topics) (<-chan LobbyChange, error) {
	ctx, stop := context.WithCancel(ctx)
	changes := make(chan LobbyChange, 64)
	s := &subscription{topics: wire.Subscribe{Rooms: topics.Rooms, Players: topics.Players, Game: topics.Game}, stop: stop, changes: changes}
	c.subscribing.Lock()
	c.mu.Lock()
	if c.lobby != nil {
		c.lobby.stop()
	}
	c.lobby = s
	c.mu.Unlock()
	c.subscribing.Unlock()

	err := c.call(ctx, wire.MethodSubscribe, s.topics, nil)
	if err != nil {
		stop()
		c.unsubscribe(s)
		return nil, err
	}
	go func() {
		select {
		case <-ctx.Done():
		case <-c.ctx.Done():
			stop()
		}
		c.unsubscribe(s)
	}()
	return changes, nil
}

func (c *Client) unsubscribe(s *subscription) {
	c.subscribing.Lock()
	c.mu.Lock()
	l, latest := c.link, c.lobby == s
	if latest {
		c.lobby = nil
	}
	c.mu.Unlock()
	if latest && l != nil {
		_, _ = l.send(wire.MethodUnsubscribe, nil, ignore)
	}
	c.subscribing.Unlock()

	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.changes)
	s.changes = nil
}

// renew subscribes again on a new link.
func (s *subscription) renew(l *link) {
	_, _ = l.send(wire.MethodSubscribe, s.topics, func(*link, pack.Raw) error {
		s.deliver(LobbyChange{Reset: true})
		return nil
	})
}

// deliver keeps the channel's last place for a reset, which stands for all that is dropped behind it.
func (s *subscription) deliver(change LobbyChange) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.changes) >= cap(s.changes)-1 {
		change = LobbyChange{Reset: true}
	}
	select {
	case s.changes <- change:
	default:
	}
}

func (c *Client) lobbyChanged(value pack.Raw) error {
	var change LobbyChange
	if err := pack.Unmarshal(value, &change); err != nil {
		return err
	}
	c.mu.Lock()
	s := c.lobby
	c.mu.Unlock()
	if s != nil {
		s.deliver(change)
	}
	return nil
}
