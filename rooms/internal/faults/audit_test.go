package faults

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/thlog"
	"github.com/tickhall/tickhall/sim/replay"
)

// An archive gives a service's logs.
type archive interface {
	List(ctx context.Context) ([]storage.LogInfo, error)
	Read(ctx context.Context, room string) (io.ReadCloser, error)
}

// A history counts the facts that logs hold.
type history map[fact]int

// readHistory replays every log in a store, which checks the hash of each tick.
func readHistory(ctx context.Context, logs archive) (history, error) {
	infos, err := logs.List(ctx)
	if err != nil {
		return nil, err
	}
	h := history{}
	for _, info := range infos {
		h[roomFact(info.Room)]++
		in, err := logs.Read(ctx, info.Room)
		if err != nil {
			return nil, err
		}
		log, err := io.ReadAll(in)
		if err := errors.Join(err, in.Close(), h.addStates(info.Room, log), h.addRecords(info.Room, log)); err != nil {
			return nil, fmt.Errorf("the log of %s: %w", info.Room, err)
		}
	}
	return h, nil
}

var theLedger = ledger()

// addStates adds what only the game's code can tell.
func (h history) addStates(room string, log []byte) error {
	r, err := replay.Open(bytes.NewReader(log), theLedger)
	for next := entity.Tick(0); err == nil; err = r.Step() {
		if r.Tick() != next {
			h[fact{room, kindGap, fmt.Sprintf("from tick %d to %d", next, r.Tick())}]++
		}
		next = r.Tick() + 1
		var book Book
		for book = range replay.All[Book](r) {
			break
		}
		h[stateFact(room, r.Tick(), book)]++
		for a := range replay.Events[Applied](r) {
			h[appliedFact(room, a)]++
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (h history) addRecords(room string, log []byte) error {
	var joined []entity.PlayerID
	for r := thlog.NewReader(bytes.NewReader(log), 0); ; {
		item, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		switch item := item.(type) {
		case *thlog.Step:
			for _, in := range item.Inputs {
				switch in.Kind {
				case engine.InputJoin:
					joined = append(joined, in.Player)
					h[joinFact(room, in.Player, in.Join.Account)]++
				case engine.InputLeave:
					h[leaveFact(room, in.Player)]++
				}
			}
		case *thlog.Output:
			h[outputFact(room, item.Tick, item.Value)]++
		case *thlog.Note:
			var note struct {
				Text   string
				Host   entity.PlayerID
				Locked bool
			}
			if item.Name == "chat" || item.Name == "room" {
				if err := json.Unmarshal(item.Data, &note); err != nil {
					return err
				}
			}
			if note.Text != "" {
				h[chatFact(room, note.Text)]++
			} else if note.Locked {
				h[lockFact(room, note.Host)] = 1
			}
		case *thlog.Keyframe:
			if item.End {
				h[endFact(room)]++
				h[farewellFact(room)]++
				for _, p := range joined {
					h[leaveFact(room, p)] = 1
				}
			}
		}
	}
}

// A verdict is the outcome of holding a witness's facts against the logs.
type verdict struct {
	checked  map[kind]int
	breaches []string
	// undelivered counts the breaches that time may mend.
	undelivered int
}

func (v verdict) String() string {
	var counts []string
	for _, k := range kinds {
		counts = append(counts, fmt.Sprint(k, " ", v.checked[k]))
	}
	return fmt.Sprintf("%d breaches; facts checked: %s", len(v.breaches), strings.Join(counts, ", "))
}

// audit applies the rule. The facts must have been learnt before the logs were
// read, and the outputs in the logs must have had time to be delivered. If the
// store itself lost what it had, forgiven is how long after the start that was over.
func audit(facts map[fact]source, problems []string, h history, forgiven time.Duration) verdict {
	v := verdict{checked: map[kind]int{}, breaches: problems}
	var undone []fact
	for f, s := range facts {
		// A room that a crash cut short before it had a log ends too.
		if s.at < forgiven || f.kind == kindFarewell && h[roomFact(f.room)] == 0 {
			continue
		}
		if v.checked[f.kind]++; h[f] == 0 {
			undone = append(undone, f)
		}
	}
	slices.SortFunc(undone, func(a, b fact) int { return cmp.Compare(facts[a].at, facts[b].at) })
	for _, f := range undone {
		v.breaches = append(v.breaches, fmt.Sprintf("at %v: undone: %v (%s)", facts[f].at, f, facts[f].how))
	}
	for f, times := range h {
		if f.kind == kindGap && forgiven == 0 {
			v.breaches = append(v.breaches, fmt.Sprint("not recorded: ", f))
		}
		if times > 1 {
			v.breaches = append(v.breaches, fmt.Sprintf("happened %d times: %v", times, f))
		}
		if _, delivered := facts[f]; (f.kind == kindOutput || f.kind == kindFarewell) && !delivered {
			v.undelivered++
			v.breaches = append(v.breaches, fmt.Sprint("never delivered: ", f))
		}
	}
	return v
}

// err shows the first breaches.
func (v verdict) err() error {
	if len(v.breaches) == 0 {
		return nil
	}
	return fmt.Errorf("%v\n%s", v, firstOf(v.breaches))
}

func firstOf(breaches []string) string { return strings.Join(breaches[:min(len(breaches), 15)], "\n") }
