package conformance

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/tickhall/tickhall/internal/wire"
)

type line struct{ where, text string }

// A library is all that the files of scripts hold.
type library struct {
	scripts, macros map[string][]line
	variables       map[string]string
}

func load(t *testing.T) *library {
	lib := &library{map[string][]line{}, map[string][]line{}, map[string]string{"long": strings.Repeat("x", 3000)}}
	files, err := filepath.Glob(filepath.Join(folder(), "*.txt"))
	must(t, err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		must(t, err)
		var into map[string][]line
		var name string
		for i, text := range strings.Split(string(text), "\n") {
			switch verb, rest := word(text); verb {
			case "", "#":
			case "let":
				key, value := word(rest)
				lib.variables[key] = value
			case "script":
				into, name = lib.scripts, strings.TrimSuffix(filepath.Base(file), ".txt")+": "+rest
			case "define":
				into, name = lib.macros, rest
			default:
				into[name] = append(into[name], line{fmt.Sprintf("%s:%d: ", filepath.Base(file), i+1), text})
			}
		}
	}
	if len(lib.scripts) == 0 {
		t.Fatalf("%s has no scripts", folder())
	}
	return lib
}

func word(text string) (first, rest string) {
	first, rest, _ = strings.Cut(strings.TrimSpace(text), " ")
	return first, strings.TrimSpace(rest)
}

func runScripts(t *testing.T, d *Driver) {
	lib := load(t)
	// A few at a time, or a slow runtime's first seconds would pass for a silent link.
	turns := make(chan struct{}, 6)
	tests := map[string]func(*testing.T){}
	for name, lines := range lib.scripts {
		tests[name] = func(t *testing.T) {
			turns <- struct{}{}
			defer func() { <-turns }()
			s := &script{nodes: startNodes(t), player: d.newPlayer(t), library: lib, open: map[string]int{}}
			s.run(lines, "", "")
			if left := s.messages.all(); len(left) > 0 {
				s.fail("the client also sent %v", left[0].parts)
			}
		}
	}
	together(t, tests)
}

// A script is one that is being played.
type script struct {
	*player
	*nodes
	*library
	open map[string]int // the latest order of each name
	conn *conn          // that the latest message came on
	sent []any          // the latest message, as it came
	id   any            // of the latest request

	// While rate is set, count messages have come since start.
	rate, burst, count float64
	start              time.Time
}

func (s *script) run(lines []line, caller, argument string) {
	var expand func(name string) string
	expand = func(name string) string {
		switch name {
		case "a", "b", "c":
			return s.url + name + "/ws"
		case "1":
			return argument
		}
		return os.Expand(s.variables[name], expand)
	}
	for _, l := range lines {
		s.where = caller + l.where
		verb, rest := word(os.Expand(l.text, expand))
		if macro, ok := s.macros[verb]; ok {
			s.run(macro, s.where, rest)
		} else if !s.program(verb, rest) && !s.expect(verb, rest) && !s.serve(verb, rest) {
			s.fail("unknown step %q", verb)
		}
	}
}

// value joins the objects in a row, so that a script can vary one that it has named.
func (s *script) value(text string) (value any) {
	for d := json.NewDecoder(strings.NewReader(text)); d.More(); {
		var next any
		if err := d.Decode(&next); err != nil {
			s.fail("%v in %s", err, text)
		}
		if base, ok := value.(object); ok {
			maps.Copy(base, next.(object))
		} else {
			value = next
		}
	}
	return value
}

func (s *script) number(text string) float64 {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil {
		s.fail("%v", err)
	}
	return n
}

func (s *script) compare(pattern string, got any) {
	if pattern != "" && !matches(s.value(pattern), got) {
		text, _ := json.Marshal(got) // It came from JSON.
		s.fail("got %s, want %s", text, pattern)
	}
}

// program takes the steps that are between the client and the program that uses it.
func (s *script) program(verb, text string) bool {
	name, rest := word(text)
	switch verb {
	case "do":
		args, _ := s.value(rest).(object)
		s.open[name] = s.order(name, args)
	case "flood":
		var commands []any
		for n := range int(s.number(rest)) {
			commands = append(commands, []any{name, object{"n": n + 1}})
		}
		s.do("send", object{"commands": commands})
	case "ok":
		r := s.answer(s.open[name])
		if r.Error != "" {
			s.fail("%s failed with %s: %s", name, r.Error, r.Message)
		}
		s.compare(rest, r.Value)
	case "fails":
		if r := s.answer(s.open[name]); r.Error == "" || r.Error != cmp.Or(rest, r.Error) {
			s.fail("%s gave %+v, want the error %s", name, r, rest)
		}
	case "pending":
		if r, ok := s.reports.take(func(r report) bool { return r.ID == s.open[name] }); ok {
			s.fail("%s gave %+v too soon", name, r)
		}
	case "told":
		s.compare(rest, s.told(name))
	case "eventually":
		pattern := s.value(rest)
		s.next(text, func(r report) bool { return r.Event == name && matches(pattern, r.Value) })
	case "untold":
		s.untold(name)
	default:
		return false
	}
	return true
}

func (s *script) receive() []any {
	var m message
	s.wait("a message", func() (ok bool) {
		m, ok = s.messages.take(func(message) bool { return true })
		return ok
	})
	// Counting from the start makes a delay in this process no fault of the client's.
	if s.count++; s.rate > 0 && s.count > s.burst+s.rate*m.at.Sub(s.start).Seconds() {
		s.fail("%v messages came within %v", s.count, m.at.Sub(s.start))
	}
	s.conn, s.sent = m.conn, m.sent
	return m.parts
}

// expect takes the steps that check what the client sends.
func (s *script) expect(verb, text string) bool {
	first, rest := word(text)
	switch verb {
	case "request":
		method, params := word(rest)
		got := s.receive()
		s.compare(fmt.Sprintf(`[1, "*", %q, %s]`, method, cmp.Or(params, `"*"`)), got)
		if s.id = got[1]; first != "*" && s.conn.node != first {
			s.fail("%s came to node %s, want %s", method, s.conn.node, first)
		}
	case "hello":
		s.compare(text, s.conn.hello)
	case "<":
		s.compare(text, s.receive())
	case "sent":
		s.compare(text, s.sent)
	case "commands":
		least, most, _ := strings.Cut(first, "-")
		n := 1.0
		for last := s.value(rest); !matches(last, s.receive()); {
			n++
		}
		if n < s.number(least) || n > s.number(cmp.Or(most, least)) {
			s.fail("%v commands came, want %s", n, first)
		}
	case "rate":
		s.rate, s.burst, s.count, s.start = s.number(first), s.number(rest), 0, time.Now()
	case "quiet":
		time.Sleep(time.Duration(s.number(first)) * time.Millisecond)
		if got := s.messages.all(); len(got) > 0 {
			s.fail("the client sent %v", got[0].parts)
		}
	case "closed":
		s.wait("the connection to end", func() bool { return s.conn.closed.Load() != 0 })
		if code := s.conn.closed.Load(); (code == wire.CloseLeft) != (first == "leaving") {
			s.fail("the client closed with code %d, and should be %s", code, first)
		}
	default:
		return false
	}
	return true
}

// serve takes the servers' own steps.
func (s *script) serve(verb, text string) bool {
	first, rest := word(text)
	switch verb {
	case "welcome":
		s.mu.Lock()
		defer s.mu.Unlock()
		s.welcome = s.value(text).(object)
	case "down", "up":
		s.mu.Lock()
		defer s.mu.Unlock()
		s.down[first] = verb == "down"
	case "result":
		s.conn.send([]any{wire.OpResult, s.id, s.value(text)})
	case "error":
		parts := []any{wire.OpError, s.id, first, "the script says no"}
		if rest != "" {
			parts = append(parts, s.value(rest))
		}
		s.conn.send(parts)
	case "notice":
		s.conn.send([]any{wire.OpNotice, first, s.value(rest)})
	case ">":
		s.conn.send(s.value(text))
	case "close":
		go s.conn.Close(websocket.StatusCode(s.number(first)), rest)
	case "cut":
		_ = s.conn.CloseNow() // An error means that it is closed.
	case "freeze":
		s.conn.frozen.Store(true)
	default:
		return false
	}
	return true
}
