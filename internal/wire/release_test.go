package wire_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"os"
	"reflect"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/wire"
)

var (
	options = json.RawMessage(`{"z":[1,-2.5,null,true,"é"],"a":{"id":9007199254740993}}`)
	seats   = []wire.Seat{{Player: 1<<32 - 1, Account: "guest:a", Name: "名前", Team: 200, Ready: true, Connected: true, Bot: true}, {Player: 2}}
	state   = wire.RoomState{Phase: "over", Host: 1, Seats: 300, MinPlayers: 2, Degraded: true, Players: 70000, Roster: seats, Result: options}
	listing = wire.Listing{ID: "r", Game: "g", Version: 3, Preset: "p", Name: "n", Phase: "waiting", Players: 1, Seats: 2, Locked: true, Options: options}
)

// samples are the values whose bytes, as the first release wrote them, are in testdata/protocol1.json.
var samples = map[string]any{
	"hello":           wire.Hello{Protocol: 1, Name: "ann", Token: "t", JWT: "j", Admin: "a", Rules: map[string]int{"arena": 2}},
	"games":           []wire.GameInfo{{Name: "a", Version: 1, Presets: []string{"x", "y"}, Spectators: true}, {Name: "no presets"}},
	"page":            wire.Page{Game: "g", After: "r", Limit: -1},
	"rooms":           wire.RoomPage{Rooms: []wire.Listing{listing, {}}, Next: "r", Total: 2},
	"no rooms":        wire.RoomPage{},
	"players":         wire.PlayerPage{Players: []wire.Online{{Account: "a", Name: "n", Room: "r"}}, Total: 1},
	"lobby":           wire.LobbyChange{Rooms: []wire.Listing{listing}, RoomsGone: []string{"r"}, PlayersGone: []string{}},
	"call":            wire.Call{Name: "buy", Params: json.RawMessage(`"text"`)},
	"asset":           wire.Asset{Data: []byte{0, 255}},
	"empty asset":     wire.Asset{},
	"join":            wire.Join{Game: "g", Preset: "p", Options: options, Name: "n", Private: true, Params: json.RawMessage(`{}`), Ticket: "t"},
	"join by ID":      wire.JoinByID{Room: "r", Spectate: true},
	"redirect":        &wire.Redirect{URL: "wss://a.example/ws", Ticket: "t"},
	"state":           state,
	"no roster":       wire.RoomState{},
	"an empty roster": wire.RoomState{Roster: []wire.Seat{}},
	"roster":          wire.RosterChange{Seats: seats, Gone: []entity.PlayerID{3, 1000}},
	"broken text":     wire.Left{Reason: "kicked", Message: "a\xffb"},
	"replay control":  wire.ReplayControl{Paused: new(false), Speed: new(0.25), Seek: new(entity.Tick(1 << 40)), Step: -3},
	"replay state":    wire.ReplayState{Tick: 5, Speed: 1, Gaps: [][2]entity.Tick{{1, 600}}},
	"shapes":          []engine.Shape{{ID: 1, Pos: [2]fixed.Num{fixed.MustParse("0.1"), fixed.Int(-3)}, Angle: fixed.Radians(fixed.Int(1)), Points: []fixed.Num{{}}}},
	"joined": wire.Joined{
		Room: "r", Game: "g", Version: 1, Schema: options, TickRate: 60, PatchEvery: 3, Assets: map[string]string{"b": "1", "a": "2"},
		Player: 7, ResumeToken: "t", LastSeq: 1 << 33, State: state, Chat: []wire.ChatLine{{Player: 1, Name: "n", Text: "<b>"}},
	},
}

func TestTheFirstReleasesBytes(t *testing.T) {
	var recorded map[string]string
	if err := json.Unmarshal(must(os.ReadFile("testdata/protocol1.json")), &recorded); err != nil {
		t.Fatal(err)
	}
	for name, value := range samples {
		want := must(hex.DecodeString(recorded[name]))
		if got := must(pack.Marshal(value)); !bytes.Equal(got, want) {
			t.Errorf("%s is written as\n%x, want\n%x", name, got, want)
		}
		read := reflect.New(reflect.TypeOf(value)).Interface()
		if err := pack.Unmarshal(want, read); err != nil {
			t.Errorf("%s: %v", name, err)
		} else if !bytes.Equal(must(pack.Marshal(read)), want) {
			t.Errorf("%s is read as %+v", name, read)
		}
	}
}
