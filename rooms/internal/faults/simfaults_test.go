package faults

import (
	"context"
	"errors"
	"sync"
	"time"
)

// A simFault strikes a node, or the store, and returns when its cause has passed.
type simFault struct {
	name        string
	clusterOnly bool
	strike      func(*simulation, *simNode) error
}

// Kills stand in the list more than once, since they are what can undo the most.
var singleFaults = []simFault{
	{"kill", false, kill},
	{"kill", false, kill},
	{"kill", false, kill},
	{"stop", false, stop},
	{"drain", true, drain},
	{"pause", false, pause},
	{"cut from the store", true, cut},
	{"cut from the store", true, cut},
	{"a wrong verdict on a lease", true, condemn},
	{"election in the store", true, election},
	{"slow appends", false, slowAppends},
	{"writes that are stored and fail", false, lostAnswers},
	{"clients' links break", false, breakLinks},
	{"the output hook fails", false, failHook},
}

// Nothing that is not stored is shown in these cases, so rooms must come through them too.
var doubleFaults = []simFault{
	{"kill, and kill again while rooms are resumed", false, killTwice},
	{"cut from the store, with a kill", true, withAKill(cut)},
	{"election in the store, with a kill", true, withAKill(election)},
	{"slow appends, with a kill", true, withAKill(slowAppends)},
	{"writes that are stored and fail, with a kill", true, withAKill(lostAnswers)},
}

// lasts waits for up to the longest time that a fault may take.
func (s *simulation) lasts(longest time.Duration) {
	time.Sleep(between(s.rng, time.Millisecond, longest))
}

func kill(s *simulation, n *simNode) error {
	n.kill()
	s.lasts(2 * leaseTime)
	_, err := s.replace(n)
	return err
}

func killTwice(s *simulation, n *simNode) error {
	n.kill()
	if s.memory.shared {
		time.Sleep(leaseTime)
	}
	if _, err := s.replace(n); err != nil {
		return err
	}
	s.lasts(300 * time.Millisecond)
	next := s.victim()
	s.log.Info("FAULT: the second kill", "node", next.store.id)
	return kill(s, next)
}

func stop(s *simulation, n *simNode) error {
	if err := n.stop(); err != nil {
		return err
	}
	s.lasts(500 * time.Millisecond)
	_, err := s.replace(n)
	return err
}

func drain(s *simulation, n *simNode) error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	if _, err := n.hub.Drain(ctx); err != nil {
		return err
	}
	return stop(s, n)
}

func pause(s *simulation, n *simNode) error {
	n.awake.shut()
	n.store.setSilent(true)
	s.lasts(4 * leaseTime)
	n.store.setSilent(false)
	n.awake.open()
	return nil
}

func cut(s *simulation, n *simNode) error {
	n.linked.shut()
	n.store.setSilent(true)
	s.lasts(4 * leaseTime)
	n.store.setSilent(n.dead.Load())
	n.linked.open()
	return nil
}

func condemn(s *simulation, n *simNode) error {
	n.store.setCondemned(true)
	defer n.store.setCondemned(false)
	s.lasts(time.Second)
	return nil
}

// withAKill kills a node, which may be the same, during another fault or soon after it.
func withAKill(strike func(*simulation, *simNode) error) func(*simulation, *simNode) error {
	return func(s *simulation, n *simNode) error {
		victim, after := s.victim(), between(s.rng, 0, 2*leaseTime)
		var killing sync.WaitGroup
		killing.Go(func() {
			time.Sleep(after)
			s.log.Info("FAULT: the kill", "node", victim.store.id)
			victim.kill()
		})
		err := strike(s, n)
		killing.Wait()
		_, restart := s.replace(victim)
		return errors.Join(err, restart)
	}
}

// In an election nobody reaches the store, but nodes hear each other and no lease runs out.
func election(s *simulation, _ *simNode) error {
	for _, n := range s.up() {
		n.linked.shut()
		defer n.linked.open()
	}
	s.lasts(7 * time.Second)
	return nil
}

func slowAppends(s *simulation, n *simNode) error {
	n.slowBy.Store(int64(between(s.rng, 50*time.Millisecond, time.Second)))
	defer n.slowBy.Store(0)
	s.lasts(2 * time.Second)
	return nil
}

func lostAnswers(s *simulation, n *simNode) error {
	n.losesAnswer.Store(true)
	defer n.losesAnswer.Store(false)
	s.lasts(2 * time.Second)
	return nil
}

func breakLinks(_ *simulation, n *simNode) error {
	n.severLinks()
	return nil
}

// The hook takes each output and then reports an error, so it gets that output again.
func failHook(s *simulation, _ *simNode) error {
	s.hookFails.Store(true)
	defer s.hookFails.Store(false)
	s.lasts(2 * time.Second)
	return nil
}
