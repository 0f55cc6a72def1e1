package faults

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickhall/tickhall/net/client"
)

var (
	seeds     = flag.Uint64("seeds", defaultSeeds, "how many seeds TestSimulation runs")
	firstSeed = flag.Uint64("seed", 0, "the first of them")
)

// A seed fixes the service, the faults and each player's script. It does not fix
// the order of goroutines or the client's pauses, so a rare failure may need -count:
//
//	go test ./rooms/internal/faults -run Simulation -seed 17 -seeds 1 -count 50
func TestSimulation(t *testing.T) {
	t.Parallel()
	total := verdict{checked: map[kind]int{}}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				v, err := simulate(seed, simFaults)
				if err != nil {
					t.Error(err)
				}
				total.breaches = append(total.breaches, v.breaches...)
				for k, n := range v.checked {
					total.checked[k] += n
				}
			})
		})
	}
	t.Log(total)
	for _, k := range kinds {
		if *seeds >= defaultSeeds && total.checked[k] == 0 {
			t.Errorf("no seed checked a fact of the kind %s", k)
		}
	}
}

// A store that forgets what it has acknowledged breaks the rule whatever the rooms do, and the audit must say so.
func TestTheAuditNoticesPlayThatIsLost(t *testing.T) {
	t.Parallel()
	forget := simFault{name: "kill, and lose the logs' ends", strike: func(s *simulation, n *simNode) error {
		time.Sleep(time.Second)
		n.kill()
		s.memory.mu.Lock()
		for _, l := range s.memory.logs {
			if !l.finished {
				l.chunks = l.chunks[:(len(l.chunks)+1)/2]
			}
		}
		s.memory.mu.Unlock()
		_, err := s.replace(n)
		return err
	}}
	var breaches []string
	for _, oneNode := range []uint64{0, 4, 8, 12} {
		synctest.Test(t, func(*testing.T) {
			v, _ := simulate(oneNode, []simFault{forget})
			breaches = append(breaches, v.breaches...)
		})
	}
	for _, k := range []kind{kindState, kindCommand, kindGrant, kindChat, kindOutput} {
		if !slices.ContainsFunc(breaches, regexp.MustCompile(`undone: room \S+ `+string(k)).MatchString) {
			t.Errorf("no %s is reported as undone", k)
		}
	}
}

// A simulation is a service on a fake clock.
type simulation struct {
	memory    *memory
	witness   *witness
	crowd     *crowd
	log       *slog.Logger
	rng       *rand.Rand // for the goroutine that makes the faults
	latency   time.Duration
	hookFails atomic.Bool

	mu    sync.Mutex
	noise *rand.Rand // for all other goroutines
	nodes []*simNode
	text  bytes.Buffer // the log of the faults and of all nodes
}

// simulate runs one seed, with two of the faults. The error has the whole story.
func simulate(seed uint64, faults []simFault) (verdict, error) {
	s := &simulation{
		memory: newMemory(seed%4 != 0), witness: newWitness(),
		rng: rand.New(rand.NewPCG(seed, 1)), noise: rand.New(rand.NewPCG(seed, 2)),
	}
	s.log = s.logger(slog.LevelInfo)
	s.latency = between(s.rng, time.Millisecond, 20*time.Millisecond)
	nodes := 1
	if s.memory.shared {
		nodes = 2 + s.rng.IntN(2)
	}
	for i := range nodes {
		n, err := s.newNode(fmt.Sprintf("ws://node%d/ws", i))
		if err != nil {
			return verdict{}, err
		}
		s.nodes = append(s.nodes, n)
	}
	first := s.rng.IntN(len(tables))
	second := tables[(first+1)%len(tables)]
	s.crowd = startCrowd(s, s.witness, script{
		seed: seed, tables: []client.Match{tables[first], tables[first], second, second},
		pace: 120 * time.Millisecond, patience: 40 * time.Second, calm: s.rng.IntN(10) == 0,
	})
	if s.crowd.calm {
		// These rooms live long enough for the faults to fall around their first regular keyframe.
		time.Sleep(9 * time.Second)
	}

	err := s.strike(faults, 2)
	v, breach := s.crowd.finish(s.memory.open(direct))
	s.crowd.close()
	s.mu.Lock()
	text := s.text.String()
	s.mu.Unlock()
	if err = errors.Join(err, breach); err != nil {
		err = fmt.Errorf("%w\nwith %d nodes and a store up to %v away:\n%s", err, nodes, s.latency, text)
	}
	for _, n := range s.up() {
		n.kill()
	}
	time.Sleep(time.Minute) // The dead nodes' goroutines must end before the bubble does.
	return v, err
}

// strike makes so many faults, each once the service has got over the one before.
func (s *simulation) strike(faults []simFault, times int) error {
	for range times {
		if err := s.settle(); err != nil {
			return err
		}
		f := faults[s.rng.IntN(len(faults))]
		for f.clusterOnly && !s.memory.shared {
			f = faults[s.rng.IntN(len(faults))]
		}
		s.crowd.awaitMoment(s.rng, time.Second)
		victim := s.victim()
		s.log.Info("FAULT: "+f.name, "node", victim.store.id)
		if err := f.strike(s, victim); err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
		s.log.Info("FAULT is over")
	}
	return s.settle()
}

func (s *simulation) settle() error {
	if err := s.crowd.playsOn(); err != nil {
		return err
	}
	return s.crowd.until(func() error {
		for _, n := range s.up() {
			if err := n.hub.Ready(); err != nil || n.hub.Stats().Degraded > 0 {
				return fmt.Errorf("%s has %d degraded rooms, and its readiness is: %w", n.store.id, n.hub.Stats().Degraded, err)
			}
		}
		return nil
	})
}

// victim picks a node, and one with rooms if there is any.
func (s *simulation) victim() *simNode {
	nodes := s.up()
	s.rng.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	return nodes[max(0, slices.IndexFunc(nodes, func(n *simNode) bool { return n.hub.Stats().Rooms > 0 }))]
}

// replace starts a new node at the address of one that has ended.
func (s *simulation) replace(old *simNode) (*simNode, error) {
	n, err := s.newNode(old.url)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.nodes[slices.Index(s.nodes, old)] = n
	return n, nil
}

func (s *simulation) up() []*simNode {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.nodes), func(n *simNode) bool { return n.dead.Load() })
}

func (s *simulation) admins() (admins []admin) {
	for _, n := range s.up() {
		admins = append(admins, n)
	}
	return admins
}

func (s *simulation) urls() (urls []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, n := range s.nodes {
		urls = append(urls, n.url)
	}
	return urls
}

func (s *simulation) dialer() client.Dialer {
	return func(ctx context.Context, url string) (client.Conn, error) {
		time.Sleep(time.Millisecond)
		for _, n := range s.up() {
			if n.url == url {
				return n.accept(ctx)
			}
		}
		return nil, errDead
	}
}

// delay is the time that one message takes between a node and the store.
func (s *simulation) delay() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return between(s.noise, s.latency/10, s.latency)
}

func (s *simulation) coin() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.noise.IntN(2) == 0
}

// logger writes to the text that a failure shows, with times counted from the start.
func (s *simulation) logger(level slog.Leveler) *slog.Logger {
	return slog.New(slog.NewTextHandler(s, &slog.HandlerOptions{Level: level, ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Duration("at", time.Since(s.witness.began))
		}
		return a
	}}))
}

func (s *simulation) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(line)
}
