package cli

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tickhall/tickhall/internal/testbed"
	"github.com/tickhall/tickhall/internal/wire"
)

func TestACutOffNodeIsNotReadyAndConfirmsNothing(t *testing.T) {
	t.Parallel()
	link, addr := testbed.StartProxy(t, testbed.StartNATS(t, 1).Addrs[0]), testbed.FreeAddr(t)
	s := startServe(t, arenaApp(), t.TempDir(), "--addr", addr, "--public-url", "ws://"+addr+"/ws", "--nats", "nats://"+link.Addr)
	var joined wire.Joined
	v, stays := visit(t, s.play, nil, wire.Hello{}), visit(t, s.play, nil, wire.Hello{})
	stays.ask(wire.MethodJoinOrCreate, wire.Join{}, &joined) // so that the kick does not end the room
	v.ask(wire.MethodJoinOrCreate, wire.Join{}, &joined)
	kick := func() int {
		address := s.monitor.JoinPath("api/rooms", joined.Room, "kick").String() + "?timeout=1s"
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, address, strings.NewReader(fmt.Sprintf(`{"player": %d}`, joined.Player)))
		request.Header.Set("Authorization", "Bearer "+s.token)
		request.Close = true
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		return response.StatusCode
	}

	link.Cut()
	defer link.Mend()
	if status := kick(); status != http.StatusGatewayTimeout && status != http.StatusServiceUnavailable {
		t.Errorf("a kick that no log holds got the status %d", status)
	}
	awaitPage(t, http.DefaultClient, s.play.String()+"readyz", http.StatusServiceUnavailable, "lost touch")
	awaitPage(t, http.DefaultClient, s.play.String()+"healthz", http.StatusOK, "ok")
	awaitPage(t, http.DefaultClient, s.monitor.String()+"metrics", http.StatusOK, "\ntickhall_rooms_paused 1\n")
	if status := kick(); status != http.StatusServiceUnavailable {
		t.Errorf("a kick in a paused room got the status %d", status)
	}
	_, _ = v.CloseNow(), stays.CloseNow()
	link.Mend()
	awaitPage(t, http.DefaultClient, s.play.String()+"readyz", http.StatusOK, "ok")
}
