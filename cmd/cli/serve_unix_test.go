//go:build unix

package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/coder/websocket"

	"github.com/tickhall/tickhall/internal/testbed"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/net/server"
	"github.com/tickhall/tickhall/rooms"
)

func TestSIGTERMSavesRoomsForTheNextStart(t *testing.T) {
	const child = "SERVE_TEST_DATA"
	if data := os.Getenv(child); data != "" {
		os.Args = append(append([]string{"tickhall"}, anyPorts...), "--data", data, "--shutdown-timeout", "1m")
		Main(arenaApp())
	}
	t.Parallel()
	data := t.TempDir()
	process := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	process.Env, process.Stderr = append(os.Environ(), child+"="+data), t.Output()
	banner, _ := process.StdoutPipe()
	if err := process.Start(); err != nil {
		t.Fatal(err)
	}
	play, _ := readBanner(banner)
	token, _ := readAdminToken(data)
	v := visit(t, play, nil, wire.Hello{Name: "Ünal 🎮"})
	var before, after wire.Joined
	v.ask(wire.MethodJoinOrCreate, wire.Join{}, &before)
	visit(t, play, nil, wire.Hello{}) // never reads again

	err := process.Process.Signal(syscall.SIGTERM)
	for err == nil {
		_, _, err = v.Read(t.Context())
	}
	if exit := process.Wait(); exit != nil || websocket.CloseStatus(err) != wire.CloseShutdown {
		t.Fatalf("the process ended with %v, and the connection with %v", exit, err)
	}

	app, started := arenaApp(), make(chan *server.Server, 1)
	app.Started = func(_ context.Context, s *server.Server) { started <- s }
	dev := startServe(t, app, data, "--dev")
	if running := (<-started).Hub().Rooms(); len(running) != 0 {
		t.Errorf("--dev resumed %+v", running)
	}
	dev.stop()

	s := startServe(t, arenaApp(), data)
	back := visit(t, s.play, nil, wire.Hello{Token: v.welcome.Token})
	back.ask(wire.MethodResume, wire.Resume{Token: before.ResumeToken}, &after)
	if back.welcome.Name != "Ünal 🎮" || after.Room != before.Room || after.Player != before.Player || s.token != token {
		t.Errorf("%q came back as player %d of %s, and the admin token is %s", back.welcome.Name, after.Player, after.Room, s.token)
	}
	_ = back.CloseNow()
}

func TestTheManualsNginxConfig(t *testing.T) {
	nginx, err := exec.LookPath("nginx")
	if err != nil {
		t.Skip("nginx is not on PATH")
	}
	t.Parallel()
	dir, app := t.TempDir(), arenaApp()
	app.Authenticate = func(_ context.Context, r *http.Request, _ rooms.Credentials) (rooms.Identity, error) {
		return rooms.Identity{Account: r.Host, Name: r.RemoteAddr}, nil
	}
	s := startServe(t, app, filepath.Join(dir, "data"), "--trusted-proxies", "127.0.0.1")
	_, _, trusting := issue(t, dir)
	play := &url.URL{Scheme: "https", Host: testbed.FreeAddr(t), Path: "/game/"}

	site, _ := fenced(t, "nginx")
	site = strings.NewReplacer("443", play.Host, "127.0.0.1:7360", s.play.Host, "/etc/ssl/game.example", dir).Replace(site)
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		site += fmt.Sprintf("%s_temp_path %s;\n", kind, filepath.Join(dir, kind))
	}
	config := "daemon off;\nmaster_process off;\npid nginx.pid;\nevents {}\nhttp {\naccess_log off;\n" + site + "}\n"
	proxy := exec.CommandContext(t.Context(), nginx, "-p", dir, "-e", "stderr", "-c", saveAs(t, filepath.Join(dir, "nginx.conf"), config))
	proxy.Stderr = t.Output()
	if err := proxy.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = proxy.Wait() })
	awaitPage(t, trusting, play.String(), http.StatusOK, "<title>")

	// The client is on loopback, so it counts as a second trusted hop, and the address that it forwards is believed.
	header := http.Header{"Origin": {"https://" + play.Host}, "X-Forwarded-For": {"192.0.2.9"}}
	v := visit(t, play, &websocket.DialOptions{HTTPClient: trusting, HTTPHeader: header}, wire.Hello{})
	if v.welcome.Account != play.Host || v.welcome.Name != "192.0.2.9:0" {
		t.Errorf("the server saw the host %s and the client %s", v.welcome.Account, v.welcome.Name)
	}
	v.ask(wire.MethodJoinOrCreate, wire.Join{}, new(wire.Joined))
	v.ask(wire.MethodLeave, nil, new(any))
}
