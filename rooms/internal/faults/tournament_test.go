package faults

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/net/client"
	"github.com/tickhall/tickhall/sim"
)

// A Clock is the one entity of the game bout, whose matches end by themselves after a second.
type Clock struct {
	entity.Base
	Age int32 `sync:"age"`
}

// A Lineup is the result of a bout: each account's team.
type Lineup map[string]entity.Team

// Update ends the match in time.
func (c *Clock) Update(w *sim.World, _ fixed.Num) {
	if c.Age++; c.Age == int32(sim.Second) {
		lineup := Lineup{}
		for p := range w.Players() {
			lineup[p.Account] = p.Team
		}
		w.End(lineup)
	}
}

func bout() *sim.Game {
	g := sim.NewGame("bout", 1)
	sim.RegisterEntity[Clock](g)
	sim.RegisterQueue(g, "pairs", sim.Queue{Teams: []int{2, 2}})
	g.OnCreate = func(w *sim.World) { sim.Spawn(w, Clock{}) }
	return g
}

var theGames = []*sim.Game{theLedger, bout()}

// A tournament sends players through a queue, once each, alone or in pairs.
type tournament struct {
	service service
	witness *witness
	ctx     context.Context
	cancel  context.CancelFunc
	playing sync.WaitGroup

	mu      sync.Mutex
	clients []*client.Client
	groups  [][]string        // accounts
	seated  map[string]string // rooms by account
}

// startTournament has so many players, a multiple of four, arrive at random over some time.
func startTournament(s service, w *witness, seed uint64, players int, over, patience time.Duration) *tournament {
	t := &tournament{service: s, witness: w, seated: map[string]string{}}
	t.ctx, t.cancel = context.WithTimeout(context.Background(), over+patience)
	rng := rand.New(rand.NewPCG(seed, 3))
	for first := 0; first < players; {
		names := []string{fmt.Sprint("player-", first)}
		if first+1 < players && rng.IntN(3) == 0 {
			names = append(names, fmt.Sprint("player-", first+1))
		}
		first += len(names)
		arrival, own := between(rng, 0, over), rand.New(rand.NewPCG(seed, uint64(100+first)))
		t.playing.Go(func() {
			time.Sleep(arrival)
			if err := t.enter(own, names); err != nil {
				w.problem("%v: %v", names, err)
			}
		})
	}
	return t
}

func (t *tournament) dial(rng *rand.Rand, name string) (*client.Client, error) {
	for {
		urls := t.service.urls()
		rng.Shuffle(len(urls), func(i, j int) { urls[i], urls[j] = urls[j], urls[i] })
		c, err := client.Dial(t.ctx, client.Config{URLs: urls, Name: name, Dial: t.service.dialer()})
		if err == nil {
			t.mu.Lock()
			defer t.mu.Unlock()
			t.clients = append(t.clients, c)
			return c, nil
		}
		if !sleep(t.ctx, 100*time.Millisecond) {
			return nil, err
		}
	}
}

// enter takes one group through the queue. It repeats no call that fails, for the client is to ride out any single fault.
func (t *tournament) enter(rng *rand.Rand, names []string) error {
	var group []*client.Client
	var accounts []string
	for _, name := range names {
		c, err := t.dial(rng, name)
		if err != nil {
			return err
		}
		group, accounts = append(group, c), append(accounts, c.Account())
	}
	t.mu.Lock()
	t.groups = append(t.groups, accounts)
	t.mu.Unlock()

	var friend sync.WaitGroup
	defer friend.Wait()
	if len(group) > 1 {
		party, err := group[0].CreateParty(t.ctx)
		if err != nil {
			return fmt.Errorf("creating a party: %w", err)
		}
		time.Sleep(between(rng, 0, 300*time.Millisecond))
		if _, err := group[1].JoinParty(t.ctx, party.Code); err != nil {
			return fmt.Errorf("joining the party: %w", err)
		}
		if err := t.awaitFriend(group[0]); err != nil {
			return err
		}
		friend.Go(func() {
			room, err := group[1].AwaitMatch(t.ctx, client.Ticket{})
			if err := t.play(group[1], room, err); err != nil {
				t.witness.problem("%s: %v", names[1], err)
			}
		})
	}
	room, err := group[0].Queue(t.ctx, client.Ticket{Queue: "pairs"})
	return t.play(group[0], room, err)
}

// awaitFriend keeps a leader from queueing before it has seen that its friend is there.
func (t *tournament) awaitFriend(leader *client.Client) error {
	for {
		standing, changed := leader.Standing()
		if standing.Party != nil && len(standing.Party.Members) > 1 {
			return nil
		}
		select {
		case <-changed:
		case <-t.ctx.Done():
			return fmt.Errorf("the leader's party stays at %+v", standing.Party)
		}
	}
}

func (t *tournament) play(c *client.Client, room *client.Room, err error) error {
	if err != nil {
		standing, _ := c.Standing()
		return fmt.Errorf("waiting for a match, with the party %+v: %w", standing.Party, err)
	}
	t.mu.Lock()
	t.seated[c.Account()] = room.ID()
	t.mu.Unlock()
	if err := room.Until(t.ctx, func() bool { return room.State().Phase == client.Over }); err != nil {
		return fmt.Errorf("playing in room %s: %w", room.ID(), err)
	}
	return room.Leave(t.ctx)
}

// finish waits for the last match, and checks that each player is in exactly one result, beside their party.
func (t *tournament) finish() error {
	t.playing.Wait()
	defer func() {
		t.cancel()
		for _, c := range t.clients {
			c.Close()
		}
	}()
	for _, room := range t.seated {
		for !t.witness.knows(farewellFact(room)) && sleep(t.ctx, 50*time.Millisecond) {
			continue
		}
	}

	_, breaches := t.witness.testimony()
	results, teams := map[string][]string{}, Lineup{}
	for _, o := range t.witness.delivered() {
		var lineup Lineup
		if err := json.Unmarshal(o.Value, &lineup); err != nil {
			return err
		}
		sizes := map[entity.Team]int{}
		for account, team := range lineup {
			results[account], teams[account] = append(results[account], o.Room), team
			sizes[team]++
		}
		if sizes[1] != 2 || sizes[2] != 2 {
			breaches = append(breaches, fmt.Sprintf("room %s had the teams %v", o.Room, lineup))
		}
	}
	for _, group := range t.groups {
		for _, account := range group {
			switch room := t.seated[account]; {
			case room == "" || !slices.Equal(results[account], []string{room}):
				breaches = append(breaches, fmt.Sprintf("%s was seated in %q, and is in the results of %v", account, room, results[account]))
			case room != t.seated[group[0]] || teams[account] != teams[group[0]]:
				breaches = append(breaches, fmt.Sprintf("the party %v was split", group))
			case !t.witness.knows(farewellFact(room)):
				breaches = append(breaches, fmt.Sprintf("the hook has not heard that room %s ended", room))
			}
		}
	}
	if len(breaches) > 0 {
		return errors.New(firstOf(breaches))
	}
	return nil
}
