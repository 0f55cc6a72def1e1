package play

import (
	"encoding/json"
	"errors"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/wire"
)

// A Note is a change to what the room knows beside its match. Its data is JSON.
type Note struct {
	Name string
	Data []byte
}

// These are the names of notes, with what each holds.
const (
	noteRoom   = "room"   // savedRoom
	noteSeat   = "seat"   // savedSeat
	noteChat   = "chat"   // wire.ChatLine
	noteKick   = "kick"   // kick
	notePardon = "pardon" // nothing: the hosts' kicks have lapsed
	noteArrive = "arrive" // the account of a guest
	notePhase  = "phase"  // the phase's name, for those who read the log
)

// saved is what a keyframe holds of a room beside its match. Between keyframes
// the log has a note for each change.
type saved struct {
	Spec
	savedRoom
	Seats  []savedSeat     `json:"seats"`
	Chat   []wire.ChatLine `json:"chat,omitempty"`
	Kicked []kick          `json:"kicked,omitempty"`
	Guests []Guest         `json:"guests,omitempty"`
}

type savedRoom struct {
	Host     entity.PlayerID `json:"host"`
	Locked   bool            `json:"locked,omitempty"`
	StartsAt entity.Tick     `json:"startsAt,omitempty"`
	gathering
}

type savedSeat struct {
	Player entity.PlayerID `json:"player"`
	Nonce  uint32          `json:"join"`
	Ready  bool            `json:"ready,omitempty"`
	Bot    bool            `json:"bot,omitempty"`
	Seq    uint64          `json:"seq,omitempty"` // the last command applied
}

func (r *Room) note(name string, value any) {
	r.notes = append(r.notes, Note{name, must(json.Marshal(value))})
}

func (r *Room) savedRoom() savedRoom {
	return savedRoom{Host: r.host, Locked: r.locked, StartsAt: r.startsAt, gathering: r.gathering}
}

func (r *Room) noteRoom() { r.note(noteRoom, r.savedRoom()) }

func (s *seat) saved() savedSeat {
	return savedSeat{Player: s.Player, Nonce: s.nonce, Ready: s.Ready, Bot: s.Bot, Seq: s.ack.Seq}
}

// Save encodes what a keyframe needs beside the match. It holds no secret.
func (r *Room) Save() []byte {
	s := saved{Spec: r.spec, savedRoom: r.savedRoom(), Chat: r.chat, Kicked: r.kicked, Guests: r.guests, Seats: make([]savedSeat, len(r.seats))}
	for i, seat := range r.seats {
		s.Seats[i] = seat.saved()
	}
	return must(json.Marshal(s))
}

// Restore rebuilds a room from what Save gave, and from the notes and the last
// commands of each player that the log has after it.
func Restore(cfg Config, state []byte, notes []Note, seqs map[entity.PlayerID]uint64) (*Room, error) {
	var s saved
	err := json.Unmarshal(state, &s)
	r := New(cfg, s.Spec)
	r.chat, r.kicked, r.guests = s.Chat, s.Kicked, s.Guests
	for _, n := range notes {
		switch n.Name {
		case noteRoom:
			s.savedRoom = decode[savedRoom](n, &err)
		case noteSeat:
			s.Seats = append(s.Seats, decode[savedSeat](n, &err))
		case noteChat:
			r.remember(decode[wire.ChatLine](n, &err))
		case noteKick:
			r.keepOut(decode[kick](n, &err))
		case notePardon:
			r.pardon()
		case noteArrive:
			if i, found := findGuest(r.guests, decode[string](n, &err)); found {
				r.guests[i].Arrived = true
			}
		}
	}
	r.host, r.locked, r.startsAt, r.gathering = s.Host, s.Locked, s.StartsAt, s.gathering
	if r.gathering.Until == 0 {
		r.lapse()
	}
	r.restoreSeats(s.Seats, seqs)
	r.electHost()
	return r, err
}

func decode[T any](n Note, err *error) (value T) {
	*err = errors.Join(*err, json.Unmarshal(n.Data, &value))
	return value
}

// restoreSeats asks the match who is seated, since a seat's note outlasts its player.
func (r *Room) restoreSeats(history []savedSeat, seqs map[entity.PlayerID]uint64) {
	latest := map[entity.PlayerID]savedSeat{}
	for _, seat := range history {
		latest[seat.Player] = seat
	}
	for _, p := range r.match.Players() {
		was := latest[p.ID]
		s := &seat{
			Seat:  wire.Seat{Player: p.ID, Account: p.Account, Name: p.Name, Team: p.Team, Ready: was.Ready, Connected: p.Connected, Bot: was.Bot},
			nonce: was.Nonce, taken: max(was.Seq, seqs[p.ID]), heard: r.match.Tick() - r.cfg.SeatKept,
		}
		if s.ack.Seq = s.taken; p.Connected {
			r.setAlarm(s, r.cfg.Grace)
		} else {
			r.setAlarm(s, r.cfg.SeatKept-1)
		}
		r.add(s)
	}
}
