package server_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/tickhall/tickhall/net/server"
	"github.com/tickhall/tickhall/rooms/store"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/games/arena"
)

// A server inside your own HTTP service, under a prefix.
func Example() {
	dir, err := os.MkdirTemp("", "tickhall")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	data, err := store.OpenDisk(dir, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer data.Close()

	ctx := context.Background()
	srv, err := server.New(ctx, server.Config{Games: []*sim.Game{arena.Game()}, Store: data})
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/game/", http.StripPrefix("/game", srv)) // players connect to /game/ws
	service := &http.Server{Addr: ":8080", Handler: mux}
	srv.Guard(service) // and then service.ListenAndServe()

	answer := httptest.NewRecorder()
	service.Handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/game/readyz", nil))
	fmt.Print(answer.Body)

	if err := srv.Shutdown(ctx); err != nil {
		log.Fatal(err)
	}
	// Output: ok
}
