//go:build unix && !race && rolling

package cluster_test

import (
	"flag"
	"net/http"
	"slices"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/testbed"
	"github.com/tickhall/tickhall/net/client"
	"github.com/tickhall/tickhall/rooms"
	"github.com/tickhall/tickhall/rooms/cluster"
	"github.com/tickhall/tickhall/sim/games/yard"
	"github.com/tickhall/tickhall/testdata/tally"
)

var earlier = flag.String("from", "", "the path of an earlier release's tickhall binary")

// This needs a program that a fresh clone lacks:
//
//	go test -tags rolling ./rooms/cluster -run FromARelease -from /path/to/tickhall
func TestRollingDeployFromARelease(t *testing.T) {
	if *earlier == "" {
		t.Fatal("name an earlier release's tickhall binary with -from")
	}
	for name, retire := range map[string]func(*testing.T, *node){
		"drain":   func(t *testing.T, n *node) { n.drain(t); runs(t, 0, n); n.stop(t) },
		"SIGTERM": func(t *testing.T, n *node) { n.stop(t) },
	} {
		t.Run(name, func(t *testing.T) {
			const matches = 9
			s := &service{t: t, nats: testbed.StartNATS(t, 3)}
			// The release sets NATS up, so the test looks into it only afterwards.
			var old []*node
			var addrs, urls []string
			for range 3 {
				old = append(old, serveWith(t, *earlier, nil, "--nats", s.nats.URL()))
				addrs = append(addrs, testbed.FreeAddr(t))
				urls = append(urls, old[len(old)-1].url, wsURL(addrs[len(addrs)-1]))
			}
			c := gather(t, matches, 3, func(i int) []string { return slices.Concat(urls[i%3*2:], urls[:i%3*2]) })
			guest, world := dial(t, "", urls...), client.Match{Game: "yard", Name: "home"}
			asleep := try(guest.JoinOrCreate(t.Context(), world)).must(t)
			check(t, asleep.Leave(t.Context()))
			runs(t, matches, old...)
			s.store = open(t, cluster.Config{URL: s.nats.URL()})

			for i, n := range old {
				s.add(tally.Variant{}, at(addrs[i])...)
				c.playsOn()
				retire(t, n)
				c.playsOn()
				runs(t, matches, slices.Concat(old[i+1:], s.nodes)...)
			}
			t.Logf("the longest wait for a patch was %v", c.longestGap())

			awake := try(guest.JoinOrCreate(t.Context(), world)).must(t)
			check(t, awake.Until(t.Context(), func() bool { return awake.View().Tick() > 0 }))
			if me, _ := entity.Mine[yard.Walker](awake.View()); awake.ID() != asleep.ID() || me.New {
				t.Errorf("the guest left the yard %s, and is in %s as %+v", asleep.ID(), awake.ID(), me)
			}
			for _, n := range s.nodes {
				if slices.ContainsFunc(n.rooms(t), func(r rooms.Info) bool { return r.ID == awake.ID() }) {
					n.call(t, http.MethodPost, "/api/rooms/"+awake.ID()+"/close")
				}
			}
			c.leaveHavingLostNothing(s)
		})
	}
}
