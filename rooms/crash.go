package rooms

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"runtime/debug"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/tickhall/tickhall/internal/storage"
)

// maxStrikes is how many resumes of one room may end by killing the process.
const maxStrikes = 3

// A stack overflow or a fatal error cannot be recovered, but the runtime writes
// the guilty goroutine's stack, arguments included, to the crash file. So game
// code always runs under marked, and the next process looks for that frame. A
// kill from outside writes nothing, or a report that names the signal.

// marked runs f with mark visible in its stack trace. Returning the mark keeps
// it alive across the call, so that the trace shows its true value.
//
//go:noinline
func marked(mark uint64, f func()) uint64 {
	f()
	return mark
}

// markOf identifies a room, and in its lowest bit a run that began by resuming.
func markOf(room string, resumed bool) uint64 {
	mark := xxh3.HashString(room) &^ 1
	if resumed {
		mark |= 1
	}
	return mark
}

var (
	signalLine  = regexp.MustCompile(`(?m)^SIG[A-Z]+: `)
	firstStack  = regexp.MustCompile(`(?ms)^goroutine [1-9]\d* .*?(?:\n\n|\z)`)
	markedFrame = regexp.MustCompile(`/rooms\.marked\(0x([0-9a-f]+)`)
)

// culprit finds the mark of the goroutine that a crash report blames.
func culprit(report []byte) (mark uint64, ok bool) {
	if signalLine.Match(report) {
		return 0, false
	}
	m := markedFrame.FindSubmatch(firstStack.Find(bytes.ReplaceAll(report, []byte("\r"), nil)))
	if m == nil {
		return 0, false
	}
	mark, err := strconv.ParseUint(string(m[1]), 16, 64)
	return mark, err == nil
}

// watchCrashes charges the last crash, if there was one, to its room, and has
// the next one written to path.
func (h *Hub) watchCrashes(ctx context.Context, path string) error {
	report, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if len(report) > 0 {
		h.log.Warn("the last process crashed", "report", path+".last")
		if mark, ok := culprit(report); ok {
			if err := h.strike(ctx, mark); err != nil {
				return fmt.Errorf("charging the last crash to its room: %w", err)
			}
		}
		if err := os.Rename(path, path+".last"); err != nil {
			return err
		}
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(debug.SetCrashOutput(f, debug.CrashOptions{}), f.Close())
}

func (h *Hub) strike(ctx context.Context, mark uint64) error {
	entries, err := h.store.Rooms(ctx)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if markOf(e.ID, false) != mark&^1 {
			continue
		}
		h.log.Error("a room killed the last process", "room", e.ID, "game", e.Rules.Game)
		if mark&1 == 0 {
			return nil
		}
		_, err := h.amend(ctx, e, func(e *storage.Room) bool {
			e.Strikes++
			return true
		})
		if !errors.Is(err, storage.ErrNotFound) {
			return err
		}
	}
	return nil
}
