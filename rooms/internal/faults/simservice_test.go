package faults

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickhall/tickhall/net/client"
)

// A simulation is a service on a fake clock.
type simulation struct {
	memory    *memory
	witness   *witness
	log       *slog.Logger
	rng       *rand.Rand // for the goroutine that makes the faults
	latency   time.Duration
	hookFails atomic.Bool

	mu    sync.Mutex
	noise *rand.Rand // for all other goroutines
	nodes []*simNode
	text  bytes.Buffer // the log of the faults and of all nodes
}

// newSimulation starts one node for every fourth seed, and otherwise a cluster.
func newSimulation(seed uint64) (*simulation, error) {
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
			return nil, err
		}
		s.nodes = append(s.nodes, n)
	}
	return s, nil
}

// end stops the nodes, and adds the whole story to an error.
func (s *simulation) end(err error) error {
	if s.mu.Lock(); err != nil {
		err = fmt.Errorf("%w\nwith %d nodes and a store up to %v away:\n%s", err, len(s.nodes), s.latency, &s.text)
	}
	s.mu.Unlock()
	for _, n := range s.up() {
		n.kill()
	}
	time.Sleep(time.Minute) // The dead nodes' goroutines must end before the bubble does.
	return err
}

// strike makes one of the faults, and returns when its cause has passed.
func (s *simulation) strike(faults []simFault) error {
	f := faults[s.rng.IntN(len(faults))]
	for f.clusterOnly && !s.memory.shared {
		f = faults[s.rng.IntN(len(faults))]
	}
	victim := s.victim()
	s.log.Info("FAULT: "+f.name, "node", victim.store.id)
	if err := f.strike(s, victim); err != nil {
		return fmt.Errorf("%s: %w", f.name, err)
	}
	s.log.Info("FAULT is over")
	return nil
}

// healthy is nil once the nodes have got over a fault.
func (s *simulation) healthy() error {
	for _, n := range s.up() {
		if err := n.hub.Ready(); err != nil || n.hub.Stats().Degraded > 0 {
			return fmt.Errorf("%s has %d degraded rooms, and its readiness is: %w", n.store.id, n.hub.Stats().Degraded, err)
		}
	}
	return nil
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
