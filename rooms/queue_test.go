package rooms_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms"
	"github.com/tickhall/tickhall/sim"
)

var duel, pairs = wire.Queue{Queue: "duel"}, wire.Queue{Queue: "pairs"}

// ratedByName reads an account such as "a 1500 eu".
func ratedByName(c *rooms.Config) {
	c.Hooks.Rate = func(_ context.Context, c rooms.Candidate) (rooms.Rating, error) {
		words := append(strings.Fields(c.Account), "0", "")
		if words[0] == "banned" {
			return rooms.Rating{}, &rooms.Error{Code: "banned", Message: "no ranked play"}
		}
		value, _ := strconv.ParseFloat(words[1], 64)
		return rooms.Rating{Value: value, Attributes: map[string]string{"region": strings.Trim(words[2], "0")}}, nil
	}
}

// takeSeat waits for the peer's match, and enters it on another connection.
func (p *peer) takeSeat() *peer {
	p.t.Helper()
	eventually(p.t, "a match", func() bool { return p.now().found.Room != "" })
	return p.node.dial().hello(p.greeting).must(wire.MethodJoinByID, wire.JoinByID{Room: p.now().found.Room})
}

// tokens are what a client keeps of its party and its search.
func (p *peer) tokens() (r wire.Rejoin) {
	h := p.now()
	if r.Search = h.found.Token; h.standing.Search != nil {
		r.Search = h.standing.Search.Token
	}
	if h.standing.Party != nil {
		r.Party = h.standing.Party.Token
	}
	return r
}

func (p *peer) rejoinAt(n *node) *peer {
	return n.dial().hello(p.greeting).must(wire.MethodRejoin, p.tokens())
}

func party(peers ...*peer) *peer {
	code := peers[0].must(wire.MethodCreateParty, nil).now().standing.Party.Code
	for _, p := range peers[1:] {
		p.must(wire.MethodJoinParty, wire.JoinParty{Code: code})
	}
	return peers[0]
}

func (p *peer) members() string {
	time.Sleep(300 * time.Millisecond)
	party := p.now().standing.Party
	if party == nil {
		return "none"
	}
	text := party.Leader + " leads"
	for _, m := range party.Members {
		text += " " + m.Account + map[bool]string{false: "?"}[m.Connected]
	}
	return text
}

func TestAQueueWidensItsGapAndKeepsRegionsApart(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start(ratedByName)
		low, high := n.guest("low 1000 eu").must(wire.MethodQueue, duel), n.guest("high 1300 eu").must(wire.MethodQueue, duel)
		others := []*peer{n.guest("abroad 1000 us").must(wire.MethodQueue, duel), n.guest("best 1801 eu").must(wire.MethodQueue, duel)}
		time.Sleep(19500 * time.Millisecond)
		s := low.now().standing.Search
		equal(t, "waiting, and the room", fmt.Sprint(s.Waiting, s.Room), "4")
		within(t, "waited", s.Waited, 18000, 19700)
		time.Sleep(time.Second)
		equal(t, "matched at 20 s", low.now().found.Room != "", true)

		a, b := low.takeSeat(), high.takeSeat()
		equal(t, "room, preset, phase and host", fmt.Sprintln(a.room() == b.room(), b.now().joined.Preset, b.now().state.Phase, b.now().state.Host), "true duel playing 0\n")
		equal(t, "teams", a.pawn().Team+b.pawn().Team, 3)
		equal(t, "queueing again gives the same match", n.guest("low 1000 eu").must(wire.MethodQueue, duel).now().found.Room, a.room())
		n.guest("low 1000 eu").refused(wire.MethodQueue, pairs, wire.CodeInRoom)

		a.do("win", 1)
		time.Sleep(time.Second)
		others = append(others, n.guest("high 1300 eu").must(wire.MethodQueue, duel))
		check(t, n.CloseRoom(t.Context(), a.room(), ""))
		time.Sleep(2 * time.Minute)
		for _, p := range others {
			equal(t, "a match past the greatest gap, or abroad", p.now().found.Room, "")
		}
		equal(t, "waiting", n.Queues()[0].Waiting, 3)
		h := others[0].must(wire.MethodCancelQueue, nil).now().standing
		equal(t, "cancelled", fmt.Sprint(h.Search, h.Ended), "<nil>cancelled")
	})
}

func TestParties(t *testing.T) {
	clustered(t, func(t *testing.T, w *world) {
		x, y := w.start(ratedByName, limits(rooms.Limits{Party: 3})), w.start(ratedByName)
		a, b, c := x.guest("a"), y.guest("b"), y.guest("c")
		code := party(a, b).now().standing.Party.Code
		c.refused(wire.MethodJoinParty, wire.JoinParty{Code: "AAAAAAAA"}, wire.CodeUnavailable)
		time.Sleep(6 * time.Second) // By now all the parties of an earlier node would be back.
		c.refused(wire.MethodJoinParty, wire.JoinParty{Code: "AAAAAAAA"}, wire.CodeNotFound)
		c.must(wire.MethodJoinParty, wire.JoinParty{Code: " " + strings.ReplaceAll(strings.ToLower(code[:4]+"-"+code[4:]), "o", "0") + "\n"})
		equal(t, "members", a.members(), "a leads a b c")
		x.guest("d").refused(wire.MethodJoinParty, wire.JoinParty{Code: code}, wire.CodeFull)
		a.refused(wire.MethodQueue, pairs, wire.CodeFull)
		b.refused(wire.MethodPartyKick, wire.PartyKick{Account: "c"}, wire.CodeNotLeader)

		stale := c.tokens()
		a.must(wire.MethodPartyKick, wire.PartyKick{Account: "c"})
		equal(t, "with a token from before the kick", c.must(wire.MethodRejoin, stale).members(), "none")
		equal(t, "with another's token", c.must(wire.MethodRejoin, b.tokens()).members(), "none")
		b.refused(wire.MethodQueue, pairs, wire.CodeNotLeader)
		a.must(wire.MethodQueue, pairs)
		equal(t, "a member's search", b.members()+b.now().standing.Search.Queue, "a leads a bpairs")
		c.must(wire.MethodJoinParty, wire.JoinParty{Code: code})
		equal(t, "after a join", b.members()+" "+b.now().standing.Ended, "a leads a b c party_changed")

		reloaded := y.guest("a").must(wire.MethodRejoin, wire.Rejoin{})
		equal(t, "after a reload", fmt.Sprint(reloaded.members(), ", ", a.now().standing.Ended), "a leads a b c, replaced")
		reloaded.line.hangUp(wire.CloseLeft)
		c.line.hangUp(0)
		equal(t, "after the leader quit and a member dropped", b.members(), "b leads b c?")
		time.Sleep(time.Minute)
		equal(t, "a minute later", b.members(), "b leads b")

		party(x.guest("e 0 eu"), x.guest("f 0 us")).refused(wire.MethodQueue, pairs, wire.CodeForbidden)
		party(x.guest("g"), x.guest("banned")).refused(wire.MethodQueue, pairs, "banned")
		x.guest("h").refused(wire.MethodQueue, wire.Queue{Queue: "trio"}, wire.CodeNotFound)
	})
}

func TestSomeoneWhoNeverComesCostsTheOthersNothing(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		var e ends
		var r receipts
		n := w.start(r.hook(), e.hook)
		a, b, mate, absent := n.guest("a"), n.guest("b"), n.guest("mate"), n.guest("absent")
		party(a, b).must(wire.MethodQueue, pairs)
		time.Sleep(10 * time.Second)
		party(mate, absent).must(wire.MethodQueue, pairs)
		seats := []*peer{a.takeSeat(), b.takeSeat(), mate.takeSeat()}
		time.Sleep(14 * time.Second)
		equal(t, "the game has begun, though players drop in", len(all[Pawn](seats[0])), 0)
		seats[0].isShownOut(wire.LeftNoShow)
		seats[2].isShownOut(wire.LeftClosed)
		end := e.of(t, seats[0].room())
		equal(t, "the end, and outputs", fmt.Sprintln(end.Reason, end.Queue, end.Absent, r.list()), "no_show pairs [absent] \n")

		time.Sleep(250 * time.Millisecond)
		a.must(wire.MethodRejoin, a.tokens())
		equal(t, "members", b.members(), "a leads a b")
		within(t, "waited", b.now().standing.Search.Waited, 25000, 27000)
		c, d := n.guest("c").must(wire.MethodQueue, pairs), n.guest("d").must(wire.MethodQueue, pairs)
		seats = []*peer{c.takeSeat(), d.takeSeat(), a.takeSeat(), b.takeSeat()}
		equal(t, "the party's teams", seats[2].pawn().Team, seats[3].pawn().Team)
		equal(t, "pawns", len(all[Pawn](seats[0])), 4)
	})
}

func TestASearchSurvivesADropAndARestart(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		a, b, c := n.guest("a"), n.guest("b"), n.guest("c").must(wire.MethodQueue, pairs)
		party(a, b).must(wire.MethodQueue, pairs)
		time.Sleep(10 * time.Second)
		b.line.hangUp(0)
		time.Sleep(time.Second)
		d := n.guest("d").must(wire.MethodQueue, pairs)
		time.Sleep(5 * time.Second)
		equal(t, "rooms while a member is away", len(w.entries()), 0)

		n.kill()
		n = w.start()
		a, c, d = a.rejoinAt(n), c.rejoinAt(n), d.rejoinAt(n)
		equal(t, "members", a.members(), "a leads a b?")
		within(t, "waited", c.now().standing.Search.Waited, 16000, 18000)
		b = b.rejoinAt(n)
		eventually(t, "the room", func() bool { return len(n.Rooms()) == 1 })

		// They have yet to hear of it.
		n.kill()
		n = w.start()
		for _, p := range []*peer{a, b, c, d} {
			p.rejoinAt(n).takeSeat()
		}
		time.Sleep(time.Second)
		equal(t, "rooms, and the phase", fmt.Sprint(len(w.entries()), n.Rooms()[0].Phase), "1playing")
	})
}

// play follows a search as a client does, through the loss of its nodes. It returns the rooms in which it was seated.
func (p *peer) play(live func() *node) (seat *peer, seatedIn []string) {
	for {
		time.Sleep(100 * time.Millisecond)
		room := wire.JoinByID{Room: p.now().found.Room}
		switch {
		case seat != nil && !seat.node.dead.Load() && seat.now().closeCode == 0:
			if seat.now().state.Phase == wire.PhasePlaying {
				return seat, slices.Compact(seatedIn)
			} else if len(seat.now().left) > 0 {
				return nil, seatedIn
			}
		case room.Room != "":
			if q, err := live().dial().hello(p.greeting).roam(wire.MethodJoinByID, room); err == nil {
				seat, seatedIn = q, append(seatedIn, room.Room)
			}
		case p.node.dead.Load():
			p = p.rejoinAt(live())
		}
	}
}

func TestACrowdGoesThroughAQueueWhileNodesFail(t *testing.T) {
	for _, after := range []time.Duration{0, 130 * time.Millisecond, 270 * time.Millisecond, 1700 * time.Millisecond} {
		clustered(t, func(t *testing.T, w *world) {
			hubs := []*node{w.start(), w.start(), w.start()}
			peers := make([]*peer, 60)
			for i := range peers {
				peers[i] = hubs[i%3].guest(fmt.Sprint("p", i))
			}
			for i := 0; i < 20; i += 2 {
				party(peers[i], peers[i+1])
			}
			time.Sleep(2 * time.Second)
			together(len(peers), func(i int) {
				if i >= 20 || i%2 == 0 {
					peers[i].must(wire.MethodQueue, pairs)
				}
			})
			time.Sleep(after)
			hubs[0].kill() // the coordinator
			seats := make([]*peer, len(peers))
			together(len(peers)+1, func(i int) {
				if i == len(peers) {
					_, err := hubs[1].Drain(t.Context())
					check(t, err)
					return
				}
				var seatedIn []string
				if seats[i], seatedIn = peers[i].play(func() *node { return hubs[2] }); seats[i] == nil || len(seatedIn) != 1 {
					t.Errorf("%v after the start, p%d was seated in %q", after, i, seatedIn)
				}
			})
			for i := 0; i < 20 && !t.Failed(); i += 2 {
				equal(t, "a party's room and team", fmt.Sprint(seats[i].room(), seats[i].pawn().Team), fmt.Sprint(seats[i+1].room(), seats[i+1].pawn().Team))
			}
			equal(t, "rooms", len(w.entries()), len(peers)/4)
		})
	}
}

func TestAUsersOwnMatcher(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start(ratedByName, func(c *rooms.Config) {
			c.Queues = map[string]map[string]sim.Queue{"toy": {"odd": {Teams: []int{1, 2}}}}
			c.Hooks.Matchers = map[string]rooms.Matcher{"odd": func(_ context.Context, tickets []rooms.Ticket) []rooms.Match {
				switch len(tickets) {
				case 1:
					panic("oh")
				case 2:
					return []rooms.Match{{tickets[:1], tickets}}
				}
				return []rooms.Match{{tickets[2:], tickets[:2]}}
			}}
		})
		var peers []*peer
		for _, name := range []string{"a 0 eu", "b 0 us", "c 9000"} {
			equal(t, "rooms", len(w.entries()), 0)
			peers = append(peers, n.guest(name).must(wire.MethodQueue, wire.Queue{Game: "toy", Queue: "odd"}))
			time.Sleep(time.Second)
		}
		contains(t, w.logs.String(), "is matched twice")
		peers[0].takeSeat()
		peers[1].takeSeat()
		equal(t, "the last one's team", peers[2].takeSeat().pawn().Team, 1)
	})
}

func TestABadQueueStopsTheStart(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		for cause, q := range map[string]sim.Queue{
			"1 to 255 teams": {},
			"have 3 players, and its rooms take 2 to 2": {Preset: "duel", Teams: []int{1, 2}},
			`no preset "trio"`:                          {Preset: "trio", Teams: []int{1}},
			"has no NewBot":                             {Teams: []int{1, 1}, BotsAfter: 1},
			"never widens":                              {Teams: []int{1, 1}, MaxGap: 500},
			"is below its first":                        {Teams: []int{1, 1}, Gap: 2, MaxGap: 1},
		} {
			_, cfg := w.config(func(c *rooms.Config) { c.Queues = map[string]map[string]sim.Queue{"toy": {"q": q}} })
			_, err := rooms.New(t.Context(), cfg)
			contains(t, fmt.Sprint(err), cause)
		}
	})
}
