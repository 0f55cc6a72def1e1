package play

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/wire"
)

// A seat is a player's place in a room. It outlasts their connections.
type seat struct {
	wire.Seat
	nonce  uint32
	member *Member // nil while the player is away
	// alarm is when a player who is away is dropped, or if dropped already,
	// loses the seat.
	alarm entity.Tick
	noted bool // it is among the room's news

	heard  entity.Tick // when the last command came
	taken  uint64      // the highest command received
	ack    wire.Ack    // the last one given to the game, or refused
	queue  []queued    // those in between
	values []byte      // theirs, one after another
}

func (s *seat) isBuiltIn() bool { return s.Bot && strings.HasPrefix(s.Account, wire.BuiltInBot) }

// A roster is a room's seats.
type roster struct {
	seats      []*seat  // in order of player
	accounts   []string // theirs, in order; replaced, never changed
	byAccount  []*seat  // parallel to accounts
	people     int      // seats that are not bots'
	builtIn    int      // seats of built-in bots
	nextPlayer entity.PlayerID
	nextAlarm  entity.Tick // no seat's time runs out before this
}

func (r *roster) findSeat(player entity.PlayerID) (int, bool) {
	return slices.BinarySearchFunc(r.seats, player, func(s *seat, p entity.PlayerID) int { return cmp.Compare(s.Player, p) })
}

func (r *roster) seat(player entity.PlayerID) *seat {
	if i, ok := r.findSeat(player); ok {
		return r.seats[i]
	}
	return nil
}

func (r *roster) seatOf(account string) *seat {
	if i, ok := slices.BinarySearch(r.accounts, account); ok {
		return r.byAccount[i]
	}
	return nil
}

// add takes a seat whose player is above all others.
func (r *roster) add(s *seat) {
	i, _ := slices.BinarySearch(r.accounts, s.Account)
	r.seats, r.accounts = append(r.seats, s), slices.Concat(r.accounts[:i], []string{s.Account}, r.accounts[i:])
	r.byAccount = slices.Insert(r.byAccount, i, s)
	r.count(s, 1)
}

func (r *roster) remove(s *seat) {
	i, _ := r.findSeat(s.Player)
	r.seats = slices.Delete(r.seats, i, i+1)
	// A room that was recorded in log format 1 may have two seats of one account.
	i = slices.Index(r.byAccount, s)
	r.accounts, r.byAccount = slices.Concat(r.accounts[:i], r.accounts[i+1:]), slices.Delete(r.byAccount, i, i+1)
	r.count(s, -1)
}

func (r *roster) count(s *seat, n int) {
	if !s.Bot {
		r.people += n
	} else if s.isBuiltIn() {
		r.builtIn += n
	}
}

// Seats lists the seats in order of player.
func (r *Room) Seats() []wire.Seat { return publicSeats(r.seats) }

func publicSeats(seats []*seat) []wire.Seat {
	list := make([]wire.Seat, len(seats))
	for i, s := range seats {
		list[i] = s.Seat
	}
	return list
}

// AbsentBots lists the seats of built-in bots that have no connection, as after a restart.
func (r *Room) AbsentBots() (absent []wire.Seat) {
	if r.builtIn == 0 {
		return nil
	}
	for _, s := range r.seats {
		if s.member == nil && s.isBuiltIn() {
			absent = append(absent, s.Seat)
		}
	}
	return absent
}

func (r *Room) seatPlayer(m *Member, e *Entrant) {
	if len(r.seats) >= r.game.Seats {
		r.displaceBot()
	}
	r.occupy(m, r.addSeat(e))
}

func (r *Room) addSeat(e *Entrant) *seat {
	r.welcome(e.Join)
	s := &seat{Seat: wire.Seat{Player: r.nextPlayer, Account: e.Account, Name: e.Name, Team: e.Join.StartTeam, Connected: true, Bot: e.Bot}, nonce: e.Nonce, heard: r.match.Tick()}
	r.nextPlayer++
	r.add(s)
	r.counts.Joins++
	r.note(noteSeat, s.saved())
	r.inputs = append(r.inputs, engine.Input{Kind: engine.InputJoin, Player: s.Player, Join: e.Join})
	r.seatChanged(s)
	r.electHost()
	r.changed = true
	return s
}

// displaceBot frees the seat of the built-in bot that came last.
func (r *Room) displaceBot() {
	for _, s := range slices.Backward(r.seats) {
		if s.isBuiltIn() {
			r.expel(s, wire.LeftKicked, "a person needs the seat")
			return
		}
	}
}

// seatAgain gives a player back their seat, and ends the connection that had it.
func (r *Room) seatAgain(m *Member, s *seat) {
	if old := s.member; old != nil {
		c := old.client
		old.client = nil
		r.unlink(old)
		// The client forgets what it is told was taken, and a later drop would lose it.
		r.abandonQueue(s)
		c.Replace()
	}
	if !s.Connected {
		s.Connected = true
		r.inputs = append(r.inputs, engine.Input{Kind: engine.InputReconnect, Player: s.Player})
		r.seatChanged(s)
	}
	r.counts.Reconnects++
	m.Silence, s.heard = r.match.Tick()-s.heard, r.match.Tick()
	r.occupy(m, s)
}

func (r *Room) occupy(m *Member, s *seat) {
	s.member, m.seat, m.name, m.who = m, s, s.Name, engine.Viewer{Player: s.Player}
	m.viewer = r.enc.NewViewer(m.who)
	r.link(m)
}

// drop tells the game that a player has lost their connection, and keeps the seat for a while.
func (r *Room) drop(s *seat) {
	r.abandonQueue(s)
	s.Connected = false
	r.setAlarm(s, r.cfg.SeatKept)
	r.inputs = append(r.inputs, engine.Input{Kind: engine.InputDrop, Player: s.Player})
	r.counts.Drops++
	r.seatChanged(s)
}

func (r *Room) setAlarm(s *seat, after entity.Tick) {
	s.alarm = r.match.Tick() + 1 + after
	r.nextAlarm = min(r.nextAlarm, s.alarm)
}

// HoldSeats keeps the next step from counting against the players who have
// dropped or are awaited. It is for while nobody can connect.
func (r *Room) HoldSeats() {
	if r.gathering.Until != 0 {
		r.gathering.Until++
	}
	for _, s := range r.seats {
		if !s.Connected {
			s.alarm++
		}
	}
}

// expire deals with the seats whose time runs out on a tick.
func (r *Room) expire(tick entity.Tick) {
	r.nextAlarm = math.MaxInt64
	for i := 0; i < len(r.seats); i++ {
		switch s := r.seats[i]; {
		case s.member != nil:
		case s.alarm > tick:
			r.nextAlarm = min(r.nextAlarm, s.alarm)
		case s.Connected:
			r.drop(s)
		default:
			r.vacate(s, engine.TimedOut)
			i--
		}
	}
}

// vacate frees a seat that has no member.
func (r *Room) vacate(s *seat, why engine.LeaveReason) {
	r.abandonQueue(s)
	r.remove(s)
	if r.people == 0 && r.game.Persistent {
		r.reopen()
	}
	if r.keepsSeatFor(s.Account) {
		r.stateChanged()
	}
	r.inputs = append(r.inputs, engine.Input{Kind: engine.InputLeave, Player: s.Player, Reason: why})
	r.seatChanged(s)
	r.electHost()
	r.changed = true
}

// expel takes a player's seat, and sends them back to the lobby.
func (r *Room) expel(s *seat, reason, message string) {
	if s.member != nil {
		r.showOut(s.member, wire.Notice(wire.NoticeLeft, wire.Left{Reason: reason, Message: message}))
	}
	if reason == wire.LeftKicked {
		r.vacate(s, engine.Kicked)
	} else {
		r.vacate(s, engine.RoomClosed)
	}
}

// empty sends everyone back to the lobby.
func (r *Room) empty(reason, message string) {
	left := wire.Notice(wire.NoticeLeft, wire.Left{Reason: reason, Message: message})
	for len(r.members) > 0 {
		r.showOut(r.members[0], left)
	}
	for len(r.seats) > 0 {
		r.vacate(r.seats[0], engine.RoomClosed)
	}
}

// electHost sees that the room has a host if it has a person: the one who has
// been seated longest, of those connected if any is.
func (r *Room) electHost() {
	if r.seat(r.host) != nil || r.hostless() {
		return
	}
	var host entity.PlayerID
	for _, s := range r.seats {
		if s.Bot {
			continue
		}
		if s.Connected {
			host = s.Player
			break
		}
		host = cmp.Or(host, s.Player)
	}
	if host != r.host {
		r.host = host
		r.noteRoom()
		r.news.state = true
	}
}
