package rooms_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/patch"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/wire"
)

// A line is a peer's end of a connection.
type line interface {
	write(msg []byte)
	hangUp(code int)
}

// A peer is a client that does only what its test says, and remembers all that it is told.
type peer struct {
	t        testing.TB
	line     line
	node     *node // if in memory
	pipe     *pipe // likewise
	greeting wire.Hello
	welcome  wire.Welcome
	seq      uint64
	hops     int

	mu      sync.Mutex
	lastID  uint64
	waiting map[uint64]*call
	game    *schema.Game
	mirror  *patch.Mirror
	ignores bool
	heard
}

type heard struct {
	joined    wire.Joined
	state     wire.RoomState
	chat      []wire.ChatLine
	left      []wire.Left
	lobby     []wire.LobbyChange
	redirect  *wire.Redirect
	paused    wire.Paused
	standing  wire.Matchmaking
	found     wire.Search // the last that had a room
	messages  []wire.BackEndMessage
	refusals  []wire.Refusal
	beeps     []int32
	pongs     []wire.Pong
	log       []byte
	tick      entity.Tick
	ack       wire.Ack
	patches   int
	snapshots int
	lost      int // snapshots that said so
	checks    int
	lastPatch time.Time
	maxGap    time.Duration
	noticed   int // bytes of results and notices
	closeCode int
	reason    string
}

type call struct {
	method string
	done   chan struct{}
	value  pack.Raw
	err    error
}

func newPeer(t testing.TB) *peer { return &peer{t: t, waiting: map[uint64]*call{}} }

// now is what the peer has heard so far.
func (p *peer) now() heard {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.heard
}

var errClosed = errors.New("the connection closed")

func (p *peer) closed(code int, reason string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closeCode, p.reason = code, reason
	for id := range p.waiting {
		p.abandon(id)
	}
}

// ignore makes the peer take no notice of what it is sent.
func (p *peer) ignore() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ignores = true
}

func (p *peer) receive(msg []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ignores {
		return
	}
	if err := p.read(bytes.Clone(msg)); err != nil {
		p.t.Errorf("the server sent % x: %v", msg[:min(len(msg), 60)], err)
	}
}

func (p *peer) read(msg []byte) error {
	m, err := wire.Open(msg)
	if err != nil {
		return err
	}
	switch m.Op {
	case wire.OpResult:
		p.noticed += len(msg)
		id, value, err := m.ReadResult()
		return errors.Join(err, p.answered(id, value, nil))
	case wire.OpError:
		id, refusal, err := m.ReadError()
		return errors.Join(err, p.answered(id, nil, refusal))
	case wire.OpNotice:
		p.noticed += len(msg)
		name, value, err := m.ReadNotice()
		return errors.Join(err, p.notice(name, value))
	case wire.OpSnapshot, wire.OpPatch:
		return p.apply(msg)
	case wire.OpChecksum:
		sum, err := m.ReadChecksum()
		if p.checks++; sum != p.mirror.Checksum() {
			return fmt.Errorf("the checksum is %v here", p.mirror.Checksum())
		}
		return err
	case wire.OpRefusal:
		r, err := m.ReadRefusal()
		p.refusals = append(p.refusals, r)
		return err
	case wire.OpPong:
		pong, err := m.ReadPong()
		p.pongs = append(p.pongs, pong)
		return err
	default:
		log, err := m.ReadLog()
		p.log = append(p.log, log...)
		return err
	}
}

func (p *peer) abandon(id uint64) {
	c := p.waiting[id]
	delete(p.waiting, id)
	c.err = errClosed
	close(c.done)
}

func (p *peer) answered(id uint64, value pack.Raw, refusal error) (err error) {
	c := p.waiting[id]
	if c == nil {
		return errors.New("no such request is open")
	}
	delete(p.waiting, id)
	c.value, c.err = value, refusal
	defer close(c.done)
	entries := []string{wire.MethodCreate, wire.MethodJoin, wire.MethodJoinOrCreate, wire.MethodJoinByID, wire.MethodResume}
	if refusal != nil || !slices.Contains(entries, c.method) {
		return nil
	}
	p.joined = wire.Joined{}
	if err := pack.Unmarshal(value, &p.joined); err != nil {
		return err
	}
	if p.game, err = schemaOf(p.joined.Schema); err != nil {
		return err
	}
	p.state, p.snapshots, p.lastPatch = p.joined.State, 0, time.Time{}
	p.mirror, err = patch.NewMirror(p.game, p.joined.Player, p.joined.Options)
	return err
}

// schemas spares thousands of peers from each decoding the same one.
var schemas sync.Map

func schemaOf(text []byte) (*schema.Game, error) {
	if game, ok := schemas.Load(string(text)); ok {
		return game.(*schema.Game), nil
	}
	game := new(schema.Game)
	err := json.Unmarshal(text, game)
	schemas.Store(string(text), game)
	return game, err
}

func (p *peer) apply(msg []byte) error {
	if p.mirror == nil {
		return errors.New("state came before the join's result")
	}
	u, err := p.mirror.Apply(msg)
	if err != nil {
		return err
	}
	if u.Snapshot {
		p.snapshots++
	} else {
		p.patches++
	}
	if u.Lost {
		p.lost++
	}
	for _, e := range u.Events {
		var b Beep
		if p.mirror.ReadEvent(e, &b) {
			p.beeps = append(p.beeps, b.N)
		}
	}
	if !p.lastPatch.IsZero() {
		p.maxGap = max(p.maxGap, time.Since(p.lastPatch))
	}
	p.tick, p.ack, p.lastPatch = p.mirror.Tick(), p.mirror.Ack(), time.Now()
	return nil
}

func appendDecoded[T any](list *[]T, value pack.Raw) error {
	var v T
	err := pack.Unmarshal(value, &v)
	*list = append(*list, v)
	return err
}

func (p *peer) notice(name string, value pack.Raw) error {
	switch name {
	case wire.NoticeRoom:
		var s wire.RoomState
		err := pack.Unmarshal(value, &s)
		if s.Roster == nil {
			s.Roster = p.state.Roster
		}
		p.state = s
		return err
	case wire.NoticeRoster:
		var c wire.RosterChange
		err := pack.Unmarshal(value, &c)
		roster := slices.DeleteFunc(slices.Clone(p.state.Roster), func(s wire.Seat) bool {
			return slices.Contains(c.Gone, s.Player) || slices.ContainsFunc(c.Seats, func(n wire.Seat) bool { return n.Player == s.Player })
		})
		p.state.Roster = append(roster, c.Seats...)
		slices.SortFunc(p.state.Roster, func(a, b wire.Seat) int { return cmp.Compare(a.Player, b.Player) })
		return err
	case wire.NoticeChat:
		return appendDecoded(&p.chat, value)
	case wire.NoticeLeft:
		return appendDecoded(&p.left, value)
	case wire.NoticeLobby:
		return appendDecoded(&p.lobby, value)
	case wire.NoticeMessage:
		return appendDecoded(&p.messages, value)
	case wire.NoticeMatchmaking:
		p.standing = wire.Matchmaking{}
		err := pack.Unmarshal(value, &p.standing)
		if s := p.standing.Search; s != nil && s.Room != "" {
			p.found = *s
		}
		return err
	case wire.NoticePaused:
		return pack.Unmarshal(value, &p.paused)
	case wire.NoticeRedirect:
		return pack.Unmarshal(value, &p.redirect)
	}
	return errors.New("unknown notice")
}

// begin sends a request.
func (p *peer) begin(method string, params any) *call {
	c := &call{method: method, done: make(chan struct{})}
	p.mu.Lock()
	p.lastID++
	id := p.lastID
	if p.waiting[id] = c; p.closeCode != 0 {
		p.abandon(id)
	}
	p.mu.Unlock()
	msg, err := wire.AppendRequest(nil, id, method, params)
	if err != nil {
		p.t.Error(err)
	}
	p.line.write(msg)
	return c
}

func (c *call) wait() error {
	select {
	case <-c.done:
		return c.err
	case <-time.After(patience):
		return fmt.Errorf("no answer to %s", c.method)
	}
}

func (p *peer) try(method string, params any) error { return p.begin(method, params).wait() }

func (p *peer) must(method string, params any) *peer {
	p.t.Helper()
	q, err := p.roam(method, params)
	if err != nil {
		p.t.Fatalf("%s: %s: %v", method, code(err), err)
	}
	return q
}

// roam makes a request and follows its redirects. It returns the last connection.
func (p *peer) roam(method string, params any) (*peer, error) {
	err := p.try(method, params)
	if e, ok := errors.AsType[*wire.Error](err); ok && e.Redirect != nil && p.hops < 8 {
		p.line.hangUp(1000)
		next := p.node.at(e.Redirect.URL).dial().hello(p.greeting)
		next.hops = p.hops + 1
		if j, ok := params.(wire.Join); ok {
			j.Ticket = e.Redirect.Ticket
			params = j
		}
		return next.roam(method, params)
	}
	if err == nil && p.now().joined.Room != "" {
		eventually(p.t, "the snapshot", func() bool { return p.now().snapshots > 0 || p.now().closeCode != 0 || len(p.now().left) > 0 })
	}
	return p, err
}

// refused checks the code that a request fails with.
func (p *peer) refused(method string, params any, want string) {
	p.t.Helper()
	_, err := p.roam(method, params)
	equal(p.t, fmt.Sprintf("%s %+v (%v)", method, params, err), code(err), want)
}

func ask[T any](p *peer, method string, params any) (result T) {
	p.t.Helper()
	c := p.begin(method, params)
	check(p.t, c.wait())
	check(p.t, pack.Unmarshal(c.value, &result))
	return result
}

func (p *peer) hello(h wire.Hello) *peer {
	p.t.Helper()
	h.Protocol = wire.Version
	p.welcome = ask[wire.Welcome](p, wire.MethodHello, h)
	h.Token = cmp.Or(p.welcome.Token, h.Token)
	p.greeting = h
	return p
}

func (p *peer) room() string             { return p.now().joined.Room }
func (p *peer) id() entity.PlayerID      { return p.now().joined.Player }
func (p *peer) byID() wire.JoinByID      { return wire.JoinByID{Room: p.room()} }
func (p *peer) asWatcher() wire.JoinByID { return wire.JoinByID{Room: p.room(), Spectate: true} }
func (p *peer) token() wire.Resume       { return wire.Resume{Token: p.now().joined.ResumeToken} }

// comeBack resumes the peer's seat on a new connection.
func (p *peer) comeBack(conn *peer) *peer {
	p.t.Helper()
	q := conn.hello(p.greeting).must(wire.MethodResume, p.token())
	q.seq = max(p.seq, q.now().joined.LastSeq)
	return q
}

func (p *peer) command(seq uint64, at entity.Tick, name string, n int32) []byte {
	p.t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	typ := slices.IndexFunc(p.game.Commands, func(t schema.Type) bool { return t.Name == name })
	return wire.AppendCommand(nil, wire.Command{Seq: seq, Tick: at, Type: typ, N: 1, Values: pack.AppendInt(nil, int64(n))})
}

func (p *peer) sendAt(at entity.Tick, name string, n int32) {
	p.t.Helper()
	p.seq++
	p.line.write(p.command(p.seq, at, name, n))
}

func (p *peer) send(name string, n int32) { p.sendAt(0, name, n) }

// do sends a command and waits for the patch that acknowledges it.
func (p *peer) do(name string, n int32) {
	p.t.Helper()
	p.send(name, n)
	p.acked()
}

func (p *peer) acked() {
	p.t.Helper()
	eventually(p.t, "an acknowledgement", func() bool { return p.now().ack.Seq == p.seq })
}

// inSync has the server check the peer's view.
func (p *peer) inSync() {
	p.t.Helper()
	before := p.now().checks
	p.line.write(wire.AppendBare(nil, wire.OpCheck))
	eventually(p.t, "a checksum", func() bool { return p.now().checks > before })
}

// closes waits for the server to close the connection, with that code and cause.
func (p *peer) closes(code int, cause string) {
	p.t.Helper()
	eventually(p.t, "the close", func() bool { return p.now().closeCode != 0 })
	equal(p.t, "close code", p.now().closeCode, code)
	contains(p.t, p.now().reason, cause)
}

func (p *peer) isShownOut(reason string) wire.Left {
	p.t.Helper()
	eventually(p.t, "the notice of leaving", func() bool { return len(p.now().left) > 0 })
	equal(p.t, "reason for leaving", p.now().left[0].Reason, reason)
	return p.now().left[0]
}

func all[T any](p *peer) []T {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(entity.All[T](p.mirror))
}

func (p *peer) ledger() Ledger { return all[Ledger](p)[0] }

func (p *peer) pawnOf(player entity.PlayerID) Pawn {
	for _, pawn := range all[Pawn](p) {
		if pawn.Player == player {
			return pawn
		}
	}
	return Pawn{}
}

func (p *peer) pawn() Pawn { return p.pawnOf(p.id()) }

// onTime checks, on a fake clock, that no patch has been late.
func (p *peer) onTime() {
	p.t.Helper()
	within(p.t, "longest gap between patches", p.now().maxGap, 0, 51*time.Millisecond)
	within(p.t, "time since the last patch", time.Since(p.now().lastPatch), 0, 51*time.Millisecond)
}
