package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/net/client"
)

// chatKept is how many lines a room gives to a player who comes back.
const chatKept = 20

var errForbidden = &client.Error{Code: wire.CodeForbidden}

// A player is the Go client under a random script. It enters one kind of room
// again and again, and tells the witness all that it is shown.
type player struct {
	*crowd
	name  string
	match client.Match
	rng   *rand.Rand

	// These belong to the player's goroutine.
	client *client.Client
	serial int32

	mu   sync.Mutex
	last status
}

// A status is where a player stands.
type status struct {
	room     string
	patch    time.Time // when the last patch or snapshot arrived
	snapshot time.Time // when the last snapshot did
	degraded bool
	err      error // the last reason for being dropped or refused
}

func (p *player) status() status {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.last
}

func (p *player) update(change func(*status)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(&p.last)
}

func (p *player) refused(err error) { p.update(func(s *status) { s.err = err }) }

func (p *player) run(ctx context.Context) {
	for ; ctx.Err() == nil; sleep(ctx, between(p.rng, 10*time.Millisecond, 100*time.Millisecond)) {
		room, err := p.enter(ctx)
		if err != nil {
			// An account that was kicked stays out, so the player comes back as someone else.
			if p.refused(err); errors.Is(err, errForbidden) {
				p.client.Close()
				p.client = nil
			}
			continue
		}
		v := &visit{player: p, Room: room, unacked: map[uint64]int32{}}
		v.play(ctx)
	}
}

func (p *player) enter(ctx context.Context) (room *client.Room, err error) {
	if p.client == nil {
		p.serial++
		urls := slices.Clone(p.service.urls())
		p.rng.Shuffle(len(urls), func(i, j int) { urls[i], urls[j] = urls[j], urls[i] })
		p.client, err = client.Dial(ctx, client.Config{URLs: urls, Name: fmt.Sprint(p.name, "-", p.serial), Dial: p.service.dialer(), Retry: time.Hour})
		if err != nil {
			return nil, err
		}
	}
	if last := p.status().room; !p.calm && last != "" && p.rng.IntN(6) == 0 {
		return p.client.Spectate(ctx, last)
	}
	return p.client.JoinOrCreate(ctx, p.match)
}

// A visit is one player's time in one room.
type visit struct {
	*player
	*client.Room

	unacked  map[uint64]int32 // serial numbers by sequence number
	sent     map[uint64]time.Time
	roster   []client.Seat
	tick     entity.Tick
	lastLine string
}

// shown reports a fact, unless the service is excused while the room says that it is degraded.
func (v *visit) shown(f fact) {
	if !v.excused() {
		v.witness.learn("shown to "+v.name, f)
	}
}

func (v *visit) excused() bool { return v.excuseDegraded.Load() && v.State().Degraded }

func (v *visit) play(ctx context.Context) {
	v.sent = map[uint64]time.Time{}
	v.OnState, v.OnPatch, v.OnReconnect, v.OnDrop = v.onState, v.onPatch, v.onReconnect, v.refused
	v.OnChat = func(line client.ChatLine) {
		if v.shown(chatFact(v.ID(), line.Text)); !v.excused() {
			v.lastLine = line.Text
		}
	}
	v.OnRefusal = func(seq uint64, err *client.Error) {
		v.witness.problem("room %s refused command %d of player %d: %v", v.ID(), seq, v.Player(), err)
	}
	v.onState(v.State())
	for turns := 0; ctx.Err() == nil; turns++ {
		turn, cancel := context.WithTimeout(ctx, between(v.rng, v.pace/4, 2*v.pace))
		err := v.Run(turn)
		cancel()
		if !errors.Is(err, turn.Err()) {
			v.out(err)
			return
		}
		if ctx.Err() == nil {
			v.act(ctx, turns)
		}
	}
}

func (v *visit) onState(s client.State) {
	if v.excused() {
		return
	}
	for _, seat := range s.Roster {
		v.shown(joinFact(v.ID(), seat.Player, seat.Account))
	}
	for _, was := range v.roster {
		if !slices.ContainsFunc(s.Roster, func(seat client.Seat) bool { return seat.Player == was.Player }) {
			v.shown(leaveFact(v.ID(), was.Player))
		}
	}
	v.roster = s.Roster
}

func (v *visit) onPatch(p client.Patch) {
	var book Book
	for book = range entity.All[Book](v.View()) {
		break
	}
	v.shown(stateFact(v.ID(), p.Tick, book))
	if v.excused() {
		v.excusedPatches.Add(1)
	}
	if p.Tick < v.tick {
		v.witness.problem("%s saw room %s go back from tick %d to %d", v.name, v.ID(), v.tick, p.Tick)
	}
	if p.Tick < v.tick || !v.excused() {
		v.tick = p.Tick
	}
	for seq, serial := range v.unacked {
		if seq <= p.Ack {
			v.shown(appliedFact(v.ID(), Applied{int32(v.Player()), serial}))
			v.acknowledged(p.Arrived.Sub(v.sent[seq]))
			delete(v.unacked, seq)
			delete(v.sent, seq)
		}
	}
	v.update(func(s *status) {
		s.room, s.patch, s.degraded = v.ID(), p.Arrived, v.State().Degraded
		if p.Snapshot {
			s.snapshot = p.Arrived
		}
	})
}

// onReconnect checks what a replay cannot: that a resumed room remembers its chat.
func (v *visit) onReconnect() {
	lines := v.History()
	for _, line := range lines {
		v.shown(chatFact(v.ID(), line.Text))
	}
	if v.lastLine != "" && len(lines) < chatKept && !slices.ContainsFunc(lines, func(l client.ChatLine) bool { return l.Text == v.lastLine }) {
		v.witness.problem("%s came back to room %s, which has forgotten the line %q", v.name, v.ID(), v.lastLine)
	}
}

// out accounts for the end of a visit.
func (v *visit) out(err error) {
	v.refused(err)
	left := leaveFact(v.ID(), v.Player())
	switch {
	case errors.Is(err, client.ErrRoomClosed), v.Player() == 0 && errors.Is(err, client.ErrNotFound):
		v.shown(endFact(v.ID()))
	case v.Player() == 0 && (errors.Is(err, client.ErrLeft) || errors.Is(err, client.ErrLocked) || errors.Is(err, errForbidden)):
	case errors.Is(err, client.ErrLeft), errors.Is(err, client.ErrKicked):
		v.shown(left)
	case errors.Is(err, client.ErrResumeRefused) && (v.witness.wasAsked(left) || v.witness.wasAsked(endFact(v.ID()))):
		v.shown(left)
	case !v.excused():
		v.witness.problem("%s lost the place of player %d in room %s: %v", v.name, v.Player(), v.ID(), err)
	}
}

// confirmed reports the fact that a request's success stands for.
func (v *visit) confirmed(err error, f fact) {
	_ = v.Poll() // This brings the room's state up to date. The next turn meets the error again.
	if err == nil && !v.excused() {
		v.witness.learn("confirmed to "+v.name, f)
	}
}

func (v *visit) act(ctx context.Context, turns int) {
	v.serial++
	choice, host := v.rng.IntN(40), v.State().Host == v.Player()
	switch {
	case v.Player() == 0:
		if turns > 3 {
			_ = v.Leave(ctx) // A spectator's leaving is in no log.
		}
	case choice >= 10:
		sent := time.Now()
		if seq, err := v.Send("entry", Entry{Serial: v.serial, Pay: choice%4 == 0}); err == nil {
			v.unacked[seq], v.sent[seq] = v.serial, sent
		}
	case choice < 2 && !v.calm:
		v.witness.ask(leaveFact(v.ID(), v.Player()))
		_ = v.Leave(ctx) // The next turn finds the player out.
	case choice == 2 && !v.calm && host && len(v.roster) > 1:
		other := v.roster[v.rng.IntN(len(v.roster))].Player
		v.witness.ask(leaveFact(v.ID(), other))
		v.confirmed(v.Kick(ctx, other, ""), leaveFact(v.ID(), other))
	case choice == 3 && !v.calm && host:
		v.confirmed(v.Lock(ctx, true), lockFact(v.ID(), v.Player()))
	default:
		text := fmt.Sprint(v.name, " says ", v.serial)
		v.confirmed(v.Chat(ctx, text), chatFact(v.ID(), text))
	}
	if host && v.State().Locked {
		_ = v.Lock(ctx, false) // After a failure the next turn tries again.
	}
}
