package viewer_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"go.uber.org/goleak"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/patch"
	"github.com/tickhall/tickhall/internal/playback"
	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/thlog"
	"github.com/tickhall/tickhall/internal/thlog/thlogtest"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/net/viewer"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/testdata/tally"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	must  = thlogtest.Must
	games = []*sim.Game{tally.Game(tally.Variant{}), tally.Game(tally.Variant{Version: 2}), drift()}
)

func serve(t *testing.T, log []byte) string {
	open := func(context.Context) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(log)), nil }
	server := httptest.NewServer(http.StripPrefix("/watch", viewer.Handler(open, games)))
	t.Cleanup(server.Close)
	return server.URL + "/watch/ws"
}

// A page holds what a browser would.
type page struct {
	*testing.T
	ctx    context.Context
	conn   *websocket.Conn
	joined wire.Joined
	mirror *patch.Mirror
	state  wire.ReplayState
	events int
}

func watch(t *testing.T, log []byte) (*page, *wire.Error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	conn, _, err := websocket.Dial(ctx, serve(t, log), nil)
	must(t, err)
	t.Cleanup(func() { _ = conn.CloseNow() })
	p := &page{T: t, ctx: ctx, conn: conn}
	if _, refusal := p.request(wire.MethodHello, wire.Hello{Protocol: wire.Version}); refusal != nil {
		return p, refusal
	}
	value, refusal := p.request(wire.MethodJoinOrCreate, wire.Join{})
	if refusal == nil {
		p.join(value)
	}
	return p, refusal
}

func (p *page) join(value []byte) {
	var game schema.Game
	must(p, pack.Unmarshal(value, &p.joined))
	must(p, json.Unmarshal(p.joined.Schema, &game))
	var err error
	p.mirror, err = patch.NewMirror(&game, p.joined.Player, p.joined.Options)
	must(p, err)
}

func (p *page) receive() wire.Message {
	_, data, err := p.conn.Read(p.ctx)
	must(p, err)
	m, err := wire.Open(data)
	must(p, err)
	switch m.Op {
	case wire.OpSnapshot, wire.OpPatch:
		update, err := p.mirror.Apply(data)
		must(p, err)
		p.events += len(update.Events)
	case wire.OpNotice:
		name, value, err := m.ReadNotice()
		must(p, err)
		switch name {
		case wire.NoticeJoined:
			p.join(value)
		case wire.NoticeReplay:
			must(p, pack.Unmarshal(value, &p.state))
		}
	}
	return m
}

func (p *page) request(method string, params any) ([]byte, *wire.Error) {
	message, err := wire.AppendRequest(nil, 1, method, params)
	must(p, err)
	must(p, p.conn.Write(p.ctx, websocket.MessageBinary, message))
	for {
		switch m := p.receive(); m.Op {
		case wire.OpResult:
			_, value, err := m.ReadResult()
			must(p, err)
			return value, nil
		case wire.OpError:
			_, refusal, err := m.ReadError()
			must(p, err)
			return nil, refusal
		}
	}
}

// steer sends a control, waits for the replay to stand still, and checks what the page shows.
func (p *page) steer(c wire.ReplayControl, tick entity.Tick, total int32) {
	p.Helper()
	if _, refusal := p.request(wire.MethodReplay, c); refusal != nil {
		p.Fatal(refusal)
	}
	for !p.state.Paused {
		p.receive()
	}
	counters := slices.Collect(entity.All[tally.Counter](p.mirror))
	if p.state.Tick != tick || p.mirror.Tick() != tick || len(counters) != 1 || counters[0].Total != total {
		p.Fatalf("the viewer is on tick %d and the page on %d with %+v; want tick %d and total %d", p.state.Tick, p.mirror.Tick(), counters, tick, total)
	}
}

var (
	script = thlogtest.Script{5: tally.Add{N: 1}, 300: tally.Add{N: 10}, 650: tally.Add{N: 100}}
	play   = wire.ReplayControl{Paused: new(false), Speed: new(64.0)}
)

func seek(tick entity.Tick) wire.ReplayControl { return wire.ReplayControl{Seek: &tick} }

func TestControls(t *testing.T) {
	p, _ := watch(t, thlogtest.Record(t, games[0], 700, script.Inputs))
	p.steer(wire.ReplayControl{Step: 4}, 4, 0)
	p.steer(wire.ReplayControl{Step: 1}, 5, 1)
	p.steer(wire.ReplayControl{Step: -1}, 4, 0)
	p.steer(seek(649), 649, 11)
	p.steer(wire.ReplayControl{Player: new(entity.PlayerID(1))}, 649, 11)
	if _, mine := entity.Mine[tally.Counter](p.mirror); !mine || len(p.state.Players) != 1 || p.state.Last != 700 {
		t.Fatalf("as player 1, the state is %+v", p.state)
	}
	p.steer(seek(1<<40), 700, 111)
	p.steer(seek(1), 1, 0)
	p.events = 0
	if p.steer(play, 700, 111); p.events != 3 {
		t.Fatalf("playing showed %d events", p.events)
	}
	if _, refusal := p.request(wire.MethodReplay, wire.ReplayControl{Speed: new(0.0)}); refusal == nil {
		t.Fatal("a speed of 0 was accepted")
	}
}

func TestPlaysAcrossAGapAndAnUpgrade(t *testing.T) {
	log := thlogtest.Record(t, games[0], 660, script.Inputs)
	var header *thlog.Header
	var state []byte
	log = thlogtest.Rewrite(t, thlogtest.WithGap(t, log, 99, 600), func(item thlog.Item) bool {
		if h, ok := item.(*thlog.Header); ok {
			header = h
		}
		k, ok := item.(*thlog.Keyframe)
		if ok && k.End {
			body, err := k.Body()
			must(t, err)
			state = body.State
		}
		return !ok || !k.End
	})
	match, err := playback.Restore(thlogtest.Rules(t, games[1]), header, state)
	must(t, err)
	header.Describe(match)
	header.Cause, header.Tick = thlog.CauseUpgrade, 660
	both := bytes.NewBuffer(log)
	w := thlog.NewWriter(both, *header, match)
	for range 30 {
		must(t, w.Step(nil))
	}

	p, _ := watch(t, both.Bytes())
	p.steer(seek(300), 99, 1)
	if p.steer(play, 690, 111); p.joined.Version != 2 || len(p.state.Gaps) != 1 {
		t.Fatalf("at the end, the version is %d and the state %+v", p.joined.Version, p.state)
	}
	if p.steer(seek(10), 10, 1); p.joined.Version != 1 {
		t.Fatalf("back at the start, the version is %d", p.joined.Version)
	}
}

func TestProblemsAreShown(t *testing.T) {
	p, _ := watch(t, thlogtest.Record(t, games[0], 100, thlogtest.Script{50: tally.Panic{}}.Inputs))
	if p.steer(play, 49, 0); !strings.Contains(p.state.Problem, "panicked on tick 50") {
		t.Fatalf("the problem is %q", p.state.Problem)
	}
	p, _ = watch(t, thlogtest.Record(t, games[0], 100, thlogtest.Script{50: tally.Leak{}}.Inputs))
	if _, refusal := p.request(wire.MethodReplay, seek(80)); refusal != nil || !strings.Contains(p.state.Problem, "tick 50") {
		t.Fatalf("the problem is %q", p.state.Problem)
	}
	if _, refusal := watch(t, []byte("a letter")); refusal == nil || !strings.Contains(refusal.Message, "not a Tickhall log") {
		t.Fatalf("joining what is no log: %v", refusal)
	}
}

func TestForeignOriginIsRefused(t *testing.T) {
	options := &websocket.DialOptions{HTTPHeader: http.Header{"Origin": {"https://other.example"}}}
	if _, response, err := websocket.Dial(t.Context(), serve(t, nil), options); err == nil || response.StatusCode != http.StatusForbidden {
		t.Fatalf("a foreign page got %v", err)
	}
}
