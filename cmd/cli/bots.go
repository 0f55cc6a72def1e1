package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/tickhall/tickhall/net/bots"
)

type botsCmd struct {
	URL      []string      `default:"ws://127.0.0.1:7360/ws" help:"The server's WebSocket. Repeat it for a cluster's nodes."`
	Game     string        `placeholder:"NAME" help:"The game to play. By default, this program's first."`
	Preset   string        `placeholder:"NAME" help:"A preset of the game's options. In a waiting room the bots get ready, start and rematch."`
	Options  string        `placeholder:"JSON" help:"Options for the new rooms, of those that clients may set."`
	Rooms    count         `default:"1" help:"How many rooms to make."`
	Room     string        `placeholder:"ID" help:"Join this room, and make none."`
	Queue    string        `placeholder:"NAME" help:"Send rooms times players bots through this queue, and make no rooms."`
	Players  count         `default:"16" help:"How many bots in each room."`
	Duration duration      `default:"30s" help:"How long to play, once all have joined."`
	Seed     *uint64       `placeholder:"N" help:"Seeds the bots' choices. By default, a random one."`
	Rate     float64       `name:"input-rate" placeholder:"HZ" help:"Send exactly so many messages a second, and not on change."`
	Lag      time.Duration `placeholder:"100ms" help:"Add this to each round trip."`
	Jitter   time.Duration `placeholder:"20ms" help:"Vary each round trip by up to this, up or down."`
	CutEvery time.Duration `placeholder:"5s" help:"Cut each bot's link at random, this far apart on average."`
	Predict  bool          `help:"Run the game's rules ahead of the server, as a player's client would, and report the error."`
	JSON     bool          `help:"Print one JSON object."`

	JWTSecret   string `group:"Identity" name:"jwt-secret" placeholder:"SECRET" help:"Log in with JWTs signed by the server's secret."`
	JWTIssuer   string `group:"Identity" name:"jwt-issuer" placeholder:"ISS" help:"The issuer that they name."`
	JWTAudience string `group:"Identity" name:"jwt-audience" placeholder:"AUD" help:"The audience that they name."`
	JWTFile     string `group:"Identity" name:"jwt-file" placeholder:"FILE" help:"Log in with these JWTs instead: one a line, and one for each bot."`
}

// maxBots is more than one address has ports for.
const maxBots = 100_000

func (c *botsCmd) Run(ctx context.Context, e *env) error {
	cfg, err := c.config(e)
	if err != nil {
		return err
	}
	if isTerminal(e.stderr) {
		cfg.Progress = func(r bots.Report) {
			fmt.Fprintf(e.stderr, "\r%-79.79s", fmt.Sprintf("%.0f/%.0f s  %d/%d joined  %.0f B/s each  gap p99 %.0f ms  %d errors  %d desyncs",
				r.Seconds, cfg.Duration.Seconds(), r.Joined, r.Clients, r.DownBytes, r.PatchGapP99, r.Errors, r.Desyncs))
		}
	}
	report, err := bots.Run(ctx, cfg)
	if cfg.Progress != nil {
		fmt.Fprintf(e.stderr, "\r%79s\r", "")
	}
	if err != nil {
		return err
	}
	if c.JSON {
		err = jsonLines(e.stdout).Encode(struct {
			Game string `json:"game"`
			Seed uint64 `json:"seed"`
			bots.Report
		}{cfg.Game.Name(), cfg.Seed, report})
	} else {
		err = printBots(e.stdout, cfg, report)
	}
	if err != nil {
		return err
	}
	return report.Err()
}

func (c *botsCmd) config(e *env) (cfg bots.Config, err error) {
	cfg = bots.Config{
		Preset: c.Preset, Rooms: int(c.Rooms), Room: c.Room, Queue: c.Queue, Players: int(c.Players), Duration: time.Duration(c.Duration),
		Seed: uint64(rand.Uint32()), InputRate: c.Rate, Lag: c.Lag, Jitter: c.Jitter, CutEvery: c.CutEvery, Predict: c.Predict,
	}
	if cfg.Game, err = e.game(c.Game); err != nil {
		return cfg, err
	}
	switch {
	case int64(c.Rooms)*int64(c.Players) > maxBots:
		return cfg, usagef("--rooms times --players is more than %d bots: run them from several machines", maxBots)
	case c.Room != "" && (c.Rooms > 1 || c.Preset != "" || c.Options != ""):
		return cfg, usagef("--room joins a room that exists: drop --rooms, --preset and --options")
	case c.Queue != "" && (c.Room != "" || c.Preset != "" || c.Options != ""):
		return cfg, usagef("--queue chooses the rooms and their options: drop --room, --preset and --options")
	case min(c.Lag, c.Jitter, c.CutEvery) < 0:
		return cfg, usagef("--lag, --jitter and --cut-every cannot be negative")
	case !(c.Rate >= 0 && c.Rate <= 1000):
		return cfg, usagef("--input-rate is %v: give 0 to 1000 messages a second", c.Rate)
	}
	if c.Seed != nil {
		cfg.Seed = *c.Seed
	}
	if c.Options != "" {
		if err := json.Unmarshal([]byte(c.Options), new(map[string]any)); err != nil {
			return cfg, usagef(`--options must be a JSON object, like '{"seats": 8}': %w`, err)
		}
		cfg.Options = json.RawMessage(c.Options)
	}
	if cfg.URLs, err = socketURLs(c.URL); err != nil {
		return cfg, err
	}
	cfg.JWT, err = c.tokens(cfg.Rooms * cfg.Players)
	return cfg, err
}

func socketURLs(given []string) (urls []string, err error) {
	if len(given) == 0 {
		return nil, usagef("--url is empty: give the server's WebSocket, such as ws://127.0.0.1:7360/ws")
	}
	urls = make([]string, len(given))
	for i, text := range given {
		if urls[i], err = socketURL(text); err != nil {
			return nil, err
		}
	}
	return urls, nil
}

// socketURL also takes a bare host and port, and the address of the play page.
func socketURL(given string) (string, error) {
	text := strings.TrimSpace(given)
	if !strings.Contains(text, "://") {
		text = "ws://" + reachable(text)
	}
	u, err := url.Parse(text)
	if err == nil {
		u.Scheme = map[string]string{"ws": "ws", "http": "ws", "wss": "wss", "https": "wss"}[u.Scheme]
	}
	if err != nil || u.Scheme == "" || u.Host == "" {
		return "", usagef("--url is %q: give the server's WebSocket, such as ws://127.0.0.1:7360/ws", given)
	}
	if u.Path == "" || strings.HasSuffix(u.Path, "/") {
		u = u.JoinPath("ws")
	}
	return u.String(), nil
}

// tokens returns nil if the bots are to be guests.
func (c *botsCmd) tokens(n int) (func(bot int) (string, error), error) {
	if c.JWTFile != "" {
		text, err := readText(c.JWTFile)
		if err != nil {
			return nil, usagef("--jwt-file: %w", err)
		}
		lines := strings.Fields(string(text))
		if len(lines) < n {
			return nil, usagef("--jwt-file has %d tokens for %d bots: give one a line, each with its own subject", len(lines), n)
		}
		return func(bot int) (string, error) { return lines[bot-1], nil }, nil
	}
	if c.JWTSecret == "" {
		return nil, nil
	}
	run := rand.Uint32() // keeps two runs at once from sharing accounts
	return func(bot int) (string, error) {
		claims := jwt.RegisteredClaims{
			Subject: fmt.Sprintf("load-%08x-%d", run, bot), Issuer: c.JWTIssuer, ExpiresAt: jwt.NewNumericDate(time.Now().Add(10 * time.Minute)),
		}
		if c.JWTAudience != "" {
			claims.Audience = []string{c.JWTAudience}
		}
		return jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(c.JWTSecret))
	}, nil
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := f.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

func printBots(w io.Writer, cfg bots.Config, r bots.Report) error {
	_, err := fmt.Fprintf(w, `Played %s for %.1f s, with seed %d.
bots           %d of %d joined, %d errors
rooms          %d
checksums      %d compared, %d desyncs
links          %d reconnects, %d ticks lost
down, each     %.0f bytes in %.1f patches a second
up, each       %.0f bytes in %.1f messages a second; %d commands refused in all
patch gap      p50 %.1f ms, p99 %.1f ms, longest %.1f ms
input latency  p50 %.1f ms, p99 %.1f ms
`, cfg.Game.Name(), r.Seconds, cfg.Seed, r.Joined, r.Clients, r.Errors, r.Rooms, r.Checks, r.Desyncs, r.Reconnects, r.LostTicks,
		r.DownBytes, r.Patches, r.UpBytes, r.UpMessages, r.Refusals, r.PatchGapP50, r.PatchGapP99, r.PatchGapMax, r.InputLatencyP50, r.InputLatencyP99)
	if p := r.Prediction; p != nil && err == nil {
		_, err = fmt.Fprintf(w, "prediction     %d ticks; error p99 %g units, largest %g\n", p.PredictedTicks, p.PredictionErrorP99, p.PredictionErrorMax)
	}
	return err
}
