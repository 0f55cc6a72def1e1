package cli

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/tickhall/tickhall/net/server"
	"github.com/tickhall/tickhall/rooms"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/games/arena"
)

func arenaApp() App { return App{Name: "tickhall", Games: []*sim.Game{arena.Game()}} }

// invoke runs a command that ends by itself.
func invoke(t *testing.T, app App, args ...string) (status int, stdout, stderr string) {
	var out, errs bytes.Buffer
	status = Run(t.Context(), app, args, &out, &errs)
	return status, out.String(), errs.String()
}

func saveAs(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

const cleanConfig = `# Сервер
admin_addr = "127.0.0.1:9001"
data = "données/游戏"
origins = ["https://game.example", "*.example.com"]
trusted_proxies = ["10.0.0.1", "192.0.2.0/24"]
log_format = "json"
bots = false

[limits]
seat_kept = "1m"
message_size = "8KiB"
connections = 5_000

[games.arena]
bullet_speed = 700.5

[games.arena.presets.classic]
seats = 2

[app]
database_url = "db"
`

func TestConfigAsPeopleSaveIt(t *testing.T) {
	dir := t.TempDir()
	check := func(text string) string {
		var own struct{ DatabaseURL string }
		app := arenaApp()
		app.Config = &own
		status, out, errs := invoke(t, app, "serve", "--check", "--config", saveAs(t, filepath.Join(dir, "game.toml"), text))
		if status != 0 || own.DatabaseURL != "db" {
			t.Errorf("status %d, own settings %+v: %s", status, own, errs)
		}
		return out
	}
	want := check(cleanConfig)
	for _, line := range []string{
		`admin_addr = "127.0.0.1:9001"`, `données`, filepath.Base(dir), `origins = ["https://game.example","*.example.com"]`,
		`trusted_proxies = ["10.0.0.1/32","192.0.2.0/24"]`, `log_format = "json"`, `bots = false`, `limits.seat_kept = "1m0s"`,
		`limits.message_size = 8192`, `limits.connections = 5000`, `games.arena: {"bulletspeed":700.5}`, `presets.classic: {"seats":2}`,
	} {
		if !strings.Contains(want, line) {
			t.Errorf("no %s in\n%s", line, want)
		}
	}

	crlf := strings.ReplaceAll(cleanConfig, "\n", "\r\n")
	encode := func(e encoding.Encoding) string {
		text, _ := e.NewEncoder().String(crlf)
		return text
	}
	keys := regexp.MustCompile(`(?m)^[a-z_.\[]+`)
	for name, text := range map[string]string{
		"byte-order mark":     "\uFEFF" + cleanConfig,
		"CRLF":                crlf,
		"CR":                  strings.ReplaceAll(cleanConfig, "\n", "\r"),
		"UTF-16":              encode(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
		"UTF-16, big-endian":  encode(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
		"UTF-16 with no mark": encode(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)),
		"upper case":          keys.ReplaceAllStringFunc(cleanConfig, strings.ToUpper),
		"hyphens":             keys.ReplaceAllStringFunc(cleanConfig, func(key string) string { return strings.ReplaceAll(key, "_", "-") }),
		"other spellings": strings.NewReplacer("admin_addr", "Admin.Addr", "seat_kept", "seatKept", `"1m"`, `"60 s"`, `"8KiB"`, "8192",
			"5_000", `"5000"`, `"json"`, `"JSON"`, "false", `"no"`).Replace(cleanConfig),
	} {
		if got := check(text); got != want {
			t.Errorf("%s gives\n%s", name, got)
		}
	}
}

func TestFlagBeatsVariableBeatsFile(t *testing.T) {
	t.Setenv("TICKHALL_CONFIG", saveAs(t, filepath.Join(t.TempDir(), "game.toml"),
		"admin_token = 'hush, hush, hush!'\norigins = 'file.example'\n[limits]\nname = 1\nchat = 1\nrooms = 1\nbots = 1"))
	t.Setenv("TICKHALL_LIMITS_NAME", "2")
	t.Setenv("TICKHALL_LIMITS_CHAT", "2")
	t.Setenv("TICKHALL_LIMITS_BOTS", "")
	t.Setenv("TICKHALL_ADDR", "")
	t.Setenv("TICKHALL_JWT_SECRT", "hush")
	t.Setenv("TICKHALL_SERVICE_PORT", "7360")
	_, out, errs := invoke(t, arenaApp(), "serve", "--check", "--limits-name", "3", "--origins", "flag.example")
	if strings.Count(errs, "\n") != 1 || !strings.Contains(errs, "did you mean TICKHALL_JWT_SECRET?") || strings.Contains(errs, "hush") {
		t.Errorf("the warnings are %s", errs)
	}
	for _, line := range []string{
		"limits.name = 3", "limits.chat = 2", "limits.rooms = 1", "limits.bots = 1", "limits.requests = 16",
		`origins = ["flag.example"]`, `addr = "127.0.0.1:7360"`, `admin_token = "(hidden)"`,
	} {
		if !strings.Contains("\n"+out, "\n"+line+"\n") {
			t.Errorf("no %s in\n%s%s", line, out, errs)
		}
	}
}

func TestMistakesInTheConfigFileAreNamed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "game.toml")
	for text, want := range map[string]string{
		`adr = ":1"`:                           "game.toml: adr: unknown key: did you mean addr?",
		`port = 1`:                             "port: unknown key",
		`seat_kept = "1m"`:                     "seat_kept belongs under [limits]",
		"[limits]\naddr = ':1'":                "limits.addr: unknown key: addr belongs at the top",
		"[limist]\nchat = 1":                   "limist.chat: unknown key: chat belongs under [limits]",
		"[colours]":                            "colours: unknown key",
		"addr = ':1'\nADDR = ':2'":             "addr: it sets the same as ADDR",
		"addr = ':1'\naddr = ':2'":             "addr",
		"\naddr = :7360":                       "game.toml:2:8: ",
		"[limits]\nhello = 5s":                 "in quotes",
		"[limits]\nhello = 5":                  `limits.hello: "5" is not a length of time`,
		"[limits]\nrooms = 0":                  `limits.rooms: "0" is not a whole number`,
		"[limits]\nlogs = '1,5 GB'":            `limits.logs: "1,5 GB" is not a size`,
		"[limits]\nping = '1m'":                "longer than the ping",
		`addr = 7360`:                          "addr: it takes text",
		`addr = "7360"`:                        "write HOST:PORT",
		`addr = [":1", ":2"]`:                  "not a list",
		`data = "C:\new"`:                      "single quotes",
		`data = "C:\Games"`:                    "single quotes",
		`data = “games”`:                       "straight quotes",
		"dev =\u00a0true":                      "no-break",
		"data = 'caf\xe9'":                     "game.toml:1 is not UTF-8",
		`dev = "maybe"`:                        "dev: ",
		`log_format = "xml"`:                   "not one of text, json",
		`log_level = "loud"`:                   "log_level: ",
		`trusted_proxies = ["nginx"]`:          `"nginx" is not an IP address`,
		"[games.arna]\nhp = 1":                 `games.arna: there is no game "arna": this program has arena`,
		"[games]\nhp = 1":                      "games.hp: an option belongs under its game",
		"[games.arena]\nhealth = 1":            `games.arena: .*"health" is not one of`,
		"[games.arena.presets.x]\nseats = 999": "games.arena.presets.x: .*seats",
		"[queues]\nteams = [1]":                "queues.teams: a setting belongs under its queue",
		"[queues.q]\nteams = '2v2'":            `queues.q.teams: "2v2" is not a list`,
		"[queues.q]\ngap = -1":                 `queues.q.gap: "-1" is not a whole number`,
		"[queues.q]\nbots_after = 10":          `queues.q.bots_after: "10" is not a length of time`,
		"[queues.q]\nsize = 4":                 "queues.q.size: a queue has no such setting",
		"[queues.q]\ngame = 'chess'":           `queues.q.game: there is no game "chess"`,
		"[queues.q]\nteams = [9, 9]":           "queue q of arena: its teams have 18 players",
		"[app]\nkey = 1":                       "app: this program has no settings",
	} {
		status, _, errs := invoke(t, arenaApp(), "serve", "--check", "--config", saveAs(t, path, text))
		pattern := strings.ReplaceAll(regexp.QuoteMeta(want), `\.\*`, ".*")
		if status != 2 || !regexp.MustCompile(pattern).MatchString(errs) {
			t.Errorf("%q: status %d, %s", text, status, errs)
		}
	}

	app := arenaApp()
	app.Config = new(struct{ Pool struct{ Size int } })
	for text, want := range map[string]string{"[app.pool]\nsise = 1": "app.Pool.sise: unknown key", "[app.pool]\nsize = 'big'": "Size"} {
		if status, _, errs := invoke(t, app, "serve", "--check", "--config", saveAs(t, path, text)); status != 2 || !strings.Contains(errs, want) {
			t.Errorf("%q: status %d, %s", text, status, errs)
		}
	}
}

func TestWrongUsage(t *testing.T) {
	for args, want := range map[string]string{
		"":                                     "name a command",
		"serv":                                 `did you mean "serve"?`,
		"serve --adr :1":                       `did you mean "--addr"?`,
		"serve --port 1":                       `Run "tickhall serve --help"`,
		"serve --addr 7360":                    "write HOST:PORT",
		"serve --addr http://localhost:1":      "write HOST:PORT",
		"serve --limits-hello 5":               "with its unit",
		"serve --config none.toml":             "none.toml",
		"serve --tls-cert cert.pem":            "both --tls-cert and --tls-key",
		"serve --tls-cert a.pem --tls-key b":   "a.pem",
		"serve --jwt-secret short":             "at least 32",
		"serve --admin-token x":                "at least 16 characters",
		"serve --jwt-public-key none.pem":      "none.pem",
		"serve --jwt-jwks https://127.0.0.1:1": "--jwt-issuer",
		"serve --static none":                  "none is not a folder",
		"serve --static .":                     "would let anyone download ./tickhall-data",
		"serve --log-level loud":               `"warn"`,
		"serve --nats nats://127.0.0.1:1":      "--nats needs --public-url",
		"serve --public-url http://host":       "WebSocket address",
		"drain --data none":                    "give --admin-token",
		"drain --admin-url ws://127.0.0.1:1":   "admin listener",
	} {
		if status, out, errs := invoke(t, arenaApp(), strings.Fields(args)...); status != 2 || out != "" || !strings.Contains(errs, want) {
			t.Errorf("%q: status %d, output %q, errors %s", args, status, out, errs)
		}
	}
	for args, want := range map[string]string{"--help": "serve", "help serve": "$TICKHALL_ADMIN_TOKEN", "drain -h": "--admin-url", "--version": "arena, rules version 1"} {
		if status, out, errs := invoke(t, arenaApp(), strings.Fields(args)...); status != 0 || errs != "" || !strings.Contains(out, want) {
			t.Errorf("%q: status %d, output %q, errors %s", args, status, out, errs)
		}
	}
}

// fenced is the manual's first code block in a language.
func fenced(t *testing.T, language string) (block, manual string) {
	text, err := readText("../../docs/server.md")
	if err != nil {
		t.Fatal(err)
	}
	_, block, _ = strings.Cut(string(text), "```"+language+"\n")
	block, _, _ = strings.Cut(block, "```")
	return block, string(text)
}

func TestDefaultsAgreeWithTheLibraryAndTheManual(t *testing.T) {
	var all commands
	parsed, err := kong.Must(&all, limitDefaults()).Parse([]string{"serve"})
	if err != nil {
		t.Fatal(err)
	}
	if front, inRooms := all.Serve.Limits.split(); front != server.DefaultLimits() || inRooms != rooms.DefaultLimits() {
		t.Errorf("the flags' defaults are %+v and %+v", front, inRooms)
	}
	example, manual := fenced(t, "toml")
	for _, f := range settings(parsed) {
		row := "`" + keyOf(f) + "`"
		if f.HasDefault {
			row += " | `" + f.Default + "`"
		}
		if !strings.Contains(manual, row) {
			t.Errorf("the manual has no row %s", row)
		}
	}
	status, out, errs := invoke(t, arenaApp(), "serve", "--check", "--config", saveAs(t, filepath.Join(t.TempDir(), "game.toml"), example))
	if status != 0 || !strings.Contains(out, "presets.duel") {
		t.Errorf("the manual's example: status %d, %s", status, errs)
	}
}
