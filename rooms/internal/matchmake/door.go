package matchmake

import (
	"slices"
	"strings"
	"sync"

	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms/internal/directory"
	"github.com/tickhall/tickhall/rooms/internal/games"
	"github.com/tickhall/tickhall/rooms/internal/play"
)

// A Door is the part of a running room that other goroutines may touch. It counts
// the places that are taken or held, so a join never waits for a tick to learn
// whether there is one, and a room never closes on someone it has let through.
// Nothing waits with its lock held.
type Door struct {
	// ID and Plan never change.
	ID string
	games.Plan
	spectators int // the most that the room takes

	mu     sync.Mutex
	status play.Status
	shut   error // why nobody may enter
	stuck  bool

	players             map[string]int // holds, by account
	returning, watchers int            // other holds
	asked               bool           // someone has held a place
}

var errNoSeat = wire.Errorf(wire.CodeNotFound, "the account has no seat in the room")

// NewDoor makes a room's door. If awaited, the room was made or woken for someone who has yet to ask.
func NewDoor(id string, plan games.Plan, status play.Status, spectators int, awaited bool) *Door {
	return &Door{ID: id, Plan: plan, status: status, spectators: spectators, asked: !awaited, players: map[string]int{}}
}

// Hold keeps a place until Release.
func (d *Door) Hold(r *Request) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.refusal(r); err != nil {
		return err
	}
	d.count(r, 1)
	d.asked = true
	return nil
}

func (d *Door) refusal(r *Request) error {
	info := d.Rules.Info()
	switch v := r.Versions[info.Name]; {
	case d.shut != nil:
		return d.shut
	case d.stuck:
		return ErrStuck
	case v != 0 && v != info.Version:
		return games.ErrRules(info.Name, v, info.Version)
	case r.Role == play.Returning, r.Role == play.Player && d.expects(r.Account):
		return nil
	case r.ownSeat:
		return errNoSeat
	case d.status.Kicked(r.Account) && !r.Admin:
		return play.ErrKicked
	case r.Role != play.Player:
		return d.mayWatch(r)
	case !d.status.Invites(r.Account):
		return play.ErrReserved
	case d.status.Barred != nil:
		return d.status.Barred
	case d.free(r.Bot) == 0:
		return wire.Errorf(wire.CodeFull, "all %d seats are taken", d.Config.Seats)
	}
	return nil
}

// expects reports whether an account has a seat, or is on its way to one that it may have.
func (d *Door) expects(account string) bool {
	return d.status.Seats(account) || d.players[account] > 0 && d.status.Barred == nil && !d.status.Kicked(account) && d.status.Invites(account)
}

func (d *Door) mayWatch(r *Request) error {
	switch {
	case r.Admin:
	case r.Role == play.Spectator && !d.Config.Spectators:
		return wire.Errorf(wire.CodeForbidden, "this game allows no spectators")
	case r.Role == play.Follower && !d.Config.Followers:
		return wire.Errorf(wire.CodeForbidden, "following shows hidden state, so in this game it needs the admin token")
	case d.status.Locked:
		return play.ErrLocked
	case d.status.Spectators+d.watchers >= d.spectators:
		return wire.Errorf(wire.CodeFull, "the room has %d spectators, and takes no more", d.spectators)
	}
	return nil
}

func (d *Door) count(r *Request, n int) {
	switch r.Role {
	case play.Player:
		if d.players[r.Account] += n; d.players[r.Account] == 0 {
			delete(d.players, r.Account)
		}
	case play.Returning:
		d.returning += n
	default:
		d.watchers += n
	}
}

// free is how many more may take a seat. A built-in bot gives its seat to a person.
func (d *Door) free(bot bool) int {
	free := d.Config.Seats - d.status.Players
	if !bot {
		free += d.status.Bots
	}
	for account := range d.players {
		if !d.status.Seats(account) && (bot || !strings.HasPrefix(account, wire.BuiltInBot)) {
			free--
		}
	}
	return max(free, 0)
}

// Release gives up a held place.
func (d *Door) Release(r *Request) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.count(r, -1)
}

// Admitted turns a held place into a taken one in one move.
func (d *Door) Admitted(r *Request, status play.Status) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.count(r, -1)
	d.status = status
}

// Show replaces the room's status.
func (d *Door) Show(status play.Status) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.status = status
}

// Status is the last one shown.
func (d *Door) Status() play.Status {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.status
}

// Shut gives all who ask that error from now on. Nil opens the door again.
func (d *Door) Shut(why error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.shut = why
}

// SetStuck turns joiners away while the room's goroutine cannot do so itself.
func (d *Door) SetStuck(stuck bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stuck = stuck
}

// ShutIfIdle shuts the door unless someone is on the way in, or nobody has
// asked yet and the room is still to wait.
func (d *Door) ShutIfIdle(why error, waited bool) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.players)+d.returning+d.watchers > 0 || !d.asked && !waited {
		return false
	}
	d.shut = why
	return true
}

// matched reports whether matchmaking by kind may send new players here.
func (d *Door) matched() bool {
	return d.status.Barred == nil && (d.status.Phase != engine.Over || d.Config.Persistent) && d.Name == "" && !d.Private
}

// offer says what the room has for a request by kind: the account's own seat, or so many free ones.
func (d *Door) offer(r *Request) (own bool, free int) {
	if d.Kind != r.Plan.Kind || d.Name != "" || d.Private != r.Plan.Private {
		return false, 0
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.matched() && d.shut == nil {
		free = d.free(r.Bot)
	}
	return d.expects(r.Account), free
}

// Listing is what the directory should say of the room.
func (d *Door) Listing() directory.Listing {
	d.mu.Lock()
	s, matched, info := d.status, d.matched(), d.Rules.Info()
	d.mu.Unlock()
	l := directory.Listing{
		Listing: wire.Listing{
			ID: d.ID, Game: info.Name, Version: info.Version, Preset: d.Preset, Name: d.Name, Phase: s.Phase.String(),
			Players: s.Players, Bots: s.Bots, Seats: d.Config.Seats, Spectators: s.Spectators, Locked: s.Locked, Options: d.Options,
			Started: d.Config.WaitingRoom && s.Phase != engine.Waiting && (!d.Config.Persistent || s.Players > s.Bots),
		},
		Kind: d.Kind, Private: d.Private, Persistent: d.Config.Persistent, Created: d.Created, Key: d.Key, Queue: d.Queue,
	}
	if matched {
		l.Free = max(l.Seats-l.Players+l.Bots, 0)
	}
	for _, account := range slices.Concat(s.Accounts, s.Expected()) {
		l.Accounts = append(l.Accounts, directory.DigestOf(account))
	}
	return l
}
