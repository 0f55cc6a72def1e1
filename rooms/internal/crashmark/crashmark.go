// Package crashmark tells which room killed the last process.
//
// A stack overflow or a fatal error cannot be recovered, but the runtime writes
// the guilty goroutine's stack, arguments included, to the crash file. So game
// code always runs under a marked frame, and the next process looks for it. A
// kill from outside writes nothing, or a report that names the signal.
package crashmark

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"runtime/debug"
	"strconv"

	"github.com/zeebo/xxh3"
)

// A Mark identifies a room, and in its lowest bit a run that began by resuming.
type Mark uint64

// Of is the mark of one run of a room.
func Of(room string, resumed bool) Mark {
	mark := Mark(xxh3.HashString(room) &^ 1)
	if resumed {
		mark |= 1
	}
	return mark
}

// Names reports whether the mark is a room's.
func (m Mark) Names(room string) bool { return m&^1 == Of(room, false) }

// Resumed reports whether the run began by resuming.
func (m Mark) Resumed() bool { return m&1 == 1 }

// Run calls f with the mark visible in its stack trace. Returning the mark keeps
// it alive across the call, so that the trace shows its true value.
//
//go:noinline
func Run(mark Mark, f func()) Mark {
	f()
	return mark
}

var (
	signalLine = regexp.MustCompile(`(?m)^SIG[A-Z]+: `)
	firstStack = regexp.MustCompile(`(?ms)^goroutine [1-9]\d* .*?(?:\n\n|\z)`)
	// A report in a data folder may be from a build whose frame was rooms.marked.
	markedFrame = regexp.MustCompile(`/(?:crashmark\.Run|rooms\.marked)\(0x([0-9a-f]+)`)
)

// Culprit finds the mark of the goroutine that a crash report blames.
func Culprit(report []byte) (mark Mark, ok bool) {
	if signalLine.Match(report) {
		return 0, false
	}
	m := markedFrame.FindSubmatch(firstStack.Find(bytes.ReplaceAll(report, []byte("\r"), nil)))
	if m == nil {
		return 0, false
	}
	n, err := strconv.ParseUint(string(m[1]), 16, 64)
	return Mark(n), err == nil
}

// Watch gives the report at path, if there is one, to charge, and then keeps it
// as path+".last". It has this process's own crash written to path.
func Watch(path string, charge func(report []byte) error) error {
	report, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if len(report) > 0 {
		if err := charge(report); err != nil {
			return err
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
