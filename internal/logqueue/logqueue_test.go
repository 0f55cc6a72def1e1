package logqueue

import (
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestLoggingNeverWaitsForItsReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		log, flush := Wrap(slog.New(slog.NewTextHandler(w, nil)))
		if again, _ := Wrap(log); again != log {
			t.Error("a second queue was put in front of the first")
		}
		const lines = 5000
		began := time.Now()
		log.Info("first")
		synctest.Wait()
		for i := range lines {
			log.WithGroup("room").With("id", "r").Info("line", "text", strings.Repeat("x", 1000), "n", i)
		}
		if flush(); time.Since(began) != flushWait {
			t.Errorf("with nobody reading, logging and a flush took %v", time.Since(began))
		}

		go func() {
			flush()
			w.Close()
		}()
		out, _ := io.ReadAll(r)
		kept := strings.Count(string(out), " room.id=r room.text=")
		if want := fmt.Sprintf(" lines=%d\n", lines-kept); kept < 500 || len(out) > maxQueued || !strings.HasSuffix(string(out), want) {
			t.Errorf("%d lines in %d bytes were kept, and the last ends %q, want %q", kept, len(out), out[len(out)-100:], want)
		}
	})
}
