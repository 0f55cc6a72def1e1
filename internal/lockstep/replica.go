package lockstep

import (
	"errors"
	"fmt"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/patch"
	"github.com/tickhall/tickhall/internal/wire"
)

// A replica goes back to patches at so many mismatches in a row, each within so long of the keyframe before it.
// Its rules are then plainly not the server's, and keyframes would cost more than patches do.
const (
	maxStrikes   = 3
	strikeWithin = 10 * entity.Second
)

// A Replica is a client's run of the ticks that the server has confirmed. It turns the server's messages into
// ordinary snapshots and patches, so the rest of a client need not know of lockstep. It is safe on hostile bytes.
type Replica struct {
	rules  engine.Rules
	player entity.PlayerID
	assets map[string][]byte

	match    engine.Match // nil while the client takes patches
	enc      *patch.Encoder
	viewer   *patch.Viewer
	ack      wire.Ack
	restored entity.Tick // of the last keyframe

	// wrongFrom is the first tick whose hash differed, from then until the next keyframe, and otherwise 0.
	wrongFrom entity.Tick
	failure   error // of a step, which stops the match until then
	strikes   int

	interval     interval
	hash         []byte
	local, reply []byte
	// follower, if set, hears of each keyframe and step.
	follower follower
}

// A follower is the side of a [Lead] that a Replica sees.
type follower interface {
	// restart returns the match as the replica's patches are to tell of it.
	restart(m engine.Match, ack wire.Ack) engine.Match
	acknowledge(inputs []engine.Input, ack wire.Ack)
	confirm(inputs []engine.Input)
}

// NewReplica returns a replica that waits for a keyframe. assets has, by name, the room's files that the rules lack.
func NewReplica(rules engine.Rules, player entity.PlayerID, assets map[string][]byte) *Replica {
	return &Replica{rules: rules, player: player, assets: assets}
}

// A Result is what a message came to. Its bytes last until the next message.
type Result struct {
	// Local, if not nil, is a snapshot or patch to apply in place of the message.
	Local []byte
	// Reply, if not nil, is a message for the server.
	Reply []byte
	// Checked is the number of ticks whose hashes were compared, and Differed says that the last was wrong.
	Checked  int
	Differed bool
	// Repaired is set by the keyframe that ends a mismatch.
	Repaired *wire.Mismatch
	// Err says why the replica has stopped. Reply then asks for patches again.
	Err error
}

// Match returns the confirmed world, or nil while the client takes patches or the game has panicked.
func (r *Replica) Match() engine.Match {
	if r.failure != nil {
		return nil
	}
	return r.match
}

// Stop is for a snapshot from the server, which ends lockstep until the next keyframe.
func (r *Replica) Stop() { r.match, r.enc, r.viewer, r.wrongFrom, r.failure = nil, nil, nil, 0, nil }

// Receive takes a message with the opcode OpKeyframe or OpInputs.
func (r *Replica) Receive(m wire.Message) (res Result) {
	if m.Op == wire.OpKeyframe {
		res.Err = r.restore(&m, &res)
	} else if r.match != nil {
		res.Err = r.advance(&m, &res)
	}
	if res.Err != nil {
		r.Stop()
		res.Err = fmt.Errorf("lockstep has stopped, and the client takes patches: %w", res.Err)
		res.Local, res.Reply = nil, wire.AppendBare(r.reply[:0], wire.OpResync)
	}
	return res
}

func (r *Replica) restore(m *wire.Message, res *Result) error {
	k, err := readKeyframe(m)
	if err != nil {
		return err
	}
	if own := r.rules.Info().Version; k.version != own || k.setup.Revision > engine.LatestRevision {
		return fmt.Errorf("the room runs rules version %d on engine revision %d, and this build has %d on %d", k.version, k.setup.Revision, own, engine.LatestRevision)
	}
	for i := range k.setup.Assets {
		k.setup.Assets[i].Data = r.assets[k.setup.Assets[i].Name]
	}
	match, err := r.rules.Restore(k.setup, k.state)
	if err != nil {
		return err
	}
	if match.Hash() != k.hash {
		return errors.New("the keyframe has another hash in this build")
	}
	if r.wrongFrom != 0 {
		res.Repaired = &wire.Mismatch{Tick: r.wrongFrom}
		if r.failure != nil {
			res.Repaired.Field = r.failure.Error()
		} else {
			res.Repaired.Field = firstDifference(r.match, match)
		}
		r.reply = wire.AppendMismatch(r.reply[:0], *res.Repaired)
		res.Reply = r.reply
	}
	lost := r.failure != nil
	r.match, r.ack, r.restored, r.wrongFrom, r.failure = match, k.ack, match.Tick(), 0, nil
	if r.follower != nil {
		match = r.follower.restart(match, k.ack)
	}
	r.enc = patch.NewEncoder(match)
	r.viewer = r.enc.NewViewer(engine.Viewer{Player: r.player})
	r.local = r.viewer.AppendSnapshot(r.local[:0], r.ack, lost)
	res.Local = r.local
	return nil
}

// advance goes on after a mismatch too: the player has something to see, and the keyframe something to be compared with.
func (r *Replica) advance(m *wire.Message, res *Result) error {
	in := &r.interval
	if err := in.read(m, r.match.Tick()); err != nil || r.failure != nil {
		return err
	}
	r.ack = wire.Ack{Seq: r.ack.Seq + in.acks, Early: in.early}
	if r.follower != nil {
		r.follower.acknowledge(in.inputs, r.ack)
	}
	for i := range in.ends {
		tick := r.match.Tick() + 1
		r.failure = r.match.Step(in.step(i))
		if r.wrongFrom == 0 {
			res.Checked++
			if r.hash = appendHash(r.hash[:0], r.match.Hash()); r.failure != nil || string(r.hash) != string(in.hashes[hashSize*i:][:hashSize]) {
				if err := r.strike(tick, res); err != nil {
					return err
				}
			}
		}
		if r.failure != nil {
			return nil
		}
		if r.follower != nil {
			r.follower.confirm(in.step(i))
		}
		r.enc.Observe()
	}
	r.enc.Diff()
	if r.local = r.viewer.AppendPatch(r.local[:0], r.ack); len(r.local) > 0 {
		res.Local = r.local
	}
	return nil
}

func (r *Replica) strike(tick entity.Tick, res *Result) error {
	if res.Differed = true; tick-r.restored > strikeWithin {
		r.strikes = 0
	}
	if r.strikes++; r.strikes >= maxStrikes {
		return fmt.Errorf("the hash differed %d times in a row, last on tick %d: the rules differ from the server's, or are not deterministic", r.strikes, tick)
	}
	r.wrongFrom, r.reply = tick, wire.AppendBare(r.reply[:0], wire.OpLockstep)
	res.Reply = r.reply
	return nil
}
