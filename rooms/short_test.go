package rooms_test

import (
	"testing"

	"github.com/tickhall/tickhall/internal/wire"
)

func TestShortCommandsFollowEveryCommandOfTheConnection(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		a, b := n.player("a", ""), n.player("b", "")
		equal(t, "the offer", a.welcome.ShortCommands, true)
		var base wire.CommandBase
		send := func(seq uint64, amount int32, want wire.Op) {
			t.Helper()
			m, err := wire.Open(a.command(seq, 0, "add", amount))
			check(t, err)
			cmd, err := m.ReadCommand()
			check(t, err)
			msg := base.Append(nil, cmd)
			equal(t, "opcode", wire.Op(msg[1]), want)
			a.seq = seq
			a.line.write(msg)
		}
		send(1, 1, wire.OpShortCommand)
		send(2, 1, wire.OpShortCommand)
		// The room drops this one as a repeat, and the next takes its value from it.
		send(2, 10, wire.OpCommand)
		send(3, 10, wire.OpShortCommand)
		a.acked()
		equal(t, "sum", a.pawn().Sum, 12)

		a.must(wire.MethodLeave, nil)
		send(4, 100, wire.OpShortCommand)
		a.must(wire.MethodJoinByID, b.byID())
		send(5, 100, wire.OpShortCommand)
		a.acked()
		equal(t, "sum after a command that the lobby passed over", a.pawn().Sum, 100)

		again := a.comeBack(n.dial())
		again.line.write([]byte{0x95, byte(wire.OpShortCommand), 0xc0, 0xc0, 0, 0xc0})
		again.closes(wire.CloseError, "no integer in that place")
	})
}
