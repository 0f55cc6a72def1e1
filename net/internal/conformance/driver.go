// Package conformance holds every client to one behaviour. It plays the scripts in testdata/exchanges to a client,
// and runs it against real servers. The README in that folder specifies the scripts, and the driver through which a
// client in any language takes part.
package conformance

import (
	"bufio"
	"encoding/json"
	"io"
	"maps"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tickhall/tickhall/internal/testbed"
)

// A Driver is a running program that makes clients and works them as it is told.
type Driver struct {
	ordering sync.Mutex
	orders   *json.Encoder

	mu sync.Mutex

	lastID  int
	players map[int]*player
	output  strings.Builder
	ended   chan struct{}
}

// Start runs a driver until the test ends.
func Start(t *testing.T, cmd *exec.Cmd) *Driver {
	t.Helper()
	orders, err := cmd.StdinPipe()
	must(t, err)
	reports, err := cmd.StdoutPipe()
	must(t, err)
	cmd.Stderr = cmd.Stdout
	must(t, cmd.Start())
	d := Attach(t, orders, reports)
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // It may have ended already.
		_ = cmd.Wait()
	})
	return d
}

// Attach is Start for a driver that is reached in some other way.
func Attach(t *testing.T, orders io.Writer, reports io.Reader) *Driver {
	d := &Driver{orders: json.NewEncoder(orders), players: map[int]*player{}, ended: make(chan struct{})}
	go d.read(reports)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the driver printed:\n%s", d.Output())
		}
	})
	return d
}

// Output is what the driver has printed beside its reports.
func (d *Driver) Output() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.output.String()
}

// Run puts a client through the scripts and the faults, and has it play each built-in game for so long, all at once.
func Run(t *testing.T, d *Driver, play time.Duration) { RunWith(t, d, Program(t), play) }

// RunWith is Run for a test that has built the server.
func RunWith(t *testing.T, d *Driver, program string, play time.Duration) {
	tests := map[string]func(*testing.T){
		"scripts": func(t *testing.T) { runScripts(t, d) },
		"faults":  func(t *testing.T) { runFaults(t, d, program) },
	}
	if play > 0 {
		tests["play"] = func(t *testing.T) { runPlay(t, d, program, play) }
	}
	together(t, tests)
}

// together runs subtests at once. They mostly wait, so the limit that t.Parallel sets by CPUs does not suit them.
func together(t *testing.T, tests map[string]func(*testing.T)) {
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func folder() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "../../../testdata/exchanges")
}

type object = map[string]any

// A report answers the order with its ID, or tells of an event.
type report struct {
	Client, ID            int
	Event, Error, Message string
	Value                 any
}

func (d *Driver) read(reports io.Reader) {
	defer close(d.ended)
	for lines := bufio.NewScanner(reports); lines.Scan(); {
		var r report
		err := json.Unmarshal(lines.Bytes(), &r)
		d.mu.Lock()
		p := d.players[r.Client]
		if err != nil || p == nil {
			d.output.WriteString(lines.Text() + "\n")
		}
		d.mu.Unlock()
		if p != nil {
			p.reports.add(r)
		}
	}
}

// A mailbox keeps what has come until a test takes it.
type mailbox[T any] struct {
	mu    sync.Mutex
	items []T
}

func (m *mailbox[T]) add(item T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.items = append(m.items, item)
}

func (m *mailbox[T]) all() []T {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.items)
}

func (m *mailbox[T]) take(match func(T) bool) (item T, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if i := slices.IndexFunc(m.items, match); i >= 0 {
		item, ok = m.items[i], true
		m.items = slices.Delete(m.items, i, i+1)
	}
	return item, ok
}

// A player is one of a driver's clients.
type player struct {
	*testing.T
	driver  *Driver
	number  int
	reports mailbox[report]
	// where names the step of the test, for its failures.
	where string
}

func (d *Driver) newPlayer(t *testing.T) *player {
	d.mu.Lock()
	defer d.mu.Unlock()
	p := &player{T: t, driver: d, number: len(d.players) + 1}
	d.players[p.number] = p
	t.Cleanup(func() { p.order("close", nil) })
	return p
}

func (p *player) fail(format string, args ...any) {
	p.Helper()
	p.Fatalf("%s"+format+"\nreports not yet taken: %+v", slices.Concat([]any{p.where}, args, []any{p.reports.all()})...)
}

func (p *player) order(name string, args object) (id int) {
	d := p.driver
	d.mu.Lock()
	d.lastID++
	id = d.lastID
	d.mu.Unlock()
	order := object{"client": p.number, "id": id, "do": name}
	maps.Copy(order, args)
	d.ordering.Lock()
	defer d.ordering.Unlock()
	_ = d.orders.Encode(order) // Whoever waits for the answer finds that the driver has ended.
	return id
}

func (p *player) wait(what string, done func() bool) {
	p.Helper()
	for deadline := time.Now().Add(testbed.Patience); !done(); {
		select {
		case <-p.driver.ended:
			p.fail("the driver ended before %s", what)
		case <-time.After(10 * time.Millisecond):
		}
		if time.Now().After(deadline) {
			p.fail("waited %v for %s", testbed.Patience, what)
		}
	}
}

func (p *player) next(what string, match func(report) bool) (r report) {
	p.Helper()
	p.wait(what, func() (ok bool) {
		r, ok = p.reports.take(match)
		return ok
	})
	return r
}

func (p *player) answer(id int) report {
	p.Helper()
	return p.next("an answer", func(r report) bool { return r.ID == id })
}

func (p *player) told(event string) any {
	p.Helper()
	return p.next("the event "+event, func(r report) bool { return r.Event == event }).Value
}

func (p *player) untold(event string) {
	p.Helper()
	if r, ok := p.reports.take(func(r report) bool { return r.Event == event }); ok {
		p.fail("the client told of %s: %v", event, r.Value)
	}
}

// do gives an order that must succeed.
func (p *player) do(name string, args object) object {
	p.Helper()
	r := p.answer(p.order(name, args))
	if r.Error != "" {
		p.fail("%s failed with %s: %s", name, r.Error, r.Message)
	}
	value, _ := r.Value.(object)
	return value
}
