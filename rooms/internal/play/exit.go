package play

import (
	"errors"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/wire"
)

// A Client is where the exit delivers a member's messages.
type Client interface {
	// Send passes on one message, and does not keep it.
	Send(msg []byte, kind Kind)
	// SendList answers a request with a value that may be slow to encode.
	SendList(request uint64, list any)
	// Dismiss follows a member's last message. The client is then in no room.
	Dismiss()
	// Replace says that another connection has taken the member's seat. It is
	// called at once, since it tells nothing of the match.
	Replace()
}

// A Kind tells a driver how to count a message against its client's limits.
type Kind uint8

// The kinds of message, which can be combined.
const (
	// Snapshot is a client's whole view, and Log a follower's next bytes. Either may be large.
	Snapshot Kind = 1 << iota
	Log
	// Keyframe is the whole world, for a client in lockstep. It may follow a snapshot at once.
	Keyframe
	// Entry is part of the answer to a request to enter the room.
	Entry
	// dismissal has no bytes.
	dismissal
)

// The exit holds everything that a room tells anyone, until the log has what led to it.
type exit struct {
	open  *batch   // until the next patch
	held  []*batch // oldest first
	spare *batch
	// confirmations are oldest first. Those from sealed on have no tick yet.
	confirmations []confirmation
	sealed        int
}

// A batch is the messages of one patch interval.
type batch struct {
	tick    entity.Tick
	buf     []byte
	letters []letter
	calls   []func() // that go before the letters
	peak    int      // the recent size of buf
}

// A letter is a stretch of its batch's buf, which other letters may share.
type letter struct {
	to        *Member
	from, end int32
	kind      Kind
}

// A confirmation is the answer that a back end waits for.
type confirmation struct {
	tick entity.Tick
	done func(error)
	err  error
}

// keptBuffer is the most memory that a batch keeps without having use for it.
const keptBuffer = 4 << 10

// Confirm calls done once all that the room has been asked so far is safe.
func (r *Room) Confirm(done func(error)) {
	r.exit.confirmations = append(r.exit.confirmations, confirmation{done: done})
}

// WhenShown calls f once clients may be shown the room as it is now.
func (r *Room) WhenShown(f func()) { r.exit.open.calls = append(r.exit.open.calls, f) }

// Confirming reports whether a back end waits for the ticks since the last patch to be safe.
func (r *Room) Confirming() bool { return len(r.exit.confirmations) > r.exit.sealed }

// Holding reports whether anything waits for Release.
func (r *Room) Holding() bool { return len(r.exit.held) > 0 || r.exit.sealed > 0 }

// Release lets out what clients are told of the ticks up to shown, and what a
// back end is told of those up to safe. The two differ on a disk, where a patch
// waits for a write and a confirmation waits for a sync.
func (r *Room) Release(shown, safe entity.Tick) {
	e := &r.exit
	for len(e.held) > 0 && e.held[0].tick <= shown {
		b := e.held[0]
		e.held = slices.Delete(e.held, 0, 1)
		b.deliver()
		b.reset()
		e.spare = b
	}
	for e.sealed > 0 && e.confirmations[0].tick <= safe {
		c := e.confirmations[0]
		e.confirmations[0] = confirmation{}
		e.confirmations, e.sealed = e.confirmations[1:], e.sealed-1
		c.done(c.err)
	}
}

// seal closes the open batch, to be released when the log has that tick.
func (e *exit) seal(tick entity.Tick) {
	for ; e.sealed < len(e.confirmations); e.sealed++ {
		e.confirmations[e.sealed].tick = tick
	}
	if len(e.open.letters) == 0 && len(e.open.calls) == 0 {
		e.open.reset()
		return
	}
	e.open.tick = tick
	e.held = append(e.held, e.open)
	if e.open, e.spare = e.spare, nil; e.open == nil {
		e.open = &batch{}
	}
}

func (b *batch) deliver() {
	for _, f := range b.calls {
		f()
	}
	for _, l := range b.letters {
		switch c := l.to.client; {
		case c == nil:
		case l.kind == dismissal:
			l.to.client = nil
			c.Dismiss()
		default:
			c.Send(b.buf[l.from:l.end], l.kind)
		}
	}
}

func (b *batch) reset() {
	b.peak = max(len(b.buf), b.peak-b.peak/8)
	clear(b.letters)
	b.buf, b.letters, b.calls = b.buf[:0], b.letters[:0], nil
	if cap(b.buf) > max(keptBuffer, 8*b.peak) {
		b.buf, b.letters = make([]byte, 0, 2*b.peak), nil
	}
}

// address sends to m what has been appended to buf since from, if anything.
func (b *batch) address(m *Member, from int, kind Kind) {
	if len(b.buf) > from {
		b.letters = append(b.letters, letter{to: m, from: int32(from), end: int32(len(b.buf)), kind: kind})
	}
}

func (b *batch) add(m *Member, msg []byte, kind Kind) {
	from := len(b.buf)
	b.buf = append(b.buf, msg...)
	b.address(m, from, kind)
}

// answer sends m the result of a request.
func (b *batch) answer(m *Member, request uint64, result any, kind Kind) {
	from := len(b.buf)
	b.buf = must(wire.AppendResult(b.buf, request, result))
	b.address(m, from, kind)
}

// refuse sends m the refusal of a request. All of this package's errors have a code.
func (b *batch) refuse(m *Member, request uint64, err error) {
	refusal, _ := errors.AsType[*wire.Error](err)
	from := len(b.buf)
	b.buf = wire.AppendError(b.buf, request, refusal)
	b.address(m, from, 0)
}

// must is for encoding the product's own types, all of which encode.
func must(b []byte, err error) []byte {
	if err != nil {
		panic(err)
	}
	return b
}
