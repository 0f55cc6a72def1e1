package queue

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickhall/tickhall/internal/engine"
)

// A stage is a coordinator with one desk, which keeps the latest view of each account.
type stage struct {
	*Coordinator
	t       *testing.T
	session string
	views   map[int64]View
}

// newStage starts a coordinator a second after whatever came before.
func newStage(t *testing.T, cfg Config) *stage {
	time.Sleep(time.Second)
	cfg.Party, cfg.Logger, cfg.MatchOf = 3, slog.New(slog.DiscardHandler), func(string) (room, queue string) { return "", "" }
	return &stage{Coordinator: NewCoordinator(cfg), t: t, views: map[int64]View{}}
}

// do is for an account of one letter, and returns its group.
func (s *stage) do(account string, op Op) *Group {
	s.t.Helper()
	op.Conn, op.Who = int64(account[0]), Person{Account: account}
	reply := s.Exchange(&Exchange{Session: s.session, Ops: []Op{op}})
	if s.session = reply.Session; reply.Refusals[0] != nil {
		s.t.Fatalf("%s by %s: %v", op.Verb, account, reply.Refusals[0])
	}
	for _, v := range reply.Views {
		s.views[v.Conn] = v
	}
	return s.views[op.Conn].Group
}

func (s *stage) attach(account string, g *Group) *Group {
	return s.do(account, Op{Verb: Attach, Group: g, Search: g.Search})
}

func (s *stage) enter(account string, members ...Person) *Group {
	return s.do(account, Op{Verb: Enter, Search: &Search{ID: "of " + account, Members: members}})
}

func describe(g *Group) (text string) {
	if g == nil {
		return "none"
	}
	for _, m := range g.Members {
		text += m.Account
	}
	return fmt.Sprint(text, " searching ", g.Search != nil)
}

func TestTheLastChangesOfACoordinatorOutliveIt(t *testing.T) {
	for name, c := range map[string]struct {
		// last is what the leader's node never hears of. It returns an account that does, and its copy.
		last func(old *stage, g *Group) (string, *Group)
		// next is what the leader does meanwhile at the next coordinator.
		next func(s *stage, g *Group)
		want string
	}{
		"a join, and the leader queues": {
			func(old *stage, g *Group) (string, *Group) {
				return "c", old.do("c", Op{Verb: JoinParty, Target: g.Code})
			},
			func(s *stage, g *Group) { s.enter("a", g.Members...) },
			"abc searching false",
		},
		"a join, and the leader kicks another": {
			func(old *stage, g *Group) (string, *Group) {
				return "c", old.do("c", Op{Verb: JoinParty, Target: g.Code})
			},
			func(s *stage, _ *Group) { s.do("a", Op{Verb: Kick, Target: "b"}) },
			"ac searching false",
		},
		"a join and a leave, and another joins": {
			func(old *stage, g *Group) (string, *Group) {
				old.do("b", Op{Verb: LeaveParty})
				return "c", old.do("c", Op{Verb: JoinParty, Target: g.Code})
			},
			func(s *stage, g *Group) { s.do("d", Op{Verb: JoinParty, Target: g.Code}) },
			"adc searching false",
		},
		"nothing, and a copy from before the leader's kick": {
			func(_ *stage, g *Group) (string, *Group) { return "b", g },
			func(s *stage, _ *Group) { s.do("a", Op{Verb: Kick, Target: "b"}) },
			"a searching false",
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				old := newStage(t, Config{})
				g := old.do("b", Op{Verb: JoinParty, Target: old.do("a", Op{Verb: CreateParty}).Code})
				account, copied := c.last(old, g)
				s := newStage(t, Config{})
				c.next(s, s.attach("a", g))
				s.attach(account, copied)
				if got := describe(s.views['a'].Group); got != c.want {
					t.Fatalf("the party is %s, want %s", got, c.want)
				}
				if account == "c" {
					s.do("a", Op{Verb: Kick, Target: "c"})
					if got := describe(s.attach("c", copied)); got != "none" {
						t.Errorf("the same copy undoes a kick: %s", got)
					}
				}
			})
		})
	}
}

func TestLeavingWhileTheRoomIsMade(t *testing.T) {
	for _, verb := range []Verb{Cancel, quit} {
		for _, failure := range []error{nil, context.DeadlineExceeded} {
			synctest.Test(t, func(t *testing.T) {
				outcome, declines := make(chan error), make(chan string, 2)
				s := newStage(t, Config{
					Rules: map[string]*Rule{"/": {Queue: engine.Queue{Teams: []int{1, 1}}}}, Leads: func(context.Context) bool { return true },
					Book:    func(context.Context, string, [][]*Search) (string, error) { return "r", <-outcome },
					Decline: func(_ context.Context, room, account string) { declines <- account + " in " + room },
				})
				go s.Run(t.Context())
				s.enter("a", Person{Account: "a"})
				s.enter("b", Person{Account: "b"})
				time.Sleep(3 * passEvery / 2)
				s.do("b", Op{Verb: verb})
				outcome <- failure
				time.Sleep(passEvery)
				if failure == nil && (len(declines) != 1 || <-declines != "b in r") || len(declines) > 0 {
					t.Errorf("%s, and a booking that gives %v: the wrong declines", verb, failure)
				}
				if got := describe(s.do("b", Op{Verb: Attach})); got != "none" || s.views['b'].Match != nil {
					t.Errorf("%s, and a booking that gives %v: the player has %s and the match %v", verb, failure, got, s.views['b'].Match)
				}
			})
		}
	}
}
