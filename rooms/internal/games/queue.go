package games

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/sim"
)

// A Queue is one of a game's, checked against its newest rules.
type Queue struct {
	Game, Name string
	Rules      engine.Rules
	engine.Queue
}

// addQueues takes in a game's own queues, and the operator's over them.
func (l *Library) addQueues(g *game, operators map[string]sim.Queue) (infos []wire.QueueInfo, err error) {
	rules, queues := g.version(0), map[string]engine.Queue{}
	maps.Copy(queues, rules.Info().Queues)
	for name, q := range operators {
		queues[name] = engine.Queue(q)
	}
	for _, name := range slices.Sorted(maps.Keys(queues)) {
		q := queues[name]
		config, err := g.configure(rules, q.Preset, nil, nil)
		if err == nil {
			err = checkQueue(q, config, rules.Info().HasBot)
		}
		if err != nil {
			return nil, fmt.Errorf("queue %s of %s: %w", name, g.name, err)
		}
		l.Queues, infos = append(l.Queues, &Queue{Game: g.name, Name: name, Rules: rules, Queue: q}), append(infos, wire.QueueInfo{Name: name, Teams: q.Teams})
	}
	return infos, nil
}

func checkQueue(q engine.Queue, room engine.Config, hasBot bool) error {
	switch players := q.Players(); {
	case len(q.Teams) == 0 || len(q.Teams) > math.MaxUint8 || slices.Min(q.Teams) < 1:
		return errors.New("give it 1 to 255 teams of at least one player, such as [2, 2]")
	case slices.Max(q.Teams) > room.Seats || players > room.Seats || players < room.MinPlayers:
		return fmt.Errorf("its teams have %d players, and its rooms take %d to %d", players, room.MinPlayers, room.Seats)
	case min(q.Gap, q.Widen, q.MaxGap) < 0 || q.BotsAfter < 0:
		return errors.New("its gaps and its wait for bots cannot be negative")
	case q.MaxGap != 0 && q.MaxGap < q.Gap:
		return fmt.Errorf("its greatest gap, %d, is below its first, %d", q.MaxGap, q.Gap)
	case q.MaxGap != 0 && q.Gap == 0 && q.Widen == 0:
		return fmt.Errorf("its gap starts at 0 and never widens, so only equal ratings would match: give it a first gap, or a widening towards its greatest, %d", q.MaxGap)
	case q.BotsAfter > 0 && !hasBot:
		return errors.New("bots are to fill it, and the game has no NewBot")
	case room.Persistent:
		return errors.New("its rooms are persistent, so its matches would never end")
	}
	return nil
}

// Queue finds a queue of a game, or for no game the first of that name.
func (l *Library) Queue(game, name string) (*Queue, error) {
	var names []string
	for _, q := range l.Queues {
		if q.Name == name && (q.Game == game || game == "") {
			return q, nil
		}
		names = append(names, q.Game+" "+q.Name)
	}
	return nil, wire.Errorf(wire.CodeNotFound, "there is no queue %q: this server has [%s]", wire.Clip(strings.TrimSpace(game+" "+name), 80), strings.Join(names, ", "))
}
