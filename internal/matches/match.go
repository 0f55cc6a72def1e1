// Package matches indexes a store's finished logs, so that they can be searched by what they hold.
// It reads each log once, without any game's code, and never changes one.
package matches

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tickhall/tickhall/internal/playback"
	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/thlog"
)

const (
	// maxResult is the most bytes of a game's result that are kept. A longer one is left out.
	maxResult = 2 << 10
	// maxDamage is the most characters of what is wrong with a log.
	maxDamage = 300
	// shownPlayers is the most players in a row. All are searched.
	shownPlayers = 64
)

// A Row is one log in a list.
type Row struct {
	storage.LogInfo
	// Game is empty until the log has been read, and if its start is damaged.
	Game string `json:"game"`
	Name string `json:"name,omitempty"`
	// Players starts with those that the search named.
	Players     []Player        `json:"players"`
	PlayerCount int             `json:"player_count"`
	Ticks       int64           `json:"ticks"`
	Result      json.RawMessage `json:"result,omitempty"`
	Damage      string          `json:"damage,omitempty"`
}

// A Player had a seat in a match, once or more.
type Player struct {
	Name    string `json:"name"`
	Account string `json:"account"`
}

// A description is what a log was found to hold. It is immutable, and is what the store caches.
type description struct {
	Room     string    `json:"room"`
	Size     int64     `json:"size"`
	Modified time.Time `json:"modified"`
	Game     string    `json:"game"`
	Name     string    `json:"name,omitempty"`
	Ticks    int64     `json:"ticks"`
	Result   string    `json:"result,omitempty"`
	Damage   string    `json:"damage,omitempty"`
	// Seats has each player's name and account, each followed by a separator. One string takes
	// a third of the memory that a list would.
	Seats string `json:"seats"`

	// These are in lower case, for searches. text has all but the players, and names has theirs.
	text, names string
	// accounts has a digest of each, which spares a search the reading of Seats.
	accounts []uint32
}

const separator = "\x00"

func digest(account string) uint32 { return uint32(xxh3.HashString(account)) }

func (d *description) fold() *description {
	d.text = strings.ToLower(strings.Join([]string{d.Room, d.Game, d.Name, d.Result, d.Damage}, separator))
	var names strings.Builder
	for p := range d.players() {
		names.WriteString(p.Name + separator)
		d.accounts = append(d.accounts, digest(p.Account))
	}
	d.names = strings.ToLower(names.String())
	return d
}

func (d *description) players() iter.Seq[Player] {
	return func(yield func(Player) bool) {
		for rest := d.Seats; rest != ""; {
			var p Player
			p.Name, rest, _ = strings.Cut(rest, separator)
			if p.Account, rest, _ = strings.Cut(rest, separator); !yield(p) {
				return
			}
		}
	}
}

func (d *description) describes(log storage.LogInfo) bool {
	return d != nil && d.Size == log.Size && d.Modified.Equal(log.Modified)
}

// A storeReader tells a store's failure, which passes, from damage in the log.
type storeReader struct {
	io.Reader
	err error
}

func (r *storeReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && err != io.EOF {
		r.err = err
	}
	return n, err
}

func describe(log storage.LogInfo, in io.Reader) (*description, error) {
	r := &storeReader{Reader: in}
	s, err := playback.Summarize(r)
	if r.err != nil {
		return nil, r.err
	}
	d := &description{Room: log.Room, Size: log.Size, Modified: log.Modified, Name: s.Name, Ticks: s.Ticks}
	d.Damage = fmt.Sprintf("%.*s", maxDamage, damage(s, err))
	if len(s.Headers) > 0 {
		d.Game = s.Headers[0].Game
	}
	if len(s.Result) <= maxResult {
		d.Result = string(s.Result)
	}
	var seats strings.Builder
	seen := map[string]bool{}
	for _, p := range s.Players {
		seat := strings.ReplaceAll(p.Name, separator, "") + separator + strings.ReplaceAll(p.Account, separator, "") + separator
		if !seen[seat] {
			seen[seat] = true
			seats.WriteString(seat)
		}
	}
	d.Seats = seats.String()
	return d.fold(), nil
}

// damage says, of a log that its store holds for finished, why it is not a whole match.
func damage(s *playback.Summary, err error) string {
	switch {
	case err != nil && s.Keyframes == 0:
		return "unreadable: " + err.Error()
	case err != nil:
		return fmt.Sprintf("damaged after tick %d: %v", s.Last, err)
	case s.Failure != nil:
		return fmt.Sprintf("the game panicked on tick %d: %s", s.Last+1, s.Failure.Message)
	case !s.Finished:
		return fmt.Sprintf("cut off after tick %d", s.Last)
	case len(s.Gaps) > 0:
		return fmt.Sprintf("%d ticks were not recorded, from tick %d", int64(s.Last-s.First)-s.Ticks, s.Gaps[0].After+1)
	case s.Headers[0].Cause != thlog.CauseCreate:
		return fmt.Sprintf("the ticks before %d are no longer kept", s.First)
	}
	return ""
}

// row lists first the players for whom wanted is true.
func row(log storage.LogInfo, d *description, wanted func(Player) bool) Row {
	d = cmp.Or(d, &description{})
	var named, others []Player
	for p := range d.players() {
		if wanted(p) {
			named = append(named, p)
		} else {
			others = append(others, p)
		}
	}
	all := slices.Concat(named, others)
	return Row{
		LogInfo: log, Game: d.Game, Name: d.Name, Ticks: d.Ticks, Result: json.RawMessage(d.Result), Damage: d.Damage,
		Players: append([]Player{}, all[:min(len(all), shownPlayers)]...), PlayerCount: len(all),
	}
}
