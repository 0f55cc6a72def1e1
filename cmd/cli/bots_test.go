package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/sim"
	"github.com/tickhall/tickhall/sim/games/arena"
)

func runWith(t *testing.T, game *sim.Game, args ...string) (status int, stdout, stderr string) {
	var out, errs strings.Builder
	status = Run(t.Context(), App{Name: "tickhall", Games: []*sim.Game{game}}, args, &out, &errs)
	return status, out.String(), errs.String()
}

func TestBotsCommand(t *testing.T) {
	t.Parallel()
	const secret = "0123456789abcdef0123456789abcdef"
	s := startServe(t, App{Games: []*sim.Game{arena.Game()}}, t.TempDir(), "--jwt-secret", secret, "--jwt-audience", "game")
	bots := func(args ...string) (int, string, string) {
		return runWith(t, arena.Game(), append([]string{"bots", "--url", s.play.String(), "--players", "2", "--duration", "300ms"}, args...)...)
	}

	status, stdout, stderr := bots("--rooms", "2", "--json", "--predict", "--jwt-secret", secret, "--jwt-audience", "game")
	var report map[string]any
	if err := json.Unmarshal([]byte(stdout), &report); err != nil || status != exitOK || stderr != "" || report["joined"] != 4.0 || report["rooms"] != 2.0 {
		t.Fatalf("status %d, %s%s", status, stdout, stderr)
	}
	for key := range strings.FieldsSeq(`clients errors checks desyncs reconnects lost_ticks patches_per_client_s down_bytes_per_client_s
		up_bytes_per_client_s patch_gap_ms_p50 patch_gap_ms_p99 patch_gap_ms_max input_latency_ms_p50 input_latency_ms_p99
		predicted_ticks prediction_error_p99`) {
		if _, ok := report[key].(float64); !ok {
			t.Errorf("no number %s in %s", key, stdout)
		}
	}

	if status, stdout, stderr = bots(); status != exitFailed || !strings.Contains(stdout, "0 of 2 joined") || !strings.Contains(stderr, "2 of 2 bots") || !strings.Contains(stderr, "JWT") {
		t.Errorf("as guests: status %d, %s%s", status, stdout, stderr)
	}

	file, text := filepath.Join(t.TempDir(), "tokens.txt"), "\uFEFF"
	for _, subject := range []string{"a", "b"} {
		claims := jwt.MapClaims{"sub": subject, "aud": "game", "exp": time.Now().Add(time.Hour).Unix()}
		token, _ := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(secret))
		text += token + "\r\n"
	}
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if status, stdout, stderr = bots("--jwt-file", file, "--preset", "classic"); status != exitOK || !strings.Contains(stdout, "2 of 2 joined") {
		t.Errorf("with a file: status %d, %s%s", status, stdout, stderr)
	}

	for want, args := range map[string][]string{
		"2 tokens for 4 bots": {"--jwt-file", file, "--rooms", "2"},
		`no game "chess"`:     {"--game", "chess"},
		"--url is":            {"--url", "ftp://127.0.0.1"},
		"--options must be":   {"--options", "[1]"},
		"cannot be negative":  {"--lag=-1s"},
		"--input-rate is NaN": {"--input-rate", "nan"},
		"drop --rooms":        {"--room", "r", "--rooms", "2"},
		"several machines":    {"--rooms", "2000000000"},
	} {
		if status, _, stderr := bots(args...); status != exitUsage || !strings.Contains(stderr, want) {
			t.Errorf("%v: status %d, %s", args, status, stderr)
		}
	}
}

func TestSocketURL(t *testing.T) {
	for given, want := range map[string]string{
		"127.0.0.1:7360":            "ws://127.0.0.1:7360/ws",
		"HTTP://127.0.0.1:7360":     "ws://127.0.0.1:7360/ws",
		"https://game.example/eu/":  "wss://game.example/eu/ws",
		"wss://game.example/socket": "wss://game.example/socket",
	} {
		if got, err := socketURL(given); got != want {
			t.Errorf("%s gives %s, %v", given, got, err)
		}
	}
}

func TestTypesCommand(t *testing.T) {
	type Item struct {
		Kind uint64 `sync:"kind"`
	}
	type Chest struct {
		entity.Base
		Items [2]Item `sync:"items,count=Held,audience=owner"`
		Held  uint8
		Open  bool `sync:"2nd"`
	}
	type Unsent struct{ entity.Base }
	type Open struct {
		At fixed.Vec `sync:",max=5"`
	}
	g := sim.NewGame("chest", 2)
	sim.RegisterEntity[Chest](g)
	sim.RegisterEntity[Unsent](g)
	sim.RegisterEvent[Open](g)
	sim.RegisterHeldCommand(g, "open", func(*sim.World, sim.Player, struct{}) error { return nil })
	sim.RegisterServerCommand(g, "refill", func(*sim.World, Item) error { return nil })

	const want = `// The types of the game "chest", rules version 2. Written by the "types" command: do not edit.

export interface ChestEntity {
  readonly $type: "Chest";
  readonly id: number;
  readonly player: number;
  readonly team: number;
  /** At most 2 items. Zero or empty for all but its owner. */
  items: {
    kind: bigint;
  }[];
  "2nd": boolean;
}

export interface Open {
  /** At most 5. */
  at: { x: number; y: number };
}

/** Held input: send it when it changes. */
export type OpenCommand = { [key: string]: never };

/** Use it as in client.joinOrCreate<Chest>(...). */
export interface Chest {
  entities: {
    Chest: ChestEntity;
  };
  events: {
    Open: Open;
  };
  commands: {
    open: OpenCommand;
  };
}
`
	if status, stdout, stderr := runWith(t, g, "types"); status != exitOK || stdout != want {
		t.Errorf("status %d, %s%s", status, stdout, stderr)
	}
	_, stdout, _ := runWith(t, g, "types", "--json")
	var schema struct {
		Version  int
		Commands []struct{ Server bool }
	}
	if err := json.Unmarshal([]byte(stdout), &schema); err != nil || schema.Version != 2 || len(schema.Commands) != 2 || !schema.Commands[1].Server {
		t.Errorf("%v in %s", err, stdout)
	}
}
