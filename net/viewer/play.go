package viewer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/patch"
	"github.com/tickhall/tickhall/internal/playback"
	"github.com/tickhall/tickhall/internal/thlog"
	"github.com/tickhall/tickhall/internal/wire"
)

const (
	// frame is how often a playing replay moves on.
	frame = time.Second / 60
	// reportEvery is how often the page hears where a playing replay stands.
	reportEvery = 200 * time.Millisecond
	// maxLag is the most time that is made up after a stall.
	maxLag = 250 * time.Millisecond
	// scanTime is how long the timeline is worked on between two other things.
	scanTime = 4 * time.Millisecond
	// leadIn is how much is played before a tick that is sought, so that the page hears of its latest events.
	leadIn = entity.Second
)

// A session is one page's replay. One goroutine runs it.
type session struct {
	// screens are those that have joined.
	screens []*screen
	// unfit is why there is nothing to show.
	unfit  error
	player *playback.Player
	state  wire.ReplayState
	// scout reads wherever a request needs it to.
	scout    *playback.Player
	probe    probe
	timeline timeline
	panicked bool

	// match is what the encoder was made for. The player replaces it now and then.
	match   engine.Match
	encoder *patch.Encoder
	room    wire.RoomState
	// due is the part of a tick that playing has yet to step.
	due float64
}

// start takes a function that gives each of its callers the log from its start.
func (s *session) start(log func() io.ReadSeeker, games playback.Games) error {
	p := playback.NewPlayer(log(), games)
	summary, err := p.Index()
	if summary.Keyframes == 0 {
		return err
	}
	s.player, s.scout, s.probe.player, s.panicked = p, p.Fork(log()), p.Fork(log()), summary.Failure != nil
	s.timeline = timeline{player: p.Fork(log()), types: map[string]*wire.MarkType{}}
	s.state = wire.ReplayState{First: summary.First, Last: summary.Last, Paused: true, Speed: 1, Players: []wire.ReplayPlayer{}}
	for _, seat := range summary.Players {
		s.state.Players = append(s.state.Players, wire.ReplayPlayer{Player: seat.Player, Name: seat.Name})
	}
	for _, gap := range summary.Gaps {
		s.state.Gaps = append(s.state.Gaps, [2]entity.Tick{gap.After, gap.Until})
	}
	if err != nil {
		s.state.Problem = err.Error()
	} else if f := summary.Failure; f != nil {
		s.state.Problem = fmt.Sprintf("the game panicked on tick %d: %s", summary.Last+1, f.Message)
	}
	s.state.Extent = extent(summary)
	return p.Seek(summary.First)
}

// extent says what a log lacks of its match at either end.
func extent(s *playback.Summary) string {
	var notes []string
	if h := s.Headers[0]; h.Cause == thlog.CauseCut {
		return fmt.Sprintf("This is an excerpt of a match, from tick %d to %d.", s.First, s.Last)
	} else if h.Cause != thlog.CauseCreate {
		notes = append(notes, fmt.Sprintf("This log lacks the ticks before %d.", s.First))
	}
	switch {
	case s.Finished || s.Failure != nil:
	case s.Torn:
		notes = append(notes, fmt.Sprintf("Cut off after tick %d: the log ends in the middle of a record.", s.Last))
	default:
		notes = append(notes, fmt.Sprintf("Cut off after tick %d: the room had not closed, or the rest of its log is missing.", s.Last))
	}
	return strings.Join(notes, " ")
}

// always is ready in every select.
var always = func() <-chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

func (s *session) run(ctx context.Context, inbox <-chan delivery) {
	frames := time.NewTicker(frame)
	defer frames.Stop()
	// The page takes silence for a lost link.
	heartbeat := time.NewTicker(time.Second)
	defer heartbeat.Stop()
	var last, reported time.Time
	for {
		var playing <-chan time.Time
		var scanning <-chan struct{}
		joined := len(s.screens) > 0
		if joined && !s.timeline.done {
			scanning = always
		}
		if joined && !s.state.Paused {
			playing = frames.C
		} else {
			last = time.Time{}
		}
		select {
		case <-ctx.Done():
			return
		case d := <-inbox:
			if d.gone || s.handle(d.from, d.message) != nil {
				d.from.close()
				s.leave(d.from)
			}
		case <-scanning:
			if err := s.timeline.scan(scanTime); err != nil {
				s.state.Problem = err.Error()
			}
		case <-heartbeat.C:
			if joined && s.state.Paused {
				s.report()
			}
		case <-playing:
			now := time.Now()
			if !last.IsZero() {
				s.play(min(now.Sub(last), maxLag))
			}
			if last = now; s.state.Paused || now.Sub(reported) >= reportEvery {
				reported = now
				s.report()
			}
		}
	}
}

func (s *session) play(elapsed time.Duration) {
	s.due += elapsed.Seconds() * float64(engine.TickRate) * s.state.Speed
	ticks := int(s.due)
	s.due -= float64(ticks)
	s.playTo(s.player.Match.Tick() + entity.Tick(ticks))
}

// playTo goes forward and sends one patch. It pauses on the last tick.
func (s *session) playTo(tick entity.Tick) {
	moved := false
	for s.player.Match.Tick() < min(tick, s.state.Last) {
		if _, err := s.player.Advance(); err != nil {
			s.fail(err)
			break
		}
		if moved = s.player.Match == s.match; moved {
			s.encoder.Observe()
		} else {
			s.show(false)
		}
	}
	if s.player.Match.Tick() >= s.state.Last {
		s.state.Paused = true
	}
	if moved {
		s.encoder.Diff()
		s.sendRoom()
		for _, page := range s.screens {
			page.send(page.view.AppendPatch(nil, wire.Ack{}))
		}
	}
}

func (s *session) fail(err error) {
	if s.state.Paused = true; !errors.Is(err, io.EOF) {
		s.state.Problem = err.Error()
	}
}

func (s *session) seek(tick entity.Tick, rejoin bool) {
	tick = s.player.Nearest(tick)
	err := s.player.Seek(s.player.Nearest(tick - leadIn))
	if s.show(rejoin); err != nil {
		s.fail(err)
		return
	}
	s.playTo(tick)
}

// show starts the pages afresh from the match as it stands.
func (s *session) show(rejoin bool) {
	if rejoin || s.match != nil && s.match.Info() != s.player.Match.Info() {
		s.notify(wire.NoticeJoined, s.describe())
	}
	s.match, s.encoder = s.player.Match, patch.NewEncoder(s.player.Match)
	s.sendRoom()
	for _, page := range s.screens {
		s.snapshot(page)
	}
}

func (s *session) snapshot(page *screen) {
	page.view = s.encoder.NewViewer(s.who())
	page.send(page.view.AppendPatch(nil, wire.Ack{}))
}

func (s *session) who() engine.Viewer {
	return engine.Viewer{Player: s.state.Player, All: s.state.Player == 0}
}

func (s *session) report() {
	m, who := s.player.Match, s.state.Player
	s.state.Tick, s.state.Absent = m.Tick(), ""
	if who != 0 && who >= m.NextPlayer() {
		s.state.Absent = "before"
	} else if who != 0 && !slices.ContainsFunc(m.Players(), func(p engine.Player) bool { return p.ID == who }) {
		s.state.Absent = "after"
	}
	s.state.Framed = slices.ContainsFunc(s.screens, func(page *screen) bool { return page.framed })
	s.hold()
	s.notify(wire.NoticeReplay, s.state)
}

func (s *session) notify(name string, value any) {
	for _, page := range s.screens {
		page.notify(name, value)
	}
}
