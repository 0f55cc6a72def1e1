//go:build unix && !race

package repotest

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/tickhall/tickhall/internal/testbed"
	"github.com/tickhall/tickhall/net/client"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// production is the path of one of the files that docs/production.md shows.
func production(t *testing.T, name string) string {
	t.Helper()
	return filepath.Join(checkout(t), "docs/production", name)
}

// directive is the rest of the line that starts with prefix in one of those files.
func directive(t *testing.T, name, prefix string) string {
	t.Helper()
	_, rest, found := strings.Cut(read(t, production(t, name)), "\n"+prefix)
	if !found {
		t.Fatalf("%s has no %s", name, prefix)
	}
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

func TestTheProductionPageShowsItsFiles(t *testing.T) {
	files, err := os.ReadDir(production(t, "."))
	check(t, err)
	for _, file := range files {
		if !strings.Contains(read(t, root, "docs/production.md"), "\n"+read(t, production(t, file.Name()))+"```") {
			t.Errorf("the page does not show %s as it is", file.Name())
		}
	}
}

func TestProduction(t *testing.T) {
	program := filepath.Join(t.TempDir(), "game")
	run(t, root, "go", "build", "-o", program, "./cmd/tickhall")
	t.Run("unit", func(t *testing.T) { runTheUnit(t, program) })
	t.Run("container", func(t *testing.T) { checkTheContainer(t, program) })
}

// runTheUnit keeps one player seated through a deploy, and then through the loss of the data folder.
func runTheUnit(t *testing.T, program string) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*testbed.Patience)
	defer cancel()
	addr, admin, data := testbed.FreeAddr(t), testbed.FreeAddr(t), t.TempDir()
	secret := strings.Repeat("s", 64)
	t.Setenv("TICKHALL_ADDR", addr)
	t.Setenv("TICKHALL_ADMIN_ADDR", admin)
	t.Setenv("TICKHALL_JWT_SECRET", secret)
	args := strings.Fields(directive(t, "game.service", "ExecStart="))[1:]
	for i, arg := range args {
		args[i] = strings.NewReplacer("/etc/game", production(t, "."), "/var/lib/game", data).Replace(arg)
	}
	server := startServing(t, program, args...)
	checkTheAlerts(t, "http://"+admin+"/metrics")

	config := client.Config{URLs: []string{"ws://" + addr + "/ws"}, Name: "ann", Retry: testbed.Patience}
	if guest, err := client.Dial(ctx, config); err == nil {
		guest.Close()
		t.Error("a guest was admitted")
	}
	var err error
	config.JWT, err = jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{
		"sub": "ann", "iss": "https://login.game.example", "aud": "game", "exp": time.Now().Add(time.Hour).Unix(),
	}).SignedString([]byte(secret))
	check(t, err)
	player, err := client.Dial(ctx, config)
	check(t, err)
	defer player.Close()
	room, err := player.JoinOrCreate(ctx, client.Match{Game: "arena"})
	check(t, err)
	resumed := 0
	room.OnReconnect = func() { resumed++ }
	comesBack := func() {
		t.Helper()
		check(t, room.Poll())
		before := resumed
		server = startServing(t, program, args...)
		check(t, room.Until(ctx, func() bool { return resumed > before }))
	}

	check(t, server.Signal(syscall.SIGTERM))
	if status, err := server.Wait(); status != 0 || err != nil {
		t.Fatalf("serve ended with %d, %v", status, err)
	}
	comesBack()

	check(t, room.Chat(ctx, "before the backup"))
	archive := filepath.Join(t.TempDir(), "game.tar.gz")
	run(t, root, "sh", production(t, "backup.sh"), data, archive)
	check(t, room.Chat(ctx, "after the backup"))
	server.Kill()
	check(t, os.RemoveAll(data))
	check(t, os.Mkdir(data, 0o700))
	run(t, root, "tar", "--extract", "--file", archive, "--directory", data)
	if out := run(t, root, program, "replay", "verify", "--json", data); !strings.Contains(out, `"ok":true`) {
		t.Fatalf("the restored log does not verify: %s", out)
	}
	comesBack()
	if chat := room.History(); len(chat) != 1 || chat[0].Text != "before the backup" {
		t.Errorf("the restored room has the chat %+v", chat)
	}
}

func checkTheAlerts(t *testing.T, url string) {
	t.Helper()
	answer, err := (&http.Client{Timeout: testbed.Patience}).Get(url)
	check(t, err)
	defer answer.Body.Close()
	metrics, err := io.ReadAll(answer.Body)
	check(t, err)
	used := regexp.MustCompile(`tickhall_\w+(\{.*?\})?`).FindAllString(read(t, production(t, "alerts.yml")), -1)
	for _, series := range used {
		if !strings.Contains(string(metrics), "\n"+series+" ") {
			t.Errorf("an alert uses %s, which the server does not have", series)
		}
	}
	if len(used) == 0 {
		t.Error("the alerts use no metric")
	}
}

// checkTheContainer has the program print the settings that the image would give it. Nothing listens.
func checkTheContainer(t *testing.T, program string) {
	variables := strings.Fields(directive(t, "Containerfile", "ENV "))
	var args []string
	check(t, json.Unmarshal([]byte(directive(t, "Containerfile", "CMD ")), &args))
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	settings := run(t, t.TempDir(), program, append(args, "--check")...)
	for _, variable := range variables {
		name, value, _ := strings.Cut(strings.TrimPrefix(variable, "TICKHALL_"), "=")
		if !regexp.MustCompile(`(?m)^` + strings.ToLower(name) + `[ ="]+` + regexp.QuoteMeta(value) + `\b`).MatchString(settings) {
			t.Errorf("%s has no effect:\n%s", variable, settings)
		}
	}
}
