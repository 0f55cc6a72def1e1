package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tickhall/tickhall/sim"
)

// readQueues reads [queues.NAME], which declares a queue or changes one of a game's own.
func (r *configReader) readQueues(prefix string, table map[string]any) {
	for _, name := range slices.Sorted(maps.Keys(table)) {
		key := prefix + "." + name
		if values, isTable := table[name].(map[string]any); !isTable {
			r.fail(key, "a setting belongs under its queue, as in [queues.NAME]")
		} else if r.claim("queue "+fold(name), key) {
			r.readQueue(key, name, values)
		}
	}
}

func (r *configReader) readQueue(key, name string, values map[string]any) {
	var game string
	for setting, value := range values {
		if fold(setting) == "game" {
			game = fmt.Sprint(value)
		}
	}
	if game == "" && len(r.app.Games) > 1 {
		r.fail(key, `name the queue's game, as in game = %q`, r.app.Games[0].Name())
		return
	}
	rules, err := r.rules(game)
	if err != nil {
		r.fail(key+".game", "%v", err)
		return
	}
	info := rules.Info()
	for own := range info.Queues {
		if fold(own) == fold(name) {
			name = own
		}
	}
	q := sim.Queue(info.Queues[name])
	for _, setting := range slices.Sorted(maps.Keys(values)) {
		if key := key + "." + setting; r.claim("queue "+fold(name)+" "+fold(setting), key) {
			if err := setQueue(&q, setting, values[setting]); err != nil {
				r.fail(key, "%v", err)
			}
		}
	}
	if r.queues == nil {
		r.queues = map[string]map[string]sim.Queue{}
	}
	if r.queues[info.Name] == nil {
		r.queues[info.Name] = map[string]sim.Queue{}
	}
	r.queues[info.Name][name] = q
}

func setQueue(q *sim.Queue, setting string, value any) (err error) {
	switch text := fmt.Sprint(value); fold(setting) {
	case "game":
	case "preset":
		q.Preset = text
	case "teams":
		sizes, isList := value.([]any)
		if q.Teams = make([]int, len(sizes)); !isList {
			return fmt.Errorf("%q is not a list of the teams' sizes, like [2, 2]", text)
		}
		for i := 0; i < len(sizes) && err == nil; i++ {
			q.Teams[i], err = whole(fmt.Sprint(sizes[i]))
		}
	case "gap":
		q.Gap, err = whole(text)
	case "widen":
		q.Widen, err = whole(text)
	case "maxgap":
		q.MaxGap, err = whole(text)
	case "botsafter":
		var wait duration
		if !strings.EqualFold(text, "never") {
			err = wait.UnmarshalText([]byte(text))
		}
		const tick = time.Second / time.Duration(sim.Second)
		q.BotsAfter = max(sim.Tick(time.Duration(wait)/tick), min(sim.Tick(wait), 1))
	default:
		return errors.New("a queue has no such setting: it has game, preset, teams, gap, widen, max_gap and bots_after")
	}
	return err
}

func whole(text string) (int, error) {
	n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%q is not a whole number of 0 or more", text)
	}
	return int(n), nil
}
