package play

import (
	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/patch"
	"github.com/tickhall/tickhall/internal/prefetch"
	"github.com/tickhall/tickhall/internal/wire"
)

// A Role is what a client enters a room as.
type Role uint8

// The roles.
const (
	// Player takes a seat, or gets back the one that its account has.
	Player Role = iota
	// Returning has a resume token.
	Returning
	Spectator
	Follower
)

// An Entrant is a client on its way into a room.
type Entrant struct {
	Role          Role
	Request       uint64
	Account, Name string
	Admin, Bot    bool
	// Join is what the game is told of a new player.
	Join *engine.Join
	// Seated says that Join was made for an account that had a seat, and will not do for a new one.
	Seated bool
	// Seat and Nonce are from the resume token. A Player has no Seat, and a random Nonce.
	Seat  entity.PlayerID
	Nonce uint32
	// Build is set by a returning client that has been predicting.
	Build uint32
}

// A Member is one client's stay in one room.
type Member struct {
	// Behind is the driver's to set. A member gets no patches or notices while it is.
	Behind bool
	// Silence is how long a player who has come back had sent no command.
	Silence entity.Tick

	client  Client // nil once nothing more can reach it
	seat    *seat  // nil for a spectator and a follower
	index   int    // in the room's members, or -1 once it has left
	who     engine.Viewer
	viewer  *patch.Viewer // nil for a follower
	stepper *stepper      // nil unless it has asked for lockstep
	name    string
	entry   uint64 // the request that brought it, which is answered with its first snapshot
	greeted bool
	missed  bool // news was not sent while it was behind
	lists   int  // requests among the news

	wantsChecksum, wantsRepair, wantsExact bool
	// These are the first ticks on which each is served again.
	nextChecksum, nextRepair, nextShapes entity.Tick
}

// Player is the member's player, or 0 if it has no seat.
func (m *Member) Player() entity.PlayerID { return m.who.Player }

// Left reports whether the member is out of the room, and only waits for its
// last messages. The driver must then pass the room nothing more from it.
func (m *Member) Left() bool { return m.index < 0 }

// Follows reports whether the member gets the log, of which it can skip nothing.
func (m *Member) Follows() bool { return m.viewer == nil && !m.Left() }

// Check asks for a checksum of the member's view.
func (m *Member) Check() { m.wantsChecksum = true }

// Resync asks for a snapshot, since the member's view is wrong.
func (m *Member) Resync() { m.wantsRepair = true }

// Prefetch asks the processor for the members' state.
func (r *Room) Prefetch() {
	if len(r.members) > prefetch.Most {
		return
	}
	for _, m := range r.members {
		prefetch.Value(m)
	}
	for _, m := range r.members {
		prefetch.Value(m.seat)
		prefetch.Value(m.viewer)
	}
}

// Admit lets in an entrant that [Room.MayAdmit] has passed. Its request is
// answered through the exit, even if that is to turn it away.
func (r *Room) Admit(c Client, e *Entrant) *Member {
	m := &Member{client: c, index: -1, name: e.Name, entry: e.Request}
	switch e.Role {
	case Player:
		if s := r.seatOf(e.Account); s != nil {
			// The newest join has the seat, so an older page cannot take it back.
			s.nonce = e.Nonce
			r.note(noteSeat, s.saved())
			r.seatAgain(m, s)
		} else {
			r.seatPlayer(m, e)
		}
	case Returning:
		if s, err := r.claimSeat(e); err != nil {
			m.greeted = true
			r.news.departures = append(r.news.departures, departure{m, wire.AppendError(nil, e.Request, err)})
		} else {
			r.seatAgain(m, s)
			r.predictAgain(m, e.Build)
		}
	case Spectator:
		r.watch(m, e)
		m.viewer = r.enc.NewViewer(m.who)
	case Follower:
		r.watch(m, e)
		info := r.match.Info()
		m.greeted = true
		r.exit.open.answer(m, e.Request, wire.Following{Room: r.cfg.ID, Game: info.Name, Version: info.Version}, Entry)
	}
	return m
}

func (r *Room) watch(m *Member, e *Entrant) {
	m.who = engine.Viewer{All: e.Admin || r.game.SpectatorsSeeAll}
	r.link(m)
}

// Relay sends a follower the next bytes of the log, and reports whether it still wants them.
func (r *Room) Relay(m *Member, log []byte, opening bool) bool {
	if m.Left() || m.Behind {
		return false
	}
	b, kind := r.exit.open, Log
	if opening {
		kind |= Entry
	}
	from := len(b.buf)
	b.buf = wire.AppendLog(b.buf, log)
	b.address(m, from, kind)
	return true
}

func (r *Room) link(m *Member) {
	m.index, r.members = len(r.members), append(r.members, m)
	if m.seat == nil {
		r.countWatcher(1)
	}
}

// unlink ends a stay, and leaves the seat as it is. What the exit holds for the member still goes out.
func (r *Room) unlink(m *Member) {
	last := r.members[len(r.members)-1]
	r.members[m.index], last.index = last, m.index
	r.members[len(r.members)-1] = nil
	r.members = r.members[:len(r.members)-1]
	if m.seat != nil {
		m.seat.member = nil
	} else {
		r.countWatcher(-1)
	}
	m.index, m.viewer = -1, nil
}

func (r *Room) countWatcher(n int) {
	r.watchers += n
	r.news.counts, r.changed = true, true
}

// showOut ends a stay with a last message, after which the client is dismissed.
func (r *Room) showOut(m *Member, last []byte) {
	r.unlink(m)
	r.news.departures = append(r.news.departures, departure{m, last})
}

// A Cause is why a member's connection has ended.
type Cause uint8

// The causes.
const (
	// Dropped keeps the seat, and tells the game.
	Dropped Cause = iota
	// Quit gives the seat up.
	Quit
	// SentOn keeps the seat, and tells the game only if the player is not back within the grace.
	SentOn
)

// Disconnect says that a member's connection has ended. Nothing more is sent to its client.
func (r *Room) Disconnect(m *Member, cause Cause) {
	m.client = nil
	if m.Left() {
		return
	}
	r.unlink(m)
	switch s := m.seat; {
	case s == nil:
	case cause == Quit:
		r.vacate(s, engine.Quit)
	case cause == Dropped:
		r.drop(s)
	default:
		r.abandonQueue(s)
		r.setAlarm(s, r.cfg.Grace)
	}
}
