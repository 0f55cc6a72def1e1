package conformance

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/testbed"
)

// Games are the built-in games, which the server of these tests runs beside the game "script".
var Games = []string{"arena", "blobs", "brawl", "yard", "tanks"}

// Program builds the tickhall command with the games of these tests.
func Program(t *testing.T) string { return Build(t, t.TempDir()) }

// Build is Program for tests that share one build in a folder of their own.
func Build(t testing.TB, dir string) string {
	program := filepath.Join(dir, "tickhall-server")
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", program, "./server")
	build.Dir = folder()
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", build, err, out)
	}
	return program
}

// Serve runs the program as a server, and returns once it takes players.
func Serve(t *testing.T, program, addr, data string, flags ...string) *testbed.Process {
	args := []string{"serve", "--addr", addr, "--admin-addr", "off", "--data", data, "--shutdown-timeout", "1m"}
	p := testbed.Start(t, "the server at "+addr, program, append(args, flags...)...)
	testbed.Until(t, func() error {
		if !strings.Contains(p.Output(), "Play:") {
			return errors.New("the server has not started")
		}
		return nil
	})
	return p
}

func socketAt(addr string) string { return "ws://" + addr + "/ws" }

// A tapper plays the game "script", whose counter adds up the player's taps.
type tapper struct {
	*player
	sum float64
}

func newTapper(t *testing.T, d *Driver, addrs ...string) *tapper {
	p := &tapper{player: d.newPlayer(t)}
	var urls []string
	for _, addr := range addrs {
		urls = append(urls, socketAt(addr))
	}
	p.do("connect", object{"urls": urls, "name": "Ada"})
	p.do("join", object{"game": "script"})
	p.tap()
	p.settle()
	return p
}

// tap doubles the sum and adds one, so that no tap that is lost or repeated can be made up for by another.
func (p *tapper) tap() {
	p.do("send", object{"commands": []any{[]any{"tap", object{"n": p.sum + 1}}}})
	p.sum += p.sum + 1
}

func (p *tapper) settle() {
	p.next("the counter to hold each tap once", func(r report) bool {
		return r.Event == "counter" && matches(object{"n": p.sum}, r.Value)
	})
}

// survive taps just before a fault, during it and after it.
func (p *tapper) survive(fault, mend func()) {
	p.tap()
	fault()
	p.told("drop")
	p.tap()
	mend()
	p.told("reconnect")
	p.tap()
	p.settle()
	p.untold("leave")
	if seen := p.do("look", nil); seen["mismatches"] != 0.0 {
		p.fail("the client's mirror went wrong: %v", seen)
	}
}

func runFaults(t *testing.T, d *Driver, program string) {
	together(t, map[string]func(*testing.T){
		"drops and a kill": func(t *testing.T) {
			addr, data := testbed.FreeAddr(t), t.TempDir()
			server := Serve(t, program, addr, data)
			proxy := testbed.StartProxy(t, addr)
			p := newTapper(t, d, proxy.Addr)
			p.survive(proxy.Cut, proxy.Mend)
			proxy.Deafen()
			p.survive(func() {}, proxy.Mend)
			p.survive(server.Kill, func() { Serve(t, program, addr, data) })
		},
		"a cluster": func(t *testing.T) {
			nats := testbed.StartNATS(t, 1)
			addrs := []string{testbed.FreeAddr(t), testbed.FreeAddr(t)}
			node := func(i int) *testbed.Process {
				return Serve(t, program, addrs[i], t.TempDir(), "--nats", nats.URL(), "--public-url", socketAt(addrs[i]))
			}
			first := node(0)
			p := newTapper(t, d, addrs...)
			second := node(1)
			p.survive(func() { must(t, first.Signal(os.Interrupt)) }, func() {
				_, err := first.Wait()
				must(t, err)
			})
			node(0)
			p.survive(second.Kill, func() {})
		},
	})
}

func runPlay(t *testing.T, d *Driver, program string, length time.Duration) {
	addr := testbed.FreeAddr(t)
	Serve(t, program, addr, t.TempDir())
	tests := map[string]func(*testing.T){}
	for _, name := range Games {
		tests[name] = func(t *testing.T) {
			text, err := exec.Command(program, "types", "--json", "--game", name).Output()
			must(t, err)
			var game schema.Game
			must(t, json.Unmarshal(text, &game))
			play(d.newPlayer(t), addr, &game, length)
		}
	}
	together(t, tests)
}

func play(p *player, addr string, game *schema.Game, length time.Duration) {
	p.do("connect", object{"urls": []string{socketAt(addr)}, "name": "Ada"})
	p.do("join", object{"game": game.Name})
	p.do("call", object{"name": "bots", "params": object{"count": 3}})
	random := rand.New(rand.NewPCG(1, 2))
	for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(250 * time.Millisecond) {
		switch p.do("look", nil)["phase"] {
		case "waiting":
			p.answer(p.order("start", nil))
		case "over":
			p.answer(p.order("rematch", nil))
		}
		var commands []any
		for _, c := range game.Commands {
			if !c.Server {
				commands = append(commands, []any{c.Name, invent(random, c.Fields)})
			}
		}
		p.do("send", object{"commands": commands})
	}
	seen := p.do("look", nil)
	p.Logf("%v", seen)
	// Every client asks for a checksum at least once in five seconds. Half of that allows for a busy machine.
	for key, least := range map[string]float64{"checks": max(length.Seconds()/10, 1), "entities": 1, "ack": length.Seconds() / 2} {
		if got, _ := seen[key].(float64); got < least {
			p.Errorf("%s is %v, want at least %v", key, got, least)
		}
	}
	if seen["mismatches"] != 0.0 {
		p.Errorf("%v checksums differed", seen["mismatches"])
	}
	p.untold("leave")
	for _, r := range p.reports.all() {
		if r.Event == "refusal" && matches(object{"code": "bad_command"}, r.Value) {
			p.Fatalf("the server could not read a command: %v", r.Value)
		}
	}
}

// invent gives values to the fields that steer and aim, and leaves out the rest.
func invent(random *rand.Rand, fields []schema.Field) object {
	value := object{}
	for _, f := range fields {
		switch f.Kind {
		case schema.Vec:
			value[f.Name] = object{"x": 2*random.Float64() - 1, "y": 2*random.Float64() - 1}
		case schema.Angle:
			value[f.Name] = 6 * random.Float64()
		case schema.Bool:
			value[f.Name] = random.IntN(2) == 0
		}
	}
	return value
}
