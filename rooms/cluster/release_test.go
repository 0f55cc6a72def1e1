//go:build unix && !race

package cluster_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/testbed"
	"github.com/tickhall/tickhall/net/client"
	"github.com/tickhall/tickhall/sim/games/arena"
	"github.com/tickhall/tickhall/sim/games/yard"
	"github.com/tickhall/tickhall/sim/replay"
	"github.com/tickhall/tickhall/testdata/tally"
)

// stored has what a killed server of the release left. Its README describes the rooms.
const stored = "../../testdata/stored/d5dc393"

// A storedVisit is what a player knew of a room when that server died.
type storedVisit struct {
	Room, Token, ResumeToken string
	Player                   entity.PlayerID
	Tick                     entity.Tick
}

func TestRoomsThatTheReleaseStoredGoOn(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T, string) *node{
		"disk": func(t *testing.T, folder string) *node {
			data := t.TempDir()
			check(t, os.CopyFS(data, os.DirFS(folder)))
			return serve(t, tally.Variant{}, "--data", data)
		},
		"nats": func(t *testing.T, folder string) *node {
			nats := testbed.StartNATS(t, 1)
			nats.Servers[0].Kill()
			check(t, os.RemoveAll(nats.Dir(0)))
			check(t, os.CopyFS(nats.Dir(0), os.DirFS(filepath.Join(folder, "jetstream"))))
			nats.Start(0)
			return serve(t, tally.Variant{}, "--nats", nats.URL())
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var visits map[string]storedVisit
			check(t, json.Unmarshal(try(os.ReadFile(filepath.Join(stored, name+".json"))).must(t), &visits))
			n := start(t, filepath.Join(stored, name))
			runningMatchGoesOn(t, n, visits["running"])
			waitingOutputsAreDelivered(t, n, visits["owing"])
			if !sleepingRoomWakes(t, n, visits["sleeping"]) {
				delete(visits, "sleeping")
			}
			logsAreWhole(t, n, visits)
		})
	}
}

// comeBack makes a request as the stored player, for as long as the room is still being taken over.
func (v storedVisit) comeBack(t *testing.T, n *node, enter func(*client.Client) (*client.Room, error)) (room *client.Room, err error) {
	t.Helper()
	c := try(client.Dial(t.Context(), client.Config{URLs: []string{n.url}, Token: v.Token})).must(t)
	t.Cleanup(c.Close)
	testbed.Until(t, func() error {
		if room, err = enter(c); errors.Is(err, client.ErrUnavailable) && !n.refusedForItsFloats(v.Room) {
			return err
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	check(t, room.Until(t.Context(), func() bool { return room.View().Tick() > 0 }))
	if room.ID() != v.Room || room.View().Tick() < v.Tick {
		t.Fatalf("the player saw tick %d of room %s, and is back on tick %d of room %s", v.Tick, v.Room, room.View().Tick(), room.ID())
	}
	return room, nil
}

// refusedForItsFloats reports whether the node cannot run a room with rigid bodies since this build fuses multiply-add.
func (n *node) refusedForItsFloats(room string) bool {
	return slices.ContainsFunc(strings.Split(n.Output(), "\n"), func(line string) bool {
		return strings.Contains(line, room) && strings.Contains(line, "fmahash")
	})
}

func (v storedVisit) resume(t *testing.T, n *node) *client.Room {
	t.Helper()
	room := try(v.comeBack(t, n, func(c *client.Client) (*client.Room, error) { return c.Resume(t.Context(), v.ResumeToken) })).must(t)
	if room.Player() != v.Player || room.State().Host != v.Player {
		t.Fatalf("player %d, the host, is back as player %d, and %d is host", v.Player, room.Player(), room.State().Host)
	}
	return room
}

func runningMatchGoesOn(t *testing.T, n *node, v storedVisit) {
	room := v.resume(t, n)
	bots := slices.DeleteFunc(slices.Clone(room.State().Roster), func(s client.Seat) bool { return !s.Bot })
	if chat := room.History(); len(bots) != 3 || len(chat) != 1 || chat[0].Text != "before the crash" {
		t.Errorf("the room has the bots %v and the chat %v", bots, chat)
	}
	resumed := room.View().Tick()
	check(t, room.Until(t.Context(), func() bool { return room.View().Tick() > resumed+entity.Second }))
	check(t, room.Leave(t.Context()))
}

func waitingOutputsAreDelivered(t *testing.T, n *node, v storedVisit) {
	room := v.resume(t, n)
	try(room.Send("add", tally.Add{N: 1})).must(t)
	try(room.Send("pay", nil)).must(t)
	total(t, room, 7)
	check(t, room.Leave(t.Context()))
	want := []string{`{"total":5}`, `{"total":6}`, `{"total":7}`, `{"total":9}`}
	testbed.Until(t, func() error {
		if got := slices.Sorted(maps.Values(n.outputs())); !slices.Equal(got, want) {
			return fmt.Errorf("the hook has had %v, want %v", got, want)
		}
		return nil
	})
}

// sleepingRoomWakes reports whether this build can run the yard.
func sleepingRoomWakes(t *testing.T, n *node, v storedVisit) bool {
	room, err := v.comeBack(t, n, func(c *client.Client) (*client.Room, error) {
		return c.Join(t.Context(), client.Match{Game: "yard", Name: "sleeping"})
	})
	if err != nil && n.refusedForItsFloats(v.Room) {
		return false
	}
	check(t, err)
	if me, _ := entity.Mine[yard.Walker](room.View()); me.ID == 0 || me.New {
		t.Errorf("the yard does not remember its visitor: %+v", me)
	}
	check(t, room.Leave(t.Context()))
	return true
}

func logsAreWhole(t *testing.T, n *node, visits map[string]storedVisit) {
	for name, v := range visits {
		if name != "sleeping" {
			testbed.Until(t, func() error {
				var finished []storage.LogInfo
				check(t, json.Unmarshal(n.get(t, "/api/logs"), &finished))
				if !slices.ContainsFunc(finished, func(l storage.LogInfo) bool { return l.Room == v.Room }) {
					return fmt.Errorf("the log of the %s room is not finished", name)
				}
				return nil
			})
		}
		report, err := replay.Verify(bytes.NewReader(n.get(t, "/api/logs/"+v.Room)), arena.Game(), yard.Game(), tally.Game(tally.Variant{}))
		if err != nil || report.First != 0 || report.Last < v.Tick || len(report.Gaps) > 0 {
			t.Errorf("the player saw tick %d of the %s room, whose log has %+v: %v", v.Tick, name, report, err)
		}
	}
}
