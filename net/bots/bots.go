// Package bots plays a game's bots over real connections, to load a server and to check it. Each bot is an ordinary
// client: it decodes its patches, compares its view with the server's checksum, and resumes after a lost link.
package bots

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/net/client"
	"github.com/tickhall/tickhall/sim"
)

// Config describes a run. Game and URLs are needed.
type Config struct {
	Game *sim.Game
	// URLs are a server's address, or those of a cluster's nodes, over which the bots spread.
	URLs []string
	// Dial defaults to client.WebSocket(nil).
	Dial client.Dialer

	// The bots make Rooms rooms and put Players in each. Both default to 1. Preset and Options are as in [client.Match].
	Rooms, Players int
	Preset         string
	Options        any
	// Room is the ID of a room for Players bots to join instead.
	Room string
	// Queue names one of the game's queues, through which all Rooms × Players bots go instead, each alone. After a
	// match they vote for a rematch if the room takes votes, and else queue again.
	Queue string

	// Duration counts from when every bot has a seat or has failed. With 0 they play for as long as the context lasts
	// and any has a seat.
	Duration time.Duration
	// Seed gives each bot its own random numbers.
	Seed uint64
	// Name is followed by each bot's number, from 1. It defaults to "Bot".
	Name string
	// JWT, if set, gives the token with which a bot logs in, to an account of its own. It is called for each connection, from many goroutines.
	JWT func(bot int) (string, error)

	// InputRate makes each bot send exactly so many messages a second, by repeating its last held command once a
	// tick at most, by pinging, and by delaying what is too much. With 0, bots send on change.
	InputRate float64
	// Lag is added to each round trip, half on each way. Jitter varies that by up to so much, up or down.
	Lag, Jitter time.Duration
	// CutEvery is the mean time between random cuts of one bot's link. With 0 there are none.
	CutEvery time.Duration
	// Predict has each bot run the game's rules ahead of its room, as a player's client would, and report the error.
	Predict bool

	// OnJoin, if set, hears whether each bot got a seat. It is called from many goroutines.
	OnJoin func(err error)
	// Progress, if set, gets the report so far a few times a second.
	Progress func(Report)
}

const (
	// joiningAtOnce keeps a crowd of bots from overflowing a server's queue of new connections.
	joiningAtOnce = 128
	joinTimeout   = 30 * time.Second
	leaveTimeout  = 10 * time.Second
	maxInputRate  = 1000
)

func (cfg *Config) check() error {
	switch {
	case cfg.Game == nil || len(cfg.URLs) == 0:
		return errors.New("bots need a game and a URL")
	case cfg.Rooms < 0 || cfg.Players < 0 || min(cfg.Duration, cfg.Lag, cfg.Jitter, cfg.CutEvery) < 0:
		return errors.New("the numbers of rooms and players, the duration, lag, jitter and the time between cuts cannot be negative")
	case !(cfg.InputRate >= 0 && cfg.InputRate <= maxInputRate):
		return fmt.Errorf("the input rate is %v: give 0 to %d messages a second", cfg.InputRate, maxInputRate)
	case cfg.Room != "" && cfg.Rooms > 1:
		return errors.New("bots either join one room or make several: give a room or a number of rooms")
	case cfg.Queue != "" && (cfg.Room != "" || cfg.Preset != "" || cfg.Options != nil):
		return errors.New("a queue chooses the room, its preset and its options: give a queue or those")
	}
	cfg.Rooms, cfg.Players, cfg.Name = max(cfg.Rooms, 1), max(cfg.Players, 1), cmp.Or(cfg.Name, "Bot")
	if cfg.Dial == nil {
		cfg.Dial = client.WebSocket(nil)
	}
	return nil
}

// A run is what its bots share.
type run struct {
	Config
	rules   engine.Rules
	joining chan struct{} // holds a token for each bot that is
	tally   tally
	queued  sync.Map // like a party's accounts, for the bots in a queue
}

// A party is the bots of one room.
type party struct {
	once sync.Once
	room string
	err  error // of making the room

	accounts sync.Map // gives the number of the bot that has each
	arrived  sync.WaitGroup
	whole    chan struct{} // closed once each has a seat or has failed
}

// Run plays until the time is up or the context ends, and then has the bots leave their seats. The error says that
// the run could not start; what went wrong for single bots is in the report, and [Report.Err] sums it up.
func Run(ctx context.Context, cfg Config) (Report, error) {
	if err := cfg.check(); err != nil {
		return Report{}, err
	}
	rules, err := engine.RulesOf(cfg.Game)
	if err != nil {
		return Report{}, err
	}
	if !rules.Info().HasBot {
		return Report{}, fmt.Errorf("the game %s has no bot: set its NewBot", cfg.Game.Name())
	}
	if cfg.Predict && !rules.Info().Predicts && !rules.Info().Lockstep {
		return Report{}, fmt.Errorf("the game %s predicts nothing: pass sim.Predicted to RegisterEntity for what a player steers", cfg.Game.Name())
	}
	r := &run{Config: cfg, rules: rules, joining: make(chan struct{}, joiningAtOnce)}
	r.tally.clients, r.tally.predicts = cfg.Rooms*cfg.Players, cfg.Predict
	// The clock stops before the bots do, so that their leaving is not measured.
	playing, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()

	var bots, parties sync.WaitGroup
	for i := range cfg.Rooms {
		p := &party{room: cfg.Room, whole: make(chan struct{})}
		p.arrived.Add(cfg.Players)
		for seat := range cfg.Players {
			bots.Go(func() { r.newBot(i*cfg.Players+seat+1, p).live(playing) })
		}
		parties.Go(func() {
			p.arrived.Wait()
			close(p.whole)
		})
	}
	arrived, finished := whenDone(&parties), whenDone(&bots)
	r.watch(ctx, arrived, finished)
	r.tally.stop()
	stop()
	<-finished
	parties.Wait()
	return r.tally.report(), nil
}

func whenDone(group *sync.WaitGroup) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		group.Wait()
		close(done)
	}()
	return done
}

// watch returns when the run is over.
func (r *run) watch(ctx context.Context, arrived, finished <-chan struct{}) {
	var timeUp, progress <-chan time.Time
	if r.Progress != nil {
		progress = time.Tick(250 * time.Millisecond)
	}
	for {
		select {
		case <-arrived:
			arrived = nil
			if r.tally.start(); r.Duration > 0 {
				timeUp = time.After(r.Duration)
			}
		case <-progress:
			r.Progress(r.tally.report())
		case <-timeUp:
			return
		case <-finished:
			return
		case <-ctx.Done():
			return
		}
	}
}
