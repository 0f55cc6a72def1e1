package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/net/client"
)

// A service is one node or a cluster, simulated or real.
type service interface {
	urls() []string
	dialer() client.Dialer
	// admins gives a way into each node that is up.
	admins() []admin
}

// closedTable names the rooms that the back end closes.
const closedTable = "closed"

// tables are the kinds of room that players ask for.
var tables = []client.Match{{Name: closedTable}, {Name: "world", Preset: persistent}, {}}

// A script says how a crowd behaves.
type script struct {
	seed uint64
	// tables has the room that each player asks for.
	tables []client.Match
	// pace is about the time between two acts of a player, or of the back end.
	pace time.Duration
	// patience bounds each wait for something that must happen.
	patience time.Duration
	// In a calm crowd nobody leaves, kicks or closes, so everyone stays seated.
	calm bool
}

// A crowd is a service's players and its back end.
type crowd struct {
	script
	service service
	witness *witness
	players []*player
	grants  atomic.Int32
	booked  sync.Map // the IDs of rooms, by key
	// forgiven is as in audit.
	forgiven time.Duration

	// excuseDegraded leaves out what a room shows while it says that it is degraded. On a
	// busy machine any write may be slow, and a kill on top of that is a second fault.
	excuseDegraded atomic.Bool
	excusedPatches atomic.Int64

	stop   context.CancelFunc
	acting sync.WaitGroup

	mu     sync.Mutex
	delays []time.Duration // from each command to its acknowledgement
}

func startCrowd(s service, w *witness, sc script) *crowd {
	ctx, stop := context.WithCancel(context.Background())
	c := &crowd{script: sc, service: s, witness: w, stop: stop}
	for i, match := range sc.tables {
		p := &player{crowd: c, name: fmt.Sprint("player-", i), match: match, rng: rand.New(rand.NewPCG(sc.seed, uint64(100+i)))}
		c.players = append(c.players, p)
		c.acting.Go(func() { p.run(ctx) })
	}
	// With two callers, one goes on while the other waits for a node in trouble.
	for i := range uint64(2) {
		c.acting.Go(func() { c.runBackEnd(ctx, rand.New(rand.NewPCG(sc.seed, 10+i))) })
	}
	return c
}

func (c *crowd) acknowledged(delay time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.delays = append(c.delays, delay)
}

// halt ends the acting. Players keep their seats until close.
func (c *crowd) halt() {
	c.stop()
	c.acting.Wait()
}

func (c *crowd) close() {
	c.halt()
	for _, p := range c.players {
		if p.client != nil {
			p.client.Close()
		}
	}
}

// until polls check, and gives its last error when patience runs out.
func (c *crowd) until(check func() error) error {
	for deadline := time.Now().Add(c.patience); ; time.Sleep(20 * time.Millisecond) {
		err := check()
		if err == nil {
			return nil
		} else if time.Now().After(deadline) {
			return fmt.Errorf("after %v: %w", c.patience, err)
		}
	}
}

// playsOn waits until every player has had a new patch from a room that is not degraded.
func (c *crowd) playsOn() error {
	since := time.Now()
	return c.until(func() error {
		for _, p := range c.players {
			if s := p.status(); !s.patch.After(since) || s.degraded {
				return fmt.Errorf("%s is not playing; its last room is %q, degraded: %v, and its last error: %w", p.name, s.room, s.degraded, s.err)
			}
		}
		return nil
	})
}

// awaitMoment waits for a random time, or until just after a fact of a random kind is learnt.
func (c *crowd) awaitMoment(rng *rand.Rand, longest time.Duration) {
	if i := rng.IntN(len(kinds) + 3); i < len(kinds) {
		select {
		case <-c.witness.next(kinds[i]):
		case <-time.After(longest):
		}
		return
	}
	time.Sleep(between(rng, 0, longest))
}

// finish halts the crowd, checks that every room runs again or has ended, and audits the logs.
func (c *crowd) finish(logs archive) (verdict, error) {
	c.halt()
	ctx, rng := context.Background(), rand.New(rand.NewPCG(c.seed, 9))
	infos, err := logs.List(ctx)
	if err != nil {
		return verdict{}, err
	}
	for _, info := range infos {
		if info.Finished {
			continue
		}
		// A confirmed grant also shows that all the play before it is in the log.
		if err := c.until(func() error {
			if err := c.grant(ctx, rng, info.Room); !hasCode(err, wire.CodeNotFound) {
				return err
			}
			return nil
		}); err != nil {
			c.witness.problem("room %s does not run: %v", info.Room, err)
		}
	}
	// Outputs may still be on their way to the hook.
	var v verdict
	for wait, deadline := 200*time.Millisecond, time.Now().Add(c.patience); ; wait *= 2 {
		time.Sleep(wait)
		facts, problems := c.witness.testimony()
		h, err := readHistory(ctx, logs)
		if err != nil {
			return v, errors.Join(err, verdict{breaches: problems}.err())
		}
		if v = audit(facts, problems, h, c.forgiven); v.undelivered == 0 || time.Now().After(deadline) {
			return v, v.err()
		}
	}
}

// between picks a duration from lo up to hi.
func between(rng *rand.Rand, lo, hi time.Duration) time.Duration {
	return lo + time.Duration(rng.Int64N(int64(hi-lo)))
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
