package rooms_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tickhall/tickhall/internal/wire"
)

func (l Ledger) comings() string {
	return fmt.Sprintf("%d joins, %d drops, %d reconnects, %d leaves", l.Joins, l.Drops, l.Reconnects, l.Leaves)
}

func TestADroppedPlayerComesBack(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		a, b := n.player("a", ""), n.player("b", "")
		a.do("add", 1)
		a.send("add", 10)
		a.sendAt(a.now().tick+50, "add", 100)
		time.Sleep(2 * tick)
		a.line.hangUp(1001)
		eventually(t, "the drop", func() bool { return !b.now().state.Roster[0].Connected })
		time.Sleep(2 * time.Second)
		equal(t, "sum while away", b.pawnOf(a.id()).Sum, 11)

		again := a.comeBack(n.dial())
		equal(t, "player", again.id(), a.id())
		equal(t, "last command taken", again.now().joined.LastSeq, 2)
		for seq, amount := range []int32{1, 10, 100} {
			again.line.write(again.command(uint64(seq+1), 0, "add", amount))
		}
		again.acked()
		equal(t, "sum", again.pawn().Sum, 111)
		equal(t, "the game's view", again.ledger().comings(), "2 joins, 1 drops, 1 reconnects, 0 leaves")
		equal(t, "connected", b.now().state.Roster[0].Connected, true)
		equal(t, "host", b.now().state.Host, a.id())
	})
}

func TestOnlyTheRightTokenTakesASeat(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		a, b := n.player("a", ""), n.player("b", "")
		token := a.token().Token
		wrong := []string{"", "1", a.room(), token[:len(token)-1], token + "A", strings.ToLower(token), b.token().Token}
		for i := range token {
			wrong = append(wrong, token[:i]+string(token[i]^1)+token[i+1:])
		}
		thief := n.guest("a")
		for _, token := range wrong {
			thief.refused(wire.MethodResume, wire.Resume{Token: token}, wire.CodeResumeRefused)
		}
		equal(t, "closes", a.now().closeCode+b.now().closeCode, 0)

		again := a.comeBack(n.dial())
		again.must(wire.MethodLeave, nil).refused(wire.MethodResume, a.token(), wire.CodeResumeRefused)
		again.must(wire.MethodJoinByID, b.byID())
		n.guest("a").refused(wire.MethodResume, a.token(), wire.CodeResumeRefused)
		check(t, n.CloseRoom(t.Context(), b.room(), ""))
		n.guest("b").refused(wire.MethodResume, b.token(), wire.CodeResumeRefused)

		log := string(w.log(a.room()))
		equal(t, "a secret in the log", strings.Contains(log, token) || strings.Contains(log, string(w.disk.SigningKey())), false)
	})
}

func TestTheWaitingRoom(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		const options = `{"waiting":true}`
		host := n.player("host", options)
		equal(t, "phase", host.now().state.Phase, wire.PhaseWaiting)
		host.refused(wire.MethodStart, nil, wire.CodeNotReady)
		guest, rude := n.player("guest", options), n.player("rude", options)
		n.player("bot", options)
		host.refused(wire.MethodStart, nil, wire.CodeNotReady)
		host.refused(wire.MethodRematch, nil, wire.CodeWrongPhase)
		guest.do("add", 1)
		equal(t, "a command before the start", guest.now().refusals[0].Code, "not_playing")

		guest.must(wire.MethodReady, wire.Ready{Ready: true})
		equal(t, "ready, as soon as it is confirmed", guest.now().state.Roster[1].Ready, true)
		host.refused(wire.MethodKick, wire.Kick{Player: host.id()}, wire.CodeBadRequest)
		host.refused(wire.MethodKick, wire.Kick{Player: 99}, wire.CodeNotFound)
		host.must(wire.MethodKick, wire.Kick{Player: rude.id(), Reason: "too slow"})
		equal(t, "the kick's reason", rude.isShownOut(wire.LeftKicked).Message, "too slow")
		rude.refused(wire.MethodResume, rude.token(), wire.CodeResumeRefused)
		rude.refused(wire.MethodReady, wire.Ready{}, wire.CodeNotInRoom)

		host.must(wire.MethodStart, nil)
		equal(t, "phase", host.now().state.Phase, wire.PhasePlaying)
		host.refused(wire.MethodStart, nil, wire.CodeWrongPhase)
		equal(t, "pawns", len(all[Pawn](guest)), 3)
		late := n.guest("late")
		late.refused(wire.MethodJoinByID, host.byID(), wire.CodeWrongPhase)
		guest.do("team", 2)
		eventually(t, "the team in the roster", func() bool { return host.now().state.Roster[1].Team == 2 })

		guest.do("win", 7)
		equal(t, "phase", guest.now().state.Phase, wire.PhaseOver)
		equal(t, "result", string(guest.now().state.Result), `{"N":7}`)
		host.must(wire.MethodRematch, nil)
		s := host.now().state
		equal(t, "after a rematch", fmt.Sprint(s.Phase, s.Roster[1].Ready, len(s.Result)), "waitingfalse 0")
		equal(t, "matched again", late.must(wire.MethodJoinOrCreate, join(options)).room(), host.room())
		w.verify(host.room())
	})
}

func TestARoundInADropInGame(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		a := n.player("a", "")
		a.do("add", 3)
		a.do("win", 1)
		equal(t, "matched to a room that is over", n.player("b", "").room() == a.room(), false)
		n.guest("c").must(wire.MethodJoinByID, a.byID())
		a.must(wire.MethodRematch, nil).do("add", 1)
		equal(t, "phase", a.now().state.Phase, wire.PhasePlaying)
		equal(t, "sum", a.pawn().Sum, 1)
	})
}

func TestBotsAreGuests(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		a, bot, away, b := n.player("a", ""), n.player("bot", ""), n.player("away", ""), n.player("b", "")
		away.line.hangUp(0)
		time.Sleep(4 * tick)
		a.must(wire.MethodLeave, nil)
		eventually(t, "the first connected person to be host", func() bool { return bot.now().state.Host == b.id() })
		b.must(wire.MethodKick, wire.Kick{Player: away.id()}).must(wire.MethodLeave, nil)
		bot.isShownOut(wire.LeftClosed)
		eventually(t, "disposal", func() bool { return n.Stats().Rooms == 0 })
	})
}

func TestSpectators(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start(richJoiners)
		for watch, purse := range []int{-1, 0, 40} {
			a := n.player("a", fmt.Sprintf(`{"seats":1,"watch":%d}`, watch))
			admin := n.dial().hello(wire.Hello{Name: "admin", Admin: "yes"}).must(wire.MethodJoinByID, a.asWatcher())
			equal(t, "the admin's view", admin.pawnOf(a.id()).Purse, 40)
			s := n.guest("s")
			if purse < 0 {
				s.refused(wire.MethodJoinByID, a.asWatcher(), wire.CodeForbidden)
				continue
			}
			s.must(wire.MethodJoinByID, a.asWatcher())
			equal(t, "a spectator's view", int(s.pawnOf(a.id()).Purse), purse)
			equal(t, "a spectator's token", s.token().Token, "")
			equal(t, "spectators", a.now().state.Spectators, 2)
			s.send("add", 1)
			s.refused(wire.MethodReady, wire.Ready{}, wire.CodeForbidden)
			s.refused(wire.MethodLock, wire.Lock{}, wire.CodeNotHost)
			s.inSync()
			equal(t, "a spectator's command", s.now().refusals[0].Code, wire.CodeForbidden)
			a.must(wire.MethodLeave, nil)
			s.isShownOut(wire.LeftClosed)
		}
	})
}

func TestChat(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		a, b := n.player("李小龍", ""), n.player("می\u200cخواهم", "")
		lines := []string{"<b>नमस्ते</b>", "👩\u200d🚀 \"שלום\" \\ %s", " spaced "}
		for _, text := range lines {
			a.must(wire.MethodChat, wire.Say{Text: text})
		}
		late := n.player("c", "")
		for i, text := range lines {
			want := wire.ChatLine{Player: a.id(), Name: "李小龍", Text: text}
			equal(t, "heard", b.now().chat[i], want)
			equal(t, "history", late.now().joined.Chat[i], want)
		}
		equal(t, "name", late.now().state.Roster[1].Name, "می\u200cخواهم")
		for _, text := range []string{"", " \u3000", "a\nb", "\x1b[2J", "a\u0085", "a\u2028"} {
			a.refused(wire.MethodChat, wire.Say{Text: text}, wire.CodeBadChat)
		}
		for i := range 30 {
			time.Sleep(time.Second / 5)
			a.must(wire.MethodChat, wire.Say{Text: fmt.Sprint(i)})
		}
		history := n.player("d", "").now().joined.Chat
		equal(t, "history", fmt.Sprint(len(history), " from ", history[0].Text), "20 from 10")
	})
}

func TestEveryRequestIsAnsweredAcrossALeave(t *testing.T) {
	fake(t, func(t *testing.T, w *world) {
		n := w.start()
		a := n.guest("a")
		for offset := range 4 {
			a.must(wire.MethodJoinOrCreate, wire.Join{})
			calls := []*call{a.begin(wire.MethodChat, wire.Say{Text: "bye"}), a.begin(wire.MethodPlayers, nil), a.begin(wire.MethodShapes, nil)}
			time.Sleep(time.Duration(offset) * tick)
			calls = append(calls, a.begin(wire.MethodLeave, nil), a.begin(wire.MethodRooms, nil))
			a.send("add", 1)
			for _, c := range calls {
				check(t, c.wait())
			}
		}
	})
}
