package examples

import (
	"context"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tickhall/tickhall/internal/testbed"
	"github.com/tickhall/tickhall/net/client"
	"github.com/tickhall/tickhall/net/server"
	"github.com/tickhall/tickhall/rooms/store"
	"github.com/tickhall/tickhall/sim"
)

func TestASecondPlayerStartsTheCountdown(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
	defer cancel()
	g := mine()
	g.Room = sim.Room{Seats: 4, WaitingRoom: true, MinPlayers: 2, Countdown: 10 * sim.Second, Host: sim.NoHost}

	data, err := store.OpenDisk(t.TempDir(), nil)
	check(err)
	defer data.Close()
	srv, err := server.New(ctx, server.Config{Games: []*sim.Game{g}, Store: data})
	check(err)
	defer func() { check(srv.Shutdown(ctx)) }()
	web := httptest.NewServer(srv)
	defer web.Close()
	join := func(name string) *client.Room {
		c, err := client.Dial(ctx, client.Config{URLs: []string{strings.Replace(web.URL, "http", "ws", 1) + "/ws"}, Name: name})
		check(err)
		t.Cleanup(c.Close)
		room, err := c.JoinOrCreate(ctx, client.Match{Game: "mine"})
		check(err)
		return room
	}

	first := join("ann")
	if state := first.State(); state.StartsAt != 0 || state.Host != 0 {
		t.Errorf("with one player, the room is %+v", state)
	}
	join("bob")
	check(first.Until(ctx, func() bool { return first.State().StartsAt >= 10*sim.Second }))
}
