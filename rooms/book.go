package rooms

import (
	"cmp"
	"context"
	"encoding/base32"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms/internal/directory"
	"github.com/tickhall/tickhall/rooms/internal/games"
	"github.com/tickhall/tickhall/rooms/internal/matchmake"
	"github.com/tickhall/tickhall/rooms/internal/play"
)

// A RoomSpec describes a room for [Hub.CreateRoom].
type RoomSpec struct {
	Game   string // empty for the server's first
	Preset string
	// Options are laid over the preset's and the operator's. They encode as a JSON object, and may name any option.
	Options any
	// Key makes the request safe to repeat: the same key gives the same room, for as long as its log is kept.
	Key string
	// Seats are the only ones that the room has. With none, anyone who knows its ID may join.
	Seats []Reservation
	// ReserveFor is how long the room waits for its players, by default a minute and at most a day.
	ReserveFor time.Duration
}

// A Reservation keeps a seat for an account.
type Reservation struct {
	Account string      `json:"account"`
	Team    entity.Team `json:"team,omitempty"`
	// Data is the game's join data for the player, in place of the join hook's.
	Data any `json:"data,omitempty"`
}

// A booking is a room that the server itself is making. It may travel to another node.
type booking struct {
	ID           string
	Game, Preset string
	Options      json.RawMessage `json:",omitempty"`
	Key, Queue   string
	Guests       []play.Guest
	Within       time.Duration
}

const (
	maxKey     = 256
	maxReserve = 24 * time.Hour
	// keyedIDs is how many IDs one key stands for. A crash can spend one before its room has a log.
	keyedIDs = 3
)

// CreateRoom makes a private room, reserves its seats, all or none, and returns
// its ID once no crash can undo that. Players enter it by ID. It has no host
// unless its game asks for one, and a waiting room starts when all have come.
func (h *Hub) CreateRoom(ctx context.Context, spec RoomSpec) (id string, err error) {
	b, err := spec.booking()
	if err == nil {
		id, err = h.book(ctx, b)
	}
	if err != nil {
		return "", public(err)
	}
	return id, nil
}

func (s RoomSpec) booking() (b booking, err error) {
	b = booking{Game: s.Game, Preset: s.Preset, Key: s.Key, Within: cmp.Or(s.ReserveFor, time.Minute)}
	if b.Within < 0 || b.Within > maxReserve {
		return b, wire.Errorf(wire.CodeBadRequest, "seats can be reserved for up to %v, not for %v", maxReserve, b.Within)
	}
	if s.Key != "" {
		if err := wire.CheckText(wire.CodeBadRequest, "the key", s.Key, maxKey); err != nil {
			return b, err
		}
	}
	if b.Options, err = optionalJSON(s.Options); err != nil {
		return b, wire.Errorf(wire.CodeBadOptions, "options: %v", err)
	}
	seated := map[string]bool{}
	for i, seat := range s.Seats {
		if err := wire.CheckText(wire.CodeBadRequest, fmt.Sprint("the account of seat ", i+1), seat.Account, maxAccount); err != nil {
			return b, err
		}
		if seated[seat.Account] {
			return b, wire.Errorf(wire.CodeBadRequest, "the account %q has two seats, and may have one", seat.Account)
		}
		data, err := optionalJSON(seat.Data)
		if err != nil {
			return b, wire.Errorf(wire.CodeBadRequest, "the data of seat %d: %v", i+1, err)
		}
		seated[seat.Account], b.Guests = true, append(b.Guests, play.Guest{Account: seat.Account, Team: seat.Team, Data: data})
	}
	return b, nil
}

// optionalJSON encodes a value, and gives nil for none.
func optionalJSON(v any) (json.RawMessage, error) {
	text, err := json.Marshal(v)
	if string(text) == "null" {
		return nil, nil
	}
	return text, err
}

// planBooking checks a booking against its game.
func (h *Hub) planBooking(ctx context.Context, b booking) (*games.Plan, error) {
	spec := play.Spec{Preset: b.Preset, Private: true, Made: true, GuestsOnly: len(b.Guests) > 0, Key: b.Key, Queue: b.Queue}
	plan, err := callHook(ctx, h, "RegisterRoom", func() (*games.Plan, error) { return h.games.PlanMade(b.Game, spec, b.Options) })
	if err != nil {
		return nil, err
	}
	if len(b.Guests) > plan.Config.Seats {
		return nil, wire.Errorf(wire.CodeBadRequest, "%d seats are asked for, and the room has %d", len(b.Guests), plan.Config.Seats)
	}
	if n := len(b.Guests); n > 0 && n < plan.Config.MinPlayers && plan.Config.WaitingRoom {
		return nil, wire.Errorf(wire.CodeBadRequest, "the room needs %d players to start, and seats are reserved for only %d", plan.Config.MinPlayers, n)
	}
	for _, g := range b.Guests {
		if g.Data == nil {
			continue
		}
		if _, err := plan.Rules.JoinData(g.Data); err != nil {
			return nil, wire.Errorf(wire.CodeBadRequest, "the data of %q: %v", g.Account, err)
		}
	}
	return plan, nil
}

// book makes a room, unless an earlier request with the same key has. The room's ID follows
// from its key, so the directory's compare-and-swap decides between simultaneous requests.
func (h *Hub) book(ctx context.Context, b booking) (string, error) {
	plan, err := h.planBooking(ctx, b)
	if err = cmp.Or(err, h.unable()); err != nil {
		return "", err
	}
	ids := h.idsOf(b.Key)
	for next, first := 0, true; next < len(ids); first = false {
		if b.Key != "" || !first {
			if id, err := h.firstRecorded(ctx, ids); id != "" || err != nil {
				return id, err
			}
		}
		b.ID = ids[next]
		switch err := h.bookSomewhere(ctx, b, plan); wire.CodeOf(err) {
		case wire.CodeNotFound:
			next++
		case wire.CodeTimeout:
			if err := await(ctx, time.After(100*time.Millisecond)); err != nil {
				return "", err
			}
		default:
			return b.ID, err
		}
	}
	return "", wire.Errorf(wire.CodeUnavailable, "the room was lost each time that it was being made: use another key")
}

func (h *Hub) idsOf(key string) (ids []string) {
	if key == "" {
		return []string{matchmake.NewRoomID()}
	}
	for i := range keyedIDs {
		sum := h.signer().mac(forRoomKey, fmt.Append(nil, i, " ", key))
		ids = append(ids, strings.ToLower(base32.StdEncoding.EncodeToString(sum)[:16]))
	}
	return ids
}

// firstRecorded finds the room, of these, that has a log.
func (h *Hub) firstRecorded(ctx context.Context, ids []string) (string, error) {
	for _, id := range ids {
		log, err := h.logs.Tail(ctx, id)
		if err == nil {
			return id, log.Close()
		} else if !errors.Is(err, storage.ErrNotFound) {
			return "", err
		}
	}
	return "", nil
}

// bookSomewhere spreads a queue's rooms over the nodes. A back end's room stays
// on the node that was asked if it can, since that is where its commands will come.
func (h *Hub) bookSomewhere(ctx context.Context, b booking, plan *games.Plan) error {
	if !h.dir.Clustered || b.Queue == "" && h.rooms.HasSpace() == nil {
		return h.bookHere(ctx, b, plan)
	}
	node, err := h.rooms.Place(ctx, directory.Placement{Room: b.ID, Rules: directory.RulesOf(plan.Rules.Info())})
	if err != nil {
		return err
	}
	if node.ID == h.dir.Node {
		return h.bookHere(ctx, b, plan)
	}
	_, err = h.callNode(ctx, node.ID, nodeCall{Book: &b})
	if err != nil && wire.CodeOf(err) == "" {
		return errUnconfirmed
	}
	return err
}

// bookHere gives a not_found if the booking's ID is spent, and a timeout if the outcome is not known.
func (h *Hub) bookHere(ctx context.Context, b booking, plan *games.Plan) error {
	if err := h.unready(); err != nil {
		return err
	}
	guests, err := h.equipBots(ctx, b, plan)
	if err != nil {
		return err
	}
	// A request that was held up on its way may be from a coordinator that another has replaced.
	if b.Queue != "" && slices.ContainsFunc(b.Guests, func(g play.Guest) bool {
		room, _ := h.matchOf(g.Account)
		return room != "" && room != b.ID
	}) {
		return wire.Errorf(wire.CodeInRoom, "a player of the match has been given another")
	}
	if spare := h.cfg.SpareBots; spare != nil && h.rooms.get(b.ID) == nil {
		people := slices.DeleteFunc(slices.Clone(b.Guests), func(g play.Guest) bool { return g.Bot != "" })
		if need, have := len(b.Guests)-len(people), spare(); need > have {
			return wire.Errorf(wire.CodeLimit, "the match needs %d bots, and the node can run %d more", need, have)
		}
	}
	r, err := h.rooms.open(b.ID, origin{plan: plan, guests: guests, within: entity.Tick(slotAt(b.Within))})
	if err == nil {
		err = await(ctx, r.ready)
	}
	if err == nil {
		if err = r.err; err == nil {
			err = r.ask(ctx, func(done func(error)) { r.play.Confirm(done) })
		}
	}
	if errors.Is(err, storage.ErrConflict) || errors.Is(err, errLeaving) {
		return errUnconfirmed
	}
	return err
}
