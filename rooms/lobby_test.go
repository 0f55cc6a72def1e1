package rooms_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/rooms"
	"github.com/tickhall/tickhall/sim/games/arena"
)

// listed pages through both lists.
func listed(p *peer, game string, limit int) (listings, online map[string]string) {
	listings, online = map[string]string{}, map[string]string{}
	for page, first := (wire.RoomPage{}), true; first || page.Next != ""; first = false {
		page = ask[wire.RoomPage](p, wire.MethodRooms, wire.Page{Game: game, After: page.Next, Limit: limit})
		for _, r := range page.Rooms {
			listings[r.ID] = fmt.Sprint(r)
		}
	}
	for page, first := (wire.PlayerPage{}), true; first || page.Next != ""; first = false {
		page = ask[wire.PlayerPage](p, wire.MethodPlayers, wire.Page{After: page.Next, Limit: limit})
		for _, o := range page.Players {
			online[o.Account] = o.Room
		}
	}
	return listings, online
}

func TestLists(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start(games(toy(1), arena.Game()))
		var last *peer
		for i := range 7 {
			last = n.guest(fmt.Sprint("p", i)).must(wire.MethodCreate, wire.Join{Name: fmt.Sprint("room ", i), Options: []byte(`{"seats":3}`)})
		}
		n.guest("shy").must(wire.MethodCreate, wire.Join{Private: true})
		n.guest("fighter").must(wire.MethodCreate, wire.Join{Game: "arena"})
		n.guest("p6")
		n.guest("bot")
		time.Sleep(time.Second)

		page := ask[wire.RoomPage](last, wire.MethodRooms, wire.Page{Limit: 3})
		equal(t, "a page, and the total", fmt.Sprint(len(page.Rooms), page.Total), "3 8")
		listings, online := listed(last, "toy", 3)
		equal(t, "rooms of one game", len(listings), 7)
		equal(t, "a listing", listings[last.room()], fmt.Sprint(wire.Listing{
			ID: last.room(), Game: "toy", Version: 1, Name: "room 6", Phase: wire.PhasePlaying, Players: 1, Seats: 3, Options: []byte(`{"seats":3}`),
		}))
		equal(t, "players", len(online), 9)
		equal(t, "one with two connections", online["p6"], last.room())
		equal(t, "one in a private room", online["shy"], "")
		players, err := n.Players(t.Context())
		check(t, err)
		equal(t, "players, for a back end", len(players), 9)
		last.onTime()
	})
}

func TestSubscribersKeepATrueCopy(t *testing.T) {
	for _, nodes := range []int{1, 3} {
		fake(t, func(t *testing.T, w *world) {
			w.shared = nodes > 1
			var hubs []*node
			for range nodes {
				hubs = append(hubs, w.start(games(toy(1), arena.Game())))
			}
			for i := range 20 {
				hubs[0].guest(fmt.Sprint("still", i)).must(wire.MethodCreate, wire.Join{Private: i%2 == 0})
			}
			time.Sleep(time.Second)
			s, deaf := hubs[0].guest("subscriber"), hubs[0].guest("deaf")
			deaf.must(wire.MethodSubscribe, wire.Subscribe{Rooms: true}).must(wire.MethodUnsubscribe, nil)
			s.must(wire.MethodSubscribe, wire.Subscribe{Rooms: true, Players: true, Game: "toy"})
			listings, online := listed(s, "toy", 0)
			heard := len(s.now().lobby)
			own := ask[wire.RoomPage](s, wire.MethodRooms, nil).Rooms[0].ID
			if !w.shared {
				s.must(wire.MethodJoinByID, wire.JoinByID{Room: own})
			}

			together(40, func(i int) {
				random := rand.New(rand.NewPCG(2, uint64(i)))
				pause := func() { time.Sleep(time.Duration(random.IntN(1500)) * time.Millisecond) }
				pause()
				j := wire.Join{Game: []string{"toy", "arena"}[i%4/3], Name: fmt.Sprint("room ", i%10)}
				p := hubs[i%nodes].guest(fmt.Sprint("p", i)).must(wire.MethodJoinOrCreate, j)
				if pause(); i%10 < 4 {
					p.line.hangUp(wire.CloseLeft)
				} else if i%3 == 0 {
					p.must(wire.MethodLeave, nil)
				}
			})
			time.Sleep(3 * time.Second)

			for _, change := range s.now().lobby[heard:] {
				for _, r := range change.Rooms {
					equal(t, "news of a room that has not changed", r.Name == "" && r.ID != own, false)
					listings[r.ID] = fmt.Sprint(r)
				}
				for _, id := range change.RoomsGone {
					delete(listings, id)
				}
				for _, o := range change.Players {
					online[o.Account] = o.Room
				}
				for _, account := range change.PlayersGone {
					delete(online, account)
				}
			}
			wantListings, wantOnline := listed(s, "toy", 0)
			if !maps.Equal(listings, wantListings) || !maps.Equal(online, wantOnline) {
				t.Errorf("the copy is\n%v\n%v\nand the lists are\n%v\n%v", listings, online, wantListings, wantOnline)
			}
			equal(t, "players", len(online), 22+24)
			equal(t, "news after unsubscribing", len(deaf.now().lobby), 0)
		})
	}
}

func TestAssets(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		p := w.start().player("p", "")
		assets := p.now().joined.Assets
		equal(t, "public assets", len(assets), 1)
		equal(t, "content", string(ask[wire.Asset](p, wire.MethodAsset, wire.AssetRequest{Hash: assets["map"]}).Data), "the map")
		p.refused(wire.MethodAsset, wire.AssetRequest{Hash: fmt.Sprintf("%x", sha256.Sum256([]byte("the answers")))}, wire.CodeNotFound)
	})
}

func TestAServersOwnRequests(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start(hooks(rooms.Hooks{Calls: map[string]rooms.Handler{
			"buy": rooms.Handle(func(_ context.Context, c rooms.Caller, order struct{ Count int }) (string, error) {
				time.Sleep(time.Second)
				if order.Count > 3 {
					return "", &rooms.Error{Code: "too_dear", Message: "not enough gold"}
				}
				return fmt.Sprint(c.Account, order.Count, c.Room != "", c.Player, c.Host), nil
			}),
			"bag": rooms.Handle(func(context.Context, rooms.Caller, any) (map[int]string, error) { return map[int]string{7: "key"}, nil }),
			"odd": rooms.Handle(func(context.Context, rooms.Caller, any) (chan int, error) { return make(chan int), nil }),
		}}))
		buy := func(params string) wire.Call { return wire.Call{Name: "buy", Params: []byte(params)} }
		equal(t, "in the lobby", ask[string](n.guest("a"), wire.MethodCall, buy("")), "a0 false 0 false")
		p := n.player("b", "")
		equal(t, "in a room", ask[string](p, wire.MethodCall, buy(`{"count":2}`)), "b2 true 1 true")
		equal(t, "as JSON has it", ask[map[string]string](p, wire.MethodCall, wire.Call{Name: "bag"})["7"], "key")
		p.refused(wire.MethodCall, buy(`{"count":4}`), "too_dear")
		p.refused(wire.MethodCall, buy(`{"count":"x"}`), wire.CodeBadRequest)
		p.refused(wire.MethodCall, wire.Call{Name: "sell"}, wire.CodeUnknownMethod)
		p.refused(wire.MethodCall, wire.Call{Name: "odd"}, wire.CodeInternal)
		p.onTime()
	})
}
