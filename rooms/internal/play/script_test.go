package play

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/sim"
)

// A script in testdata is a room's life. A line is something that the driver does, and the
// indented lines after it are all that leaves the room because of it, in order.

type Purse struct {
	entity.Base
	Coins int32 `sync:""`
}

type (
	Add   struct{ N int8 }
	Grant struct{ N int8 }
)

func game(room sim.Room) *sim.Game {
	g := sim.NewGame("purse", 1)
	g.Room = room
	sim.RegisterEntity[Purse](g)
	sim.RegisterCommand(g, "add", func(w *sim.World, p sim.Player, a Add) error {
		purse, _ := sim.Of[Purse](w, p)
		if purse.Coins += int32(a.N); a.N == 0 {
			w.End(purse.Coins)
		}
		return nil
	})
	sim.RegisterServerCommand(g, "grant", func(_ *sim.World, g Grant) error {
		return map[bool]error{true: errors.New("no debts")}[g.N < 0]
	})
	g.OnJoin = func(w *sim.World, p sim.Player) { sim.SpawnFor(w, p, Purse{}) }
	g.OnLeave = func(w *sim.World, p sim.Player) { w.Output(p.Name + " " + p.Left.String()) }
	return g
}

// A stage drives a room as a script says.
type stage struct {
	t *testing.T
	*Room
	rules   engine.Rules
	clients map[string]*listener
	out     []string

	// These are what a log would hold for the room.
	state []byte
	notes []Note
}

type listener struct {
	s      *stage
	name   string
	member *Member
	seq    uint64
	asked  []string // methods, by request
}

func (s *stage) say(format string, args ...any) { s.out = append(s.out, fmt.Sprintf(format, args...)) }

func (s *stage) must(err error) {
	if err != nil {
		s.t.Fatal(err)
	}
}

func describe(s wire.RoomState) string {
	text := fmt.Sprint(s.Phase, " host=", s.Host)
	for name, n := range map[string]int{" expected=": s.Expected, " startsAt=": int(s.StartsAt)} {
		if n != 0 {
			text += name + strconv.Itoa(n)
		}
	}
	return text
}

func (l *listener) Send(msg []byte, _ Kind) {
	m, err := wire.Open(msg)
	l.s.must(err)
	say := func(format string, args ...any) { l.s.say(l.name+": "+format, args...) }
	switch m.Op {
	case wire.OpResult:
		id, value, _ := m.ReadResult()
		var j wire.Joined
		if l.s.must(pack.Unmarshal(value, &j)); id == 0 {
			say("player %d, last command %d, %s", j.Player, j.LastSeq, describe(j.State))
		} else {
			say("%s done", l.asked[id-1])
		}
	case wire.OpError:
		_, refusal, _ := m.ReadError()
		say("%s", refusal.Code)
	case wire.OpRefusal:
		refusal, _ := m.ReadRefusal()
		say("command %d %s", refusal.Seq, refusal.Code)
	case wire.OpPatch:
		if m.Count(); m.Count() > 0 {
			say("acknowledged")
		}
	case wire.OpNotice:
		var notice struct {
			wire.RoomState `msgpack:",inline"`
			Reason         string `json:"reason"`
		}
		name, value, _ := m.ReadNotice()
		switch name {
		case wire.NoticeRoom:
			l.s.must(pack.Unmarshal(value, &notice))
			say("%s", describe(notice.RoomState))
		case wire.NoticeLeft:
			l.s.must(pack.Unmarshal(value, &notice))
			say("left, %s", notice.Reason)
		}
	default:
	}
}

func (l *listener) SendList(request uint64, _ any) {
	l.s.say("%s: %s done", l.name, l.asked[request-1])
}
func (l *listener) Dismiss() { l.s.say("%s: dismissed", l.name) }
func (l *listener) Replace() { l.s.say("%s: replaced", l.name) }

func (s *stage) config(m engine.Match) Config {
	return Config{
		ID: "room", Match: m, Schema: pack.AppendNil(nil), Token: func(entity.PlayerID, uint32) string { return "" },
		CommandAhead: 60, SeatKept: 30, Grace: 6, Chat: 100, Roster: 100, Requests: 2,
	}
}

// open takes words such as seats=2, countdown=30, waiting, full, vote, nohost, queue and guests=ann,ben.
func (s *stage) open(words []string) {
	values := map[string]string{}
	for _, word := range words {
		name, value, _ := strings.Cut(word, "=")
		values[name] = value
	}
	has := func(name string) bool { _, ok := values[name]; return ok }
	room := sim.Room{Seats: number(values["seats"]), MinPlayers: number(values["min"]), Countdown: sim.Tick(number(values["countdown"]))}
	if room.WaitingRoom, room.StartWhenFull, room.RematchVote = has("waiting"), has("full"), has("vote"); has("nohost") {
		room.Host = sim.NoHost
	}
	var err error
	s.rules, err = engine.RulesOf(game(room))
	s.must(err)
	m, err := s.rules.New(engine.Setup{})
	s.must(err)
	s.Room = New(s.config(m), Spec{Made: has("guests"), GuestsOnly: has("guests"), Queue: values["queue"]})
	if has("guests") {
		var guests []Guest
		for account := range strings.SplitSeq(values["guests"], ",") {
			guests = append(guests, Guest{Account: account})
		}
		s.Book(guests, 60)
	}
	s.state = s.Save()
}

func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

func (s *stage) step(ticks int) {
	for range ticks {
		step := s.Step()
		s.must(step.Err)
		s.notes = slices.Concat(s.notes, step.Before, step.After)
		for _, o := range s.match.Outputs() {
			if o.Name != "result" {
				s.say("the game: %s", strings.Trim(string(o.Value), `"`))
			}
		}
		if s.match.Tick()%3 == 0 {
			s.Patch()
		}
	}
}

func (s *stage) do(words []string) {
	done := func(err error) { s.say("the back end: %v", err) }
	switch words[0] {
	case "room":
		s.open(words[1:])
	case "step":
		s.step(number(words[1]))
	case "durable":
		s.Release(entity.Tick(number(words[1])), entity.Tick(number(words[len(words)-1])))
	case "play":
		s.step(number(words[1]))
		s.Release(s.match.Tick(), s.match.Tick())
	case "grant":
		in, err := s.rules.ServerCommand("grant", Grant{int8(number(words[1]))})
		s.must(err)
		s.ServerCommand(in, done)
	case "kick":
		s.must(s.Kick(entity.PlayerID(number(words[1])), ""))
		s.Confirm(done)
	case "restart":
		seqs := map[entity.PlayerID]uint64{}
		for _, seat := range s.seats {
			seqs[seat.Player] = seat.ack.Seq
		}
		var err error
		s.Room, err = Restore(s.config(s.match), s.state, s.notes, seqs)
		s.must(err)
	default:
		s.act(words[0], words[1], append(words[2:], "", ""))
	}
}

// act does what a client does. A name such as ann2 is another connection of ann's account.
func (s *stage) act(name, verb string, args []string) {
	l := s.clients[name]
	switch verb {
	case "joins", "resumes":
		l = &listener{s: s, name: name}
		account := strings.TrimRight(name, "0123456789")
		e := &Entrant{Account: account, Name: account, Join: &engine.Join{Account: account, Name: account}}
		if verb == "resumes" {
			e.Role, e.Seat = Returning, entity.PlayerID(number(args[0]))
		}
		if !s.MayAdmit(e) {
			s.say("%s: turned away", name)
			return
		}
		s.clients[name], l.member = l, s.Admit(l, e)
	case "drops":
		s.Disconnect(l.member, Dropped)
	case "adds":
		l.seq++
		s.Command(l.member, wire.Command{Seq: l.seq, Tick: entity.Tick(number(args[1])), N: 1, Values: pack.AppendInt(nil, int64(number(args[0])))}, entity.Tick(number(append(args, "")[2])))
	default:
		l.asked = append(l.asked, verb)
		params, err := pack.Marshal(map[string]any{"ready": true, "locked": true, "player": number(args[0])})
		s.must(err)
		s.Request(l.member, wire.Request{ID: uint64(len(l.asked)), Method: verb, Params: params})
	}
}

func TestScripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatal("no scripts: ", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			s := &stage{t: t, clients: map[string]*listener{}}
			text, err := os.ReadFile(file)
			s.must(err)
			lines := strings.Split(strings.ReplaceAll(string(text), "\r", ""), "\n")
			for i := 0; i < len(lines); i++ {
				if lines[i] == "" || lines[i][0] == '#' {
					continue
				}
				at, want := i, []string(nil)
				for ; strings.HasPrefix(lines[i+1], "  "); i++ {
					want = append(want, lines[i+1][2:])
				}
				s.out = nil
				if s.do(strings.Fields(lines[at])); !slices.Equal(s.out, want) {
					t.Errorf("%s:%d: after %q came\n  %s", file, at+1, lines[at], strings.Join(s.out, "\n  "))
				}
			}
		})
	}
}

func TestAHostCannotCrowdOutAnOperatorsKick(t *testing.T) {
	s := &stage{t: t, clients: map[string]*listener{}}
	s.open(nil)
	s.keepOut(kick{Account: "cheat"})
	for i := range kicksKept {
		s.keepOut(kick{Account: fmt.Sprint(i), ByHost: true})
	}
	if status := s.Status(); !status.Kicked("cheat") || status.Kicked("0") || !status.Kicked("1") {
		t.Fatalf("the first kicks are %v", s.kicked[:2])
	}
}

func TestWildCommandsTakeNoMemory(t *testing.T) {
	s := &stage{t: t, clients: map[string]*listener{}}
	s.open(nil)
	s.act("ann", "joins", nil)
	for range 1000 {
		for _, tick := range []entity.Tick{wire.MaxInt, 1, s.match.Tick() + 59} {
			s.act("ann", "adds", []string{"1", fmt.Sprint(tick)})
		}
		s.Command(s.clients["ann"].member, wire.Command{Seq: 1}, 0)
		s.do([]string{"play", "2"})
		if kept := cap(s.seats[0].queue) + cap(s.seats[0].values); kept > 400 {
			t.Fatalf("the seat has space for %d commands and bytes", kept)
		}
	}
	s.do([]string{"play", "60"})
	if c := s.TakeCounts(); c.Commands != 2000 || c.Refusals != 1000 {
		t.Fatalf("the counts are %+v", c)
	}
}
