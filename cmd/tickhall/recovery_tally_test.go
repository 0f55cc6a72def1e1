//go:build unix

package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/testbed"
	"github.com/tickhall/tickhall/net/client"
	"github.com/tickhall/tickhall/testdata/tally"
)

// These need a game that changes or misbehaves, so they run its own binary.
func TestRecoveryOfAGame(t *testing.T) {
	t.Parallel()
	program := compile(t, tallyServer)
	for name, test := range map[string]func(*host){
		"HundredRoomsAndASlowStore": slowShutdown,
		"PatchesWaitForTheDisk":     patchesWait,
		"UpgradeAndRollback":        upgradeAndRollback,
		"CrashThenUpgrade":          crashThenUpgrade,
		"ChangedRules":              changedRules,
		"RoomThatKillsTheProcess":   killerRoom,
		"Panic":                     panickedRoom,
		"OutputsAcrossACrash":       outputsAcrossACrash,
		"Follow":                    followAcrossACrash,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newHost(t, program))
		})
	}
}

const (
	version2     = `TALLY_RULES=[{"Version":2}]`
	bothVersions = `TALLY_RULES=[{},{"Version":2}]`
	changed      = `TALLY_RULES=[{"Changed":true}]`
)

func (w *witness) add(n int16, total int32) {
	w.h.Helper()
	w.send("add", tally.Add{N: n})
	w.total(total)
}

// total waits until the player's commands show, each exactly once.
func (w *witness) total(total int32) {
	w.h.Helper()
	var mine tally.Counter
	w.until(func() bool {
		mine, _ = entity.Mine[tally.Counter](w.View())
		return !w.away && mine.Total >= total
	})
	if mine.Total != total {
		w.h.Fatalf("the total is %d, want %d", mine.Total, total)
	}
}

func (w *witness) runs(version int) {
	w.h.Helper()
	_, got := w.Game()
	if banners := slices.Collect(entity.All[tally.Banner](w.View())); got != version || len(banners) != version-1 {
		w.h.Fatalf("the client has version %d and %d banners, want version %d", got, len(banners), version)
	}
}

// crashBetweenKeyframes leaves a room with a total of 1, and ticks after its last keyframe.
func (h *host) crashBetweenKeyframes() *witness {
	h.serve()
	w := h.witness(client.Match{})
	w.add(1, 1)
	for h.crash(w); h.summary(w.ID()).Last%600 == 0; h.crash(w) {
		h.serve()
		w.seated()
	}
	return w
}

// written waits until the log has all that a client saw, which it has at once
// unless a loaded machine has degraded the room.
func (h *host) written(w *witness) {
	h.Helper()
	testbed.Until(h, func() error {
		if _, err := os.Stat(filepath.Join(h.data, "logs", w.ID()+".thlog")); err != nil || h.summary(w.ID()).Last < w.seen {
			return fmt.Errorf("tick %d is not written", w.seen)
		}
		return nil
	})
}

func (h *host) crash(w *witness) {
	h.written(w)
	h.server.Kill()
	w.dropped()
}

// refuses starts a build that cannot resume the room.
func (h *host) refuses(w *witness, rules, reason string) {
	h.Helper()
	before := h.log(w.ID())
	// On another port, so that the client goes on waiting for its room.
	addr := h.addr
	h.addr = testbed.FreeAddr(h)
	h.serve(rules)
	h.says(h.server, "set aside")
	h.says(h.server, reason)
	other := h.witness(client.Match{})
	other.add(1, 1)
	h.must(other.Leave(h.ctx))
	h.terminate()
	if h.addr = addr; !bytes.Equal(h.log(w.ID()), before) {
		h.Fatal("the log was changed")
	}
}

func slowShutdown(h *host) {
	h.serve("TALLY_SLOW=300ms")
	var witnesses []*witness
	for range 100 {
		witnesses = append(witnesses, h.enter(client.Match{}))
	}
	for _, w := range witnesses {
		w.send("add", tally.Add{N: 1})
	}
	for _, w := range witnesses {
		w.until(func() bool { return w.seen > 0 })
	}
	h.terminate()
	for _, w := range witnesses {
		w.dropped()
		if s := h.summary(w.ID()); s.Torn || s.Finished || s.Last%60 != 0 || s.Last < w.seen || s.Keyframes < 2 {
			h.Fatalf("a client saw tick %d, and its log is %+v", w.seen, s)
		}
	}
	h.verifies(len(witnesses))
	h.serve()
	for _, w := range witnesses {
		w.send("add", tally.Add{N: 1})
	}
	for _, w := range witnesses {
		w.total(2)
	}
}

// On a fast disk a patch that did not wait would rarely be caught ahead of its
// write. Here each write takes long enough, and the kill follows a patch at once.
func patchesWait(h *host) {
	const slow = "TALLY_SLOW=30ms"
	h.serve(slow)
	w := h.witness(client.Match{})
	h.written(w)
	for kills, checked := 0, 0; checked < 3 && (kills < 10 || checked == 0); kills++ {
		w.seated()
		seen := w.seen
		w.until(func() bool { return w.seen > seen+6 })
		checked += h.killAndCheck(w)
		h.serve(slow)
	}
}

func upgradeAndRollback(h *host) {
	h.serve()
	w := h.witness(client.Match{})
	w.add(1, 1)
	h.terminate()
	h.serve(version2)
	w.add(1, 2)
	w.runs(2)
	h.terminate()

	h.refuses(w, "TALLY_RULES=", "version 2")
	h.serve(version2)
	w.add(1, 3)
	w.runs(2)
	h.terminate()
	h.verifies(3, bothVersions)
}

func crashThenUpgrade(h *host) {
	w := h.crashBetweenKeyframes()
	h.refuses(w, version2, "replay only under version 1")
	// A match keeps its rules for as long as the program has them.
	h.serve(bothVersions)
	w.add(1, 2)
	w.runs(1)
	h.terminate()
	h.serve(version2)
	w.add(1, 3)
	w.runs(2)
	h.terminate()
	h.verifies(3, bothVersions)
}

func changedRules(h *host) {
	w := h.crashBetweenKeyframes()
	h.refuses(w, changed, "give the new rules a higher version")
	h.serve()
	w.add(1, 2)

	// A keyframe cannot show the change, so after a clean stop the room goes on.
	h.terminate()
	stopped := h.summary(w.ID()).Last
	h.serve(changed)
	w.add(1, 3)
	h.terminate()
	out := h.exits(h.launch(nil, "replay", "verify", "--json", filepath.Join(h.data, "logs", w.ID()+".thlog")), 1)
	if !strings.Contains(out, fmt.Sprintf(`"first_bad_tick":%d`, stopped+1)) {
		h.Fatalf("the rules changed after tick %d, and verify says %s", stopped, out)
	}
}

func killerRoom(h *host) {
	h.serve()
	innocent := h.witness(client.Match{})
	innocent.add(1, 1)
	// Kills from outside count against no room.
	for range 4 {
		h.crash(innocent)
		h.serve()
	}
	killer := h.witness(client.Match{})
	h.written(killer)
	killer.send("overflow", tally.Overflow{After: 120})
	for crash := range 1 + 3 { // the first run, and three resumes
		if out := h.exits(h.server, 2); !strings.Contains(out, "stack overflow") {
			h.Fatalf("crash %d: %.500s", crash+1, out)
		}
		h.start()
	}
	h.says(h.server, "set aside")
	before := h.log(killer.ID())
	innocent.add(1, 2)
	h.terminate()
	h.serve()
	if h.says(h.server, "set aside"); !bytes.Equal(h.log(killer.ID()), before) {
		h.Fatal("the room was resumed again")
	}
	innocent.add(1, 3)
}

func panickedRoom(h *host) {
	h.serve()
	w := h.witness(client.Match{})
	w.send("panic", nil)
	if err := w.Run(h.ctx); err == nil || h.ctx.Err() != nil {
		h.Fatalf("the room ended with %v", err)
	}
	h.terminate()
	h.serve()
	for listing, err := range h.dial("").Rooms(h.ctx, "") {
		h.Fatalf("after a restart there is the room %+v (%v)", listing, err)
	}
	if out := h.exits(h.launch(nil, "replay", "verify", h.data), 0); !strings.Contains(out, "reproduced the game's panic") {
		h.Fatalf("verify says %s", out)
	}
}

func outputsAcrossACrash(h *host) {
	file := filepath.Join(h.TempDir(), "outputs")
	hook := "TALLY_OUTPUTS=" + file
	h.serve(hook, "TALLY_DIE=1")
	w := h.witness(client.Match{})
	w.add(5, 5)
	w.send("pay", nil)
	h.exits(h.server, 9)
	h.serve(hook)
	w.add(1, 6)
	w.send("pay", nil)
	w.add(1, 7)
	h.must(w.Leave(h.ctx))
	var lines []string
	read := func() error {
		data, err := os.ReadFile(file)
		if lines = strings.Split(strings.TrimSpace(string(data)), "\n"); err == nil && len(lines) < 3 {
			err = fmt.Errorf("the hook has had %q", lines)
		}
		return err
	}
	testbed.Until(h, read)
	h.terminate()
	h.serve(hook)
	h.terminate()
	h.verifies(1, hook)
	h.must(read())
	if len(lines) != 3 || lines[0] != lines[1] || !strings.HasSuffix(lines[0], `{"total":5}`) || !strings.HasSuffix(lines[2], `{"total":6}`) {
		h.Fatalf("the hook has had %q", lines)
	}
}

func followAcrossACrash(h *host) {
	h.admin = testbed.FreeAddr(h)
	h.serve()
	w := h.witness(client.Match{})
	follow := func(args ...string) *testbed.Process {
		return h.launch(nil, append([]string{"replay", "follow", w.ID(), "--json", "--url", h.addr}, args...)...)
	}
	if out := h.exits(follow("--data", h.TempDir()), 1); !strings.Contains(out, "admin") {
		h.Fatalf("following without the admin's right: %s", out)
	}
	follower := follow("--admin-url", h.admin, "--admin-token", adminToken)
	h.says(follower, "following room")
	w.add(1, 1)
	h.crash(w)
	h.serve()
	testbed.Until(h, func() error {
		if strings.Count(follower.Output(), "following room") < 2 {
			return fmt.Errorf("the follower is not back: %s", follower.Output())
		}
		return w.Poll()
	})
	w.add(1, 2)
	h.must(w.Leave(h.ctx))
	if out := h.exits(follower, 0); !strings.Contains(out, `"streams":2,"ok":true`) {
		h.Fatalf("the follower says %s", out)
	}

	w = h.witness(client.Match{})
	follower = follow("--admin-url", h.admin, "--admin-token", adminToken)
	h.says(follower, "following room")
	// Another room moves the server's global on, and not the follower's.
	other := h.witness(client.Match{})
	other.send("leak", nil)
	other.total(1)
	w.send("leak", nil)
	if out := h.exits(follower, 1); !strings.Contains(out, `"first_bad_tick"`) {
		h.Fatalf("the follower says %s", out)
	}
}
