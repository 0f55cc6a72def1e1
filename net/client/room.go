package client

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/patch"
	"github.com/tickhall/tickhall/internal/predict"
	"github.com/tickhall/tickhall/internal/wire"
)

// A Room is the client's place in one room, as a player or a spectator.
//
// What arrives waits until it is polled, so callbacks that are set before the first poll miss nothing. They run
// within [Room.Poll], and may call any method but those that poll. The goroutine that polls owns the callbacks, the
// views, Predict, Frame, State, Paused, History, Now and Stats. The other methods are safe for concurrent use.
type Room struct {
	// OnState hears of each change of phase, host, lock or roster.
	OnState func(State)
	// OnChat hears each new line, the client's own too.
	OnChat func(ChatLine)
	// OnRefusal hears of a command that had no effect, by the number that Send returned.
	OnRefusal func(seq uint64, err *Error)
	// OnPatch follows the callbacks for the entities and events of each patch or snapshot.
	OnPatch func(Patch)
	// OnMismatch hears, in a lockstep room, that a keyframe has repaired the client's run of the world: from which
	// tick that had differed from the server's, and in what, such as "Fighter 7 hp".
	OnMismatch func(tick entity.Tick, field string)
	// OnDrop hears that the link was lost, and OnReconnect that the client is back in the room.
	OnDrop      func(cause error)
	OnReconnect func()
	// OnPause hears of each change of [Room.Paused].
	OnPause func(paused bool)
	// OnCorrection hears, within [Room.Frame], where the prediction was wrong.
	OnCorrection func(Correction)

	client *Client
	inbox  *inbox
	seat   seat

	// settled is closed when the room first leaves its waiting phase, and then started is set, or when it ends.
	settled  chan struct{}
	settling sync.Once
	started  atomic.Bool

	batch     batch
	polling   bool
	down      bool
	paused    bool
	loaded    bool // the snapshot of the latest join or resume is in
	repairing bool // waiting for a snapshot
	joined    *joined
	mirror    *patch.Mirror
	arrived   time.Time // when the last patch did
	state     State
	large     bool // the roster is partial
	history   []ChatLine
	stats     Stats
	listeners listeners
}

// Phase is the stage of a room's match.
type Phase string

// The phases.
const (
	Waiting Phase = wire.PhaseWaiting
	Playing Phase = wire.PhasePlaying
	Over    Phase = wire.PhaseOver
)

// State is what a room knows beside its game's entities.
type State struct {
	Phase  Phase           `json:"phase"`
	Result json.RawMessage `json:"result"` // the game's, while the phase is Over
	Host   entity.PlayerID `json:"host"`   // 0 in a room that has none

	// Roster is in the order of joining. In a very large room it has only the host and the client's own player, and
	// [Room.Roster] fetches the rest.
	Roster     []Seat `json:"roster"`
	Players    int    `json:"players"`
	Seats      int    `json:"seats"`
	Spectators int    `json:"spectators"`

	WaitingRoom bool `json:"waitingRoom"` // false where players drop in
	MinPlayers  int  `json:"minPlayers"`  // to start
	Private     bool `json:"private"`
	Locked      bool `json:"locked"`
	Degraded    bool `json:"degraded"` // play is running ahead of the room's log

	Expected int         `json:"expected"` // reserved seats whose players have yet to come
	StartsAt entity.Tick `json:"startsAt"` // while a waiting room counts down
	// RematchVote says that any player may call [Room.Rematch], which marks their seat as ready.
	RematchVote bool `json:"rematchVote"`
}

// A Seat is one player's line in a roster.
type Seat struct {
	Player    entity.PlayerID `json:"player"`
	Team      entity.Team     `json:"team"`
	Account   string          `json:"account"`
	Name      string          `json:"name"`
	Bot       bool            `json:"bot"`
	Connected bool            `json:"connected"`
	Ready     bool            `json:"ready"`
}

// A ChatLine is something that was said in a room.
type ChatLine struct {
	Player entity.PlayerID `json:"player"` // 0 for a spectator
	Name   string          `json:"name"`
	Text   string          `json:"text"`
}

// Stats count what a room's mirror has been through.
type Stats struct {
	Checks     int // checksums compared
	Desyncs    int // mismatches and patches that did not fit, each repaired by a snapshot
	Reconnects int
	// PredictedTicks counts each tick that was run ahead of the room once, however often it was replayed.
	// Comparisons counts the frames in which a patch was compared with the prediction.
	PredictedTicks, Comparisons int
}

func (r *Room) begin(j *joined) {
	r.joined, r.mirror, r.history = j, j.mirror, j.Chat
	r.setState(j.State)
}

// ID names the room, for [Client.JoinByID].
func (r *Room) ID() string { return r.seat.joined.Load().Room }

// Game is the name of the room's game and its rules version, which an upgrade of the server may raise.
func (r *Room) Game() (name string, version int) {
	j := r.seat.joined.Load()
	return j.Game, j.Version
}

// Player is the client's own, or 0 for a spectator.
func (r *Room) Player() entity.PlayerID { return r.seat.joined.Load().Player }

// ResumeToken is for [Client.Resume]. Keep it secret.
func (r *Room) ResumeToken() string { return r.seat.joined.Load().ResumeToken }

// View is the world as of the last patch that was polled. Read it with [entity.Get], [entity.All] and [entity.Mine].
func (r *Room) View() entity.View { return view{r, 0} }

// ViewAt is View with positions moved on to a later tick, such as [Room.Now]. Straight flight needs no patches, so a
// quiet room may send only one a second.
func (r *Room) ViewAt(tick entity.Tick) entity.View { return view{r, tick} }

// A view stays valid when an upgrade replaces the mirror.
type view struct {
	r    *Room
	tick entity.Tick
}

func (v view) Tick() entity.Tick       { return max(v.tick, v.r.mirror.Tick()) }
func (v view) Player() entity.PlayerID { return v.r.mirror.Player() }
func (v view) Grid() *entity.Grid      { return v.r.mirror.Grid() }
func (v view) Options(dst any) error   { return v.r.mirror.Options(dst) }

func (v view) IDs(player entity.PlayerID) iter.Seq[entity.ID] {
	if p := v.r.predicting(); p != nil {
		return predict.View{Mirror: v.r.mirror, Core: p.core}.IDs(player)
	}
	return v.r.mirror.IDs(player)
}

func (v view) Read(id entity.ID, dst any) bool {
	if p := v.r.predicting(); p != nil {
		return predict.View{Mirror: v.r.mirror, Core: p.core, At: v.Tick()}.Read(id, dst)
	}
	e := v.r.mirror.Get(id)
	return e != nil && v.r.mirror.ReadEntity(e, v.Tick(), dst)
}

// Now estimates the tick that a patch arriving now would have. It runs at most two seconds past the last one.
func (r *Room) Now() entity.Tick {
	if r.arrived.IsZero() {
		return 0
	}
	return r.mirror.Tick() + entity.Tick(min(time.Since(r.arrived), 2*time.Second)*time.Duration(entity.Second)/time.Second)
}

// State is the room's, as of the last poll.
func (r *Room) State() State { return r.state }

// Paused reports whether, as of the last poll, the server has stopped the match because it cannot record it or cannot
// know that it still owns it. The link is up meanwhile, and the seat is kept.
func (r *Room) Paused() bool { return r.paused }

func (r *Room) setPaused(paused bool) {
	if paused == r.paused {
		return
	}
	if r.paused = paused; r.OnPause != nil {
		r.OnPause(paused)
	}
}

// History is the latest chat lines from before the client joined, or last came back.
func (r *Room) History() []ChatLine { return r.history }

// Stats are as of the last poll.
func (r *Room) Stats() Stats { return r.stats }

// setState gives State.Players its meaning: on the wire it is set only where the roster is partial.
func (r *Room) setState(s State) {
	if s.Roster == nil {
		s.Roster = r.state.Roster
	}
	if r.large = s.Players > 0; !r.large {
		s.Players = len(s.Roster)
	}
	if was := r.state.Phase; was == Playing && s.Phase != Playing {
		r.seat.release()
	} else if was != "" && was != Playing && s.Phase == Playing {
		r.seat.renew()
	}
	if r.state = s; r.OnState != nil {
		r.OnState(s)
	}
}

func (r *Room) changeRoster(value pack.Raw) error {
	var change struct {
		Seats []Seat            `json:"seats"`
		Gone  []entity.PlayerID `json:"gone"`
	}
	if err := pack.Unmarshal(value, &change); err != nil {
		return err
	}
	// A new slice, since earlier States may have been kept. Of two lines for one player, the first stays.
	s := r.state
	s.Roster = append(append([]Seat{}, change.Seats...), s.Roster...)
	slices.SortStableFunc(s.Roster, func(a, b Seat) int { return cmp.Compare(a.Player, b.Player) })
	s.Roster = slices.CompactFunc(s.Roster, func(a, b Seat) bool { return a.Player == b.Player })
	s.Roster = slices.DeleteFunc(s.Roster, func(seat Seat) bool { return slices.Contains(change.Gone, seat.Player) })
	if !r.large {
		s.Players = 0
	}
	r.setState(s)
	return nil
}

// request is for a request that must not reach a room that the client has entered since.
func (r *Room) request(ctx context.Context, method string, params, result any) error {
	r.seat.flush(ctx)
	l, err := r.client.current(ctx)
	if err = cmp.Or(r.inbox.ended(), err); err != nil {
		return err
	}
	return l.fetch(ctx, method, params, result)
}

// Ready says whether the player is ready to start.
func (r *Room) Ready(ctx context.Context, ready bool) error {
	return r.request(ctx, wire.MethodReady, wire.Ready{Ready: ready}, nil)
}

// Start begins the match. Like Rematch, Kick and Lock, it is for the host.
func (r *Room) Start(ctx context.Context) error { return r.request(ctx, wire.MethodStart, nil, nil) }

// Rematch goes from a finished match back to the waiting room, or where players drop in to a new round.
// Where [State.RematchVote] is set, it is any player's vote for that.
func (r *Room) Rematch(ctx context.Context) error {
	return r.request(ctx, wire.MethodRematch, nil, nil)
}

// Kick takes a player's seat.
func (r *Room) Kick(ctx context.Context, player entity.PlayerID, reason string) error {
	return r.request(ctx, wire.MethodKick, wire.Kick{Player: player, Reason: reason}, nil)
}

// Lock closes the room to new players, or opens it.
func (r *Room) Lock(ctx context.Context, locked bool) error {
	return r.request(ctx, wire.MethodLock, wire.Lock{Locked: locked}, nil)
}

// Chat says something to everyone in the room. A line that is too long for the server is refused without being sent.
func (r *Room) Chat(ctx context.Context, text string) error {
	if err := checkChat(r.client.self().Limits, text); err != nil {
		return err
	}
	return r.request(ctx, wire.MethodChat, wire.Say{Text: text}, nil)
}

// Roster yields every seat, however large the room. It fetches a page at a time, and stops after an error.
func (r *Room) Roster(ctx context.Context) iter.Seq2[Seat, error] {
	return paged(func(after entity.PlayerID) ([]Seat, entity.PlayerID, error) {
		var page struct {
			Seats []Seat          `json:"seats"`
			Next  entity.PlayerID `json:"next"`
		}
		err := r.request(ctx, wire.MethodSeats, wire.SeatsRequest{After: after, Limit: wire.MaxPage}, &page)
		return page.Seats, page.Next, err
	})
}

// Assets returns the SHA-256 of each of the room's public assets, in hexadecimal and by name.
func (r *Room) Assets() map[string]string { return maps.Clone(r.seat.joined.Load().Assets) }

// Asset fetches one of the game's public assets, such as a level, and checks it against its hash.
func (r *Room) Asset(ctx context.Context, name string) ([]byte, error) {
	hash, ok := r.seat.joined.Load().Assets[name]
	if !ok {
		return nil, &Error{Code: wire.CodeNotFound, Message: fmt.Sprintf("the game has no public asset %q", name)}
	}
	var asset wire.Asset
	if err := r.request(ctx, wire.MethodAsset, wire.AssetRequest{Hash: hash}, &asset); err != nil {
		return nil, err
	}
	if sum := sha256.Sum256(asset.Data); hex.EncodeToString(sum[:]) != hash {
		return nil, fmt.Errorf("%w: asset %q does not match its hash", errProtocol, name)
	}
	return asset.Data, nil
}

// Leave gives up the seat and returns the client to the lobby. If the link is down it first waits for the seat to
// be resumed, so that the game hears of the leaving at once. Whatever the error, the client is out of the room.
func (r *Room) Leave(ctx context.Context) error {
	r.seat.flush(ctx)
	return r.client.leave(ctx, r, r.inbox)
}

func (c *Client) leave(ctx context.Context, p place, in *inbox) error {
	for in.ended() == nil {
		l, err := c.current(ctx)
		if in.ended() != nil {
			break
		}
		if err == nil {
			in.leaving.Store(true)
			err = l.call(ctx, wire.MethodLeave, nil, func(l *link, _ pack.Raw) error {
				l.leave(ErrLeft)
				return nil
			})
		}
		if err != nil && !errors.Is(err, ErrLinkLost) && in.ended() == nil {
			if l != nil {
				l.abandon(errMoved)
			}
			c.exit(p, ErrLeft)
			return err
		}
	}
	return nil
}
