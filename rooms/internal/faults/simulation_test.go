package faults

import (
	"errors"
	"flag"
	"fmt"
	"regexp"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickhall/tickhall/net/client"
)

var (
	seeds     = flag.Uint64("seeds", defaultSeeds, "how many seeds the simulation runs")
	firstSeed = flag.Uint64("seed", 0, "the first of them")
)

// A seed fixes the service, the faults and each player's script. It does not fix
// the order of goroutines or the client's pauses, so a rare failure may need -count:
//
//	go test ./rooms/internal/faults -run 'Simulation$' -seed 17 -seeds 1 -count 50
func TestSimulation(t *testing.T) {
	t.Parallel()
	total := verdict{checked: map[kind]int{}}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				v, err := simulate(seed, slices.Concat(singleFaults, doubleFaults))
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

// simulate runs one seed, with two of the faults. The second comes once the service has got over the first.
func simulate(seed uint64, faults []simFault) (verdict, error) {
	s, err := newSimulation(seed)
	if err != nil {
		return verdict{}, err
	}
	first := s.rng.IntN(len(tables))
	second := tables[(first+1)%len(tables)]
	c := startCrowd(s, s.witness, script{
		seed: seed, tables: []client.Match{tables[first], tables[first], second, second},
		pace: 120 * time.Millisecond, patience: 40 * time.Second, calm: s.rng.IntN(10) == 0,
	})
	if c.calm {
		// These rooms live long enough for the faults to fall around their first regular keyframe.
		time.Sleep(9 * time.Second)
	}
	err = c.playsOn()
	for i := 0; i < 2 && err == nil; i++ {
		c.awaitMoment(s.rng, time.Second)
		err = errors.Join(s.strike(faults), c.playsOn(), c.until(s.healthy))
	}
	v, breach := c.finish(s.memory.open(direct))
	c.close()
	return v, s.end(errors.Join(err, breach))
}

// In these seeds a fault falls on a party that is being joined, on a match's booking,
// on its news, or on the answers to its joins. Most seeds hit none of those.
var rareQueueSeeds = []uint64{55, 63, 65, 97, 98, 141, 220, 337, 2090}

// A queue's seeds cost more, so it gets a quarter as many.
func TestSimulationOfAQueue(t *testing.T) {
	t.Parallel()
	var all []uint64
	for i := range (*seeds + 3) / 4 {
		all = append(all, *firstSeed+i)
	}
	if *seeds == defaultSeeds {
		all = append(all, rareQueueSeeds...)
	}
	for _, seed := range all {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, err := newSimulation(seed)
				if err != nil {
					t.Fatal(err)
				}
				tournament := startTournament(s, s.witness, seed, 12, 3*time.Second, time.Minute)
				s.lasts(4 * time.Second)
				if err := s.end(errors.Join(s.strike(singleFaults), tournament.finish())); err != nil {
					t.Error(err)
				}
			})
		})
	}
}
