package client_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/net/client"
)

// These tests run on a fake clock against scripted nodes, for what a healthy server does not do on demand.

// A script answers every request but hello.
type script func(c *scripted, r wire.Request)

type scripted struct {
	url    string
	script script
	down   chan []byte
	closed chan struct{}
	once   sync.Once
	code   int
}

func (s script) dial(_ context.Context, url string) (client.Conn, error) {
	if url == "dead" {
		return nil, errors.New("connection refused")
	}
	return &scripted{url: url, script: s, down: make(chan []byte, 100), closed: make(chan struct{})}, nil
}

func (c *scripted) say(msg []byte, err error) {
	if err != nil {
		panic(err)
	}
	c.down <- msg
}

func (c *scripted) refuse(r wire.Request, code string, to *wire.Redirect) {
	c.say(wire.AppendError(nil, r.ID, &wire.Error{Code: code, Redirect: to}), nil)
}

const scriptedSchema = `{"entities":[{"name":"Counter","fields":[{"name":"count","kind":"uint32"}]}],"commands":[{"name":"jump"}]}`

func (c *scripted) seat(r wire.Request) {
	c.say(wire.AppendResult(nil, r.ID, wire.Joined{Room: "r", Player: 1, ResumeToken: "token", Schema: []byte(scriptedSchema)}))
	c.say(pack.Marshal([]any{wire.OpSnapshot, 60, 0, 0, false, []int{1, 0, 5}, []int{}}))
}

func (c *scripted) Read() ([]byte, error) {
	select {
	case msg := <-c.down:
		if msg == nil {
			return nil, &client.CloseError{Code: c.code}
		}
		return msg, nil
	case <-c.closed:
		return nil, io.ErrClosedPipe
	}
}

func (c *scripted) Write(msg []byte) error {
	if m, _ := wire.Open(msg); m.Op == wire.OpRequest {
		if r, _ := m.ReadRequest(); r.Method == wire.MethodHello {
			c.say(wire.AppendResult(nil, r.ID, wire.Welcome{Token: "guest"}))
		} else {
			c.script(c, r)
		}
	}
	return nil
}

func (c *scripted) Close(int, string) { c.once.Do(func() { close(c.closed) }) }

func joinScripted(t *testing.T, s script) (*client.Room, error) {
	c, err := client.Dial(t.Context(), client.Config{URLs: []string{"seed"}, Dial: s.dial})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c.JoinOrCreate(t.Context(), client.Match{})
}

func TestRedirects(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var trail []string
		start := time.Now()
		room, err := joinScripted(t, func(c *scripted, r wire.Request) {
			var params struct {
				Ticket string `json:"ticket"`
			}
			_ = pack.Unmarshal(r.Params, &params)
			switch trail = append(trail, c.url+" "+r.Method+" "+params.Ticket); c.url {
			case "seed":
				c.refuse(r, wire.CodeRedirect, &wire.Redirect{URL: "a", Ticket: "1"})
			case "a":
				c.seat(r)
				c.say(wire.AppendNotice(nil, wire.NoticeRedirect, wire.Redirect{URL: "b"}))
				c.code = wire.CloseRetry
				c.say(nil, nil)
			case "b":
				c.refuse(r, wire.CodeRedirect, &wire.Redirect{URL: "c", Ticket: "2"})
			default:
				c.seat(r)
			}
		})
		if err == nil {
			err = room.Until(t.Context(), func() bool { return room.Stats().Reconnects == 1 })
		}
		want := []string{"seed joinOrCreate ", "a joinOrCreate 1", "b resume ", "c resume 2"}
		if err != nil || !slices.Equal(trail, want) || time.Since(start) > 0 {
			t.Errorf("after %v: %q, %v", time.Since(start), trail, err)
		}
	})
}

func TestARedirectLoopEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		asked := 0
		_, err := joinScripted(t, func(c *scripted, r wire.Request) {
			asked++
			c.refuse(r, wire.CodeRedirect, &wire.Redirect{URL: "again"})
		})
		if !errors.Is(err, client.ErrUnavailable) || asked != 13 {
			t.Errorf("asked %d times: %v", asked, err)
		}
	})
}

func TestAJoinWaitsOutADeadNode(t *testing.T) {
	for dead, want := range map[time.Duration]error{4 * time.Second: nil, time.Hour: client.ErrUnavailable} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			_, err := joinScripted(t, func(c *scripted, r wire.Request) {
				if bytes.Contains(r.Params, []byte("ticket")) {
					t.Error("the dead node's ticket came back")
				}
				if time.Since(start) < dead {
					c.refuse(r, wire.CodeRedirect, &wire.Redirect{URL: "dead", Ticket: "1"})
				} else {
					c.seat(r)
				}
			})
			if !errors.Is(err, want) {
				t.Errorf("with a node listed for %v: got %v, want %v", dead, err, want)
			}
		})
	}
}

func TestSilenceIsADropAndUnavailableIsWaitedOutForAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		var tries []time.Duration
		room, err := joinScripted(t, func(c *scripted, r wire.Request) {
			if r.Method == wire.MethodResume && time.Since(start) < time.Minute {
				tries = append(tries, time.Since(start))
				c.refuse(r, wire.CodeUnavailable, nil)
			} else {
				c.seat(r)
			}
		})
		if err == nil {
			err = room.Until(t.Context(), func() bool { return room.Stats().Reconnects == 1 })
		}
		if err != nil || tries[0] < 2*time.Second || tries[0] > 2600*time.Millisecond {
			t.Fatalf("tried at %v: %v", tries, err)
		}
		gaps := map[time.Duration]bool{}
		for i := 1; i < len(tries); i++ {
			if gaps[tries[i]-tries[i-1]] = true; tries[i]-tries[i-1] > 500*time.Millisecond {
				t.Fatalf("waited %v", tries[i]-tries[i-1])
			}
		}
		if len(gaps) < 100 || len(tries) > 350 {
			t.Errorf("%d tries with %d different waits", len(tries), len(gaps))
		}
	})
}

func TestARoomThatStaysUnavailableIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		room, err := joinScripted(t, func(c *scripted, r wire.Request) {
			if r.Method == wire.MethodResume {
				c.refuse(r, wire.CodeUnavailable, nil)
			} else {
				c.seat(r)
			}
		})
		if err == nil {
			ctx, cancel := context.WithTimeout(t.Context(), 65*time.Second)
			defer cancel()
			err = room.Run(ctx)
		}
		if !errors.Is(err, client.ErrUnavailable) || time.Since(start) < time.Minute {
			t.Errorf("after %v: %v", time.Since(start), err)
		}
	})
}

func TestARoomThatIsNeverPolledIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		room, err := joinScripted(t, func(c *scripted, r wire.Request) {
			c.seat(r)
			unknown, _ := wire.AppendNotice(nil, "unknown", make([]byte, 1<<20))
			for range 40 {
				c.say(unknown, nil)
			}
		})
		if synctest.Wait(); err == nil {
			err = room.Poll()
		}
		if !errors.Is(err, client.ErrBacklog) {
			t.Errorf("got %v", err)
		}
	})
}

func FuzzServer(f *testing.F) {
	for _, seed := range []any{
		[]any{wire.OpPatch, 3, 1, 0, []int{1, 8, 2}, []int{1, 1, 1}, []int{0, 1}},
		[]any{wire.OpSnapshot, 1, 2, 0, true, []int{}, []int{0}},
		[]any{wire.OpChecksum, 60, 1},
		[]any{wire.OpRefusal, 1, "refused", "no"},
		[]any{wire.OpError, 2, "redirect", "", nil},
		[]any{wire.OpNotice, wire.NoticeRoom, wire.RoomState{Roster: []wire.Seat{{Player: 1}}}},
		[]any{wire.OpNotice, wire.NoticeRoster, wire.RosterChange{Seats: []wire.Seat{{Player: 2}}}},
		[]any{wire.OpNotice, wire.NoticeJoined, wire.Joined{Player: 2, Schema: []byte(`{}`)}},
		[]any{wire.OpNotice, wire.NoticeLeft, wire.Left{Reason: "kicked"}},
		[]any{wire.OpNotice, wire.NoticeLobby, wire.LobbyChange{RoomsGone: []string{"r"}}},
		[]any{wire.OpNotice, wire.NoticeChat, 7},
		"nonsense",
	} {
		msg, _ := pack.Marshal(seed)
		f.Add(msg)
	}
	f.Fuzz(func(t *testing.T, hostile []byte) {
		synctest.Test(t, func(t *testing.T) {
			room, err := joinScripted(t, func(c *scripted, r wire.Request) {
				c.seat(r)
				c.say(append([]byte{}, hostile...), nil)
			})
			if err != nil {
				return
			}
			client.OnChange(room, func(client.Change[Counter]) {})
			client.OnRemove(room, func(Counter, client.Departure) {})
			synctest.Wait()
			_ = room.Poll()
			_, _ = room.Send("jump", nil)
		})
	})
}
