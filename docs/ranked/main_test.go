package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tickhall/tickhall/net/client"
	"github.com/tickhall/tickhall/net/server"
	"github.com/tickhall/tickhall/rooms"
	"github.com/tickhall/tickhall/rooms/store"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestARanked2v2(t *testing.T) {
	var accounts sync.Map
	ratings := map[string]float64{"best": 1560, "good": 1530, "fair": 1510, "worst": 1480}
	results, ends := make(chan rooms.Output, 1), make(chan rooms.RoomEnd, 1)
	mux := http.NewServeMux()
	mux.HandleFunc("POST /rating", func(w http.ResponseWriter, r *http.Request) {
		c := decode[rooms.Candidate](t, r)
		accounts.Store(c.Account, c.Name)
		fmt.Fprintf(w, `{"value": %v, "attributes": {"region": "eu"}}`, ratings[c.Name])
	})
	mux.HandleFunc("POST /result", func(_ http.ResponseWriter, r *http.Request) { results <- decode[rooms.Output](t, r) })
	mux.HandleFunc("POST /end", func(_ http.ResponseWriter, r *http.Request) { ends <- decode[rooms.RoomEnd](t, r) })
	backEnd := httptest.NewServer(mux)
	defer backEnd.Close()
	settings.BackEnd = backEnd.URL

	data, err := store.OpenDisk(t.TempDir(), nil)
	check(t, err)
	defer data.Close()
	a := app()
	s, err := server.New(t.Context(), server.Config{Games: a.Games, Hooks: a.Hooks, Store: data})
	check(t, err)
	defer func() { check(t, s.Shutdown(t.Context())) }()
	site := httptest.NewServer(s)
	defer site.Close()

	var players sync.WaitGroup
	for name := range ratings {
		c, err := client.Dial(t.Context(), client.Config{URLs: []string{"ws" + site.URL[4:] + "/ws"}, Name: name})
		check(t, err)
		defer c.Close()
		players.Go(func() {
			room, err := c.Queue(t.Context(), client.Ticket{Queue: "ranked"})
			for ; err == nil && room.State().Phase != client.Over; time.Sleep(20 * time.Millisecond) {
				if err = room.Poll(); err == nil && name == "worst" {
					_, err = room.Send("pull", Pull{})
				}
			}
			if err == nil {
				err = room.Leave(t.Context())
			}
			if err != nil {
				t.Errorf("%s: %v", name, err)
			}
		})
	}
	if players.Wait(); t.Failed() {
		return
	}
	var result Result
	check(t, json.Unmarshal((<-results).Value, &result))
	var winners []string
	for _, account := range result.Winners {
		name, _ := accounts.Load(account)
		winners = append(winners, fmt.Sprint(name))
	}
	slices.Sort(winners)
	if end := <-ends; !slices.Equal(winners, []string{"best", "worst"}) || len(result.Losers) != 2 || end.Reason != rooms.EndEmpty || end.Queue != "ranked" {
		t.Errorf("%q won, and the room ended with %+v", winners, end)
	}
}

func decode[T any](t *testing.T, r *http.Request) (value T) {
	if err := json.NewDecoder(r.Body).Decode(&value); err != nil {
		t.Error(err)
	}
	return value
}

func TestThePageShowsThisServer(t *testing.T) {
	page, err := os.ReadFile("../ranked.md")
	check(t, err)
	code, err := os.ReadFile("main.go")
	check(t, err)
	if first := regexp.MustCompile("(?s)```go\n(.*?)```").FindSubmatch(page); first == nil || !strings.Contains(string(code), string(first[1])) {
		t.Errorf("the page's first example is not in main.go: %s", first)
	}
}
