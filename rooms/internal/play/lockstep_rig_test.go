package play

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/lockstep"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/patch"
	"github.com/tickhall/tickhall/internal/wire"
	"github.com/tickhall/tickhall/sim"
)

const firstKey = 1 << 52

// A table is a room and its clients, on links that take 4 or 5 ticks each way: 150 ms there and back, give or take 17.
type table struct {
	testing.TB
	*Room
	rules  engine.Rules
	rand   *rand.Rand
	guests []*guest
}

func (t *table) must(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newTable(tb testing.TB, game *sim.Game, preset string) *table {
	t := &table{TB: tb, rand: rand.New(rand.NewPCG(1, 2))}
	t.rules = t.rulesOf(game)
	config, err := t.rules.Configure(preset, nil, nil)
	t.must(err)
	match, err := t.rules.New(engine.Setup{Seed: 7, Config: config})
	t.must(err)
	t.Room = New(t.config(match), Spec{})
	return t
}

func (t *table) rulesOf(game *sim.Game) engine.Rules {
	rules, err := engine.RulesOf(game)
	t.must(err)
	return rules
}

func (t *table) config(match engine.Match) Config {
	return Config{
		Match: match, Schema: pack.AppendNil(nil), Token: func(entity.PlayerID, uint32) string { return "token" },
		CommandAhead: 120, SeatKept: 600, Roster: 100,
	}
}

// A parcel is a message that arrives on a tick.
type parcel struct {
	due entity.Tick
	msg []byte
}

// A guest is a client. Without a replica it takes patches.
type guest struct {
	t        *table
	member   *Member
	down, up []parcel
	mirror   *patch.Mirror
	replica  *lockstep.Replica
	lead     *lockstep.Lead
	bot      engine.Bot
	seq      uint64

	bytes, checked, rollbacks int
	ops                       map[wire.Op]int
	events                    int
	repairs                   []wire.Mismatch
	stopped                   error
	matches                   map[entity.ID]entity.ID // by key
	early                     []engine.Event
}

// enter admits a client, which runs the world itself if it has rules.
func (t *table) enter(role Role, account string, rules engine.Rules) *guest {
	g := &guest{t: t, ops: map[wire.Op]int{}, matches: map[entity.ID]entity.ID{}}
	g.member = t.Admit(g, &Entrant{Role: role, Account: account, Name: account, Join: &engine.Join{Account: account, Name: account}})
	var err error
	g.mirror, err = patch.NewMirror(t.rules.Info().Schema, g.member.Player(), t.game.Public)
	t.must(err)
	if s := g.member.seat; s != nil {
		g.seq, g.bot = s.taken, t.rules.NewBot(t.rand.Uint64())
	}
	if rules != nil {
		g.replica = lockstep.NewReplica(rules, g.member.Player(), nil)
		g.member.startLockstep()
	}
	if rules != nil && role == Player {
		g.lead = lockstep.NewLead(g.replica, lockstep.LeadConfig{
			FirstKey: firstKey, Matched: func(key, id entity.ID) { g.matches[key] = id },
			Emitted: func(ev engine.Event, _ entity.Tick) bool { g.early = append(g.early, ev); return true },
		})
	}
	t.guests = append(t.guests, g)
	return g
}

func (t *table) cut(g *guest) {
	t.Disconnect(g.member, Dropped)
	t.guests = slices.DeleteFunc(t.guests, func(o *guest) bool { return o == g })
}

func (g *guest) post(link *[]parcel, msg []byte) {
	*link = append(*link, parcel{g.t.match.Tick() + 4 + entity.Tick(g.t.rand.IntN(2)), bytes.Clone(msg)})
}

func (g *guest) Send(msg []byte, _ Kind) {
	// A WebSocket frame has a header of 2 bytes, or of 4 for a longer message.
	g.bytes += len(msg) + 2 + 2*min(len(msg)/126, 1)
	g.post(&g.down, msg)
}

func (g *guest) SendList(uint64, any) {}
func (g *guest) Dismiss()             {}
func (g *guest) Replace()             {}

// at is the tick by which a command that is sent now has reached the room.
func (g *guest) at() entity.Tick { return g.t.match.Tick() + 6 }

func (g *guest) send(value any) {
	pointer := reflect.New(reflect.TypeOf(value))
	pointer.Elem().Set(reflect.ValueOf(value))
	cmd, _, err := g.mirror.Command(nil, g.t.commandName(value), pointer.Interface())
	g.t.must(err)
	g.seq++
	cmd.Seq, cmd.Tick = g.seq, g.at()
	if g.post(&g.up, wire.AppendCommand(nil, cmd)); g.lead != nil {
		g.lead.Command(cmd)
	}
}

func (g *guest) arrivals(link *[]parcel, handle func(m wire.Message, whole []byte)) {
	for len(*link) > 0 && (*link)[0].due <= g.t.match.Tick() {
		msg := (*link)[0].msg
		*link = (*link)[1:]
		m, err := wire.Open(msg)
		g.t.must(err)
		handle(m, msg)
	}
}

func (g *guest) tellRoom(m wire.Message, _ []byte) {
	switch m.Op {
	case wire.OpCommand:
		cmd, err := m.ReadCommand()
		g.t.must(err)
		g.t.Command(g.member, cmd, 0)
	case wire.OpLockstep:
		g.member.WantKeyframe()
	case wire.OpMismatch:
		g.t.Mismatch(g.member)
	case wire.OpResync:
		g.member.Resync()
	}
}

func (g *guest) hear(m wire.Message, msg []byte) {
	g.ops[m.Op]++
	switch m.Op {
	case wire.OpSnapshot:
		if g.replica != nil {
			g.replica.Stop()
		}
	case wire.OpPatch:
	case wire.OpKeyframe, wire.OpInputs:
		res := g.replica.Receive(m)
		if g.checked, msg = g.checked+res.Checked, res.Local; res.Reply != nil {
			g.post(&g.up, res.Reply)
		}
		if res.Repaired != nil {
			g.repairs = append(g.repairs, *res.Repaired)
		}
		if res.Err != nil {
			g.stopped = res.Err
		}
	default:
		return
	}
	if msg != nil {
		u, err := g.mirror.Apply(msg)
		g.t.must(err)
		g.events += len(u.Events)
	}
}

func (g *guest) frame() {
	if g.bot != nil && g.t.match.Tick()%3 == 0 && g.mirror.Tick() > 0 {
		g.bot(g.mirror, g.at(), g.send)
	}
	if g.lead != nil && g.replica.Match() != nil {
		if g.lead.Correct() {
			g.rollbacks++
		}
		g.lead.RunTo(g.at())
	}
}

func (t *table) play(ticks entity.Tick) {
	t.Helper()
	for range ticks {
		for _, g := range t.guests {
			g.arrivals(&g.up, g.tellRoom)
		}
		t.must(t.Step().Err)
		if tick := t.match.Tick(); int(tick)%t.game.PatchEvery == 0 {
			t.Patch()
			t.Release(tick, tick)
		}
		for _, g := range t.guests {
			g.arrivals(&g.down, g.hear)
			g.frame()
		}
	}
}

func (t *table) commandName(value any) string {
	for _, l := range t.rules.Info().Commands {
		if l.Go == reflect.TypeOf(value) {
			return l.Name
		}
	}
	return ""
}
