package client_test

import (
	"context"
	"testing"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/net/client"
	"github.com/tickhall/tickhall/net/server"
	"github.com/tickhall/tickhall/sim"
)

func queues() server.Config {
	g := counting(1)
	sim.RegisterQueue(g, "duel", sim.Queue{Teams: []int{1, 1}})
	sim.RegisterQueue(g, "pairs", sim.Queue{Teams: []int{2, 2}})
	return server.Config{Games: []*sim.Game{g}}
}

// later runs a search, and gives a function that waits for its outcome.
func later(search func() (*client.Room, error)) func() (*client.Room, error) {
	var room *client.Room
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		room, err = search()
	}()
	return func() (*client.Room, error) {
		<-done
		return room, err
	}
}

func (s *stage) queue(c *client.Client, name string) func() (*client.Room, error) {
	return later(func() (*client.Room, error) { return c.Queue(s.ctx, client.Ticket{Queue: name, Params: Kit{Class: 3}}) })
}

func (s *stage) untilStanding(c *client.Client, done func(client.Standing) bool) client.Standing {
	s.Helper()
	for {
		now, changed := c.Standing()
		if done(now) {
			return now
		}
		select {
		case <-changed:
		case <-s.ctx.Done():
			s.Fatalf("it stays at %+v", now)
		}
	}
}

func searching(s client.Standing) bool { return s.Search != nil }

func TestAPartyQueuesThroughARestartOntoOneTeam(t *testing.T) {
	s := newStage(t, queues())
	leader, friend := s.dial(client.Config{}), s.dial(client.Config{})
	party, err := leader.CreateParty(s.ctx)
	s.ok(err)
	if party, err = friend.JoinParty(s.ctx, party.Code); len(party.Members) != 2 || party.Leader != leader.Account() {
		t.Fatalf("%+v, %v", party, err)
	}
	_, err = s.queue(friend, "pairs")()
	s.is(err, client.ErrNotLeader)
	practice := s.room(friend.Create(s.ctx, client.Match{}))

	var progress []client.Search
	follows := later(func() (*client.Room, error) {
		return friend.AwaitMatch(s.ctx, client.Ticket{OnProgress: func(s client.Search) { progress = append(progress, s) }})
	})
	leads := s.queue(leader, "pairs")
	s.untilStanding(leader, searching)
	s.untilStanding(friend, func(s client.Standing) bool { return s.Search != nil && s.Search.Waited > time.Second/2 })
	s.Stop()
	s.Restart(queues())
	others := []func() (*client.Room, error){s.queue(s.dial(client.Config{}), "pairs"), s.queue(s.dial(client.Config{}), "pairs")}

	first, second := s.room(leads()), s.room(follows())
	class := uint8(0)
	client.OnEvent(first, func(h Hello, _ entity.Tick) { class = h.Class })
	a, b := s.untilMine(first, func(Counter) bool { return class == 3 }), s.untilMine(second, func(Counter) bool { return true })
	if a.Team == 0 || a.Team != b.Team || first.ID() != second.ID() || first.State().Host != 0 {
		t.Errorf("the party is on teams %d and %d, in %+v", a.Team, b.Team, first.State())
	}
	for _, other := range others {
		if room := s.room(other()); room.ID() != first.ID() {
			t.Errorf("another is in room %s", room.ID())
		}
	}
	s.is(practice.Run(s.ctx), client.ErrLeft)
	if last := progress[len(progress)-1]; progress[0].Waiting != 2 || last.Room != first.ID() || last.Waited < time.Second/2 {
		t.Errorf("progress %+v", progress)
	}
	if now, _ := friend.Standing(); now.Search != nil || now.Party == nil {
		t.Errorf("afterwards %+v", now)
	}
}

func TestASearchEndsWithItsContextOrItsParty(t *testing.T) {
	s := newStage(t, queues())
	leader, friend := s.dial(client.Config{}), s.dial(client.Config{})
	party, err := leader.CreateParty(s.ctx)
	s.ok(err)
	_, err = friend.JoinParty(s.ctx, party.Code)
	s.ok(err)

	leads := s.queue(leader, "pairs")
	s.untilStanding(friend, searching)
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	_, err = friend.AwaitMatch(ctx, client.Ticket{OnProgress: func(client.Search) { cancel() }})
	s.is(err, context.Canceled)
	_, err = leads()
	s.is(err, client.ErrCancelled)

	leads = s.queue(leader, "pairs")
	s.untilStanding(leader, searching)
	again := s.dial(client.Config{Token: friend.Token()})
	if now, err := again.Rejoin(s.ctx); err != nil || now.Party == nil || now.Search == nil {
		t.Fatalf("a new client finds %+v, %v", now, err)
	}
	s.ok(again.LeaveParty(s.ctx))
	_, err = leads()
	s.is(err, client.ErrPartyChanged)
	_, err = s.queue(leader, "chess")()
	s.is(err, client.ErrNotFound)
}

func TestANoShowCostsTheOthersNothing(t *testing.T) {
	cfg := queues()
	cfg.RoomLimits.Arrival = 2 * time.Second
	s := newStage(t, cfg)
	honest, absent := s.dial(client.Config{}), s.dial(client.Config{})
	waits := s.queue(honest, "duel")
	s.untilStanding(honest, searching)
	// The room refuses these parameters, so this player never takes the seat.
	_, err := absent.Queue(s.ctx, client.Ticket{Queue: "duel", Params: map[string]int{"class": 300}})
	s.is(err, &client.Error{Code: "bad_params"})
	s.untilStanding(honest, func(s client.Standing) bool {
		return s.Search != nil && s.Search.Room == "" && s.Search.Waited > time.Second
	})
	if other, room := s.room(s.queue(s.dial(client.Config{}), "duel")()), s.room(waits()); other.ID() != room.ID() {
		t.Errorf("they are in rooms %s and %s", other.ID(), room.ID())
	}
}

func TestMessagesFromTheBackEnd(t *testing.T) {
	s := newStage(t, games(1))
	c := s.dial(client.Config{})
	messages := client.Messages[Next](s.ctx, c, "next")
	for _, m := range []struct {
		name  string
		value any
	}{{"next", Next{1}}, {"other", Next{2}}, {"next", "three"}, {"next", Next{4}}} {
		_, err := s.Hub().Notify(s.ctx, c.Account(), m.name, m.value)
		s.ok(err)
	}
	var got []uint32
	faults := 0
	for next, err := range messages {
		if err != nil {
			faults++
		} else if got = append(got, next.N); next.N == 4 {
			break
		}
	}
	if len(got) != 2 || got[0] != 1 || faults != 1 {
		t.Errorf("got %v and %d errors", got, faults)
	}
}
