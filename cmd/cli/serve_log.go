package cli

import (
	"bytes"
	"io"
	"log/slog"
	"strconv"
	"strings"

	"github.com/tickhall/tickhall/internal/logqueue"
)

// logger returns serve's logger, and a function that waits briefly for its output to be written.
func (c *serveCmd) logger(e *env) (log *slog.Logger, flush func()) {
	var level slog.Level
	_ = level.UnmarshalText([]byte(c.LogLevel)) // the flag takes only slog's names
	options := &slog.HandlerOptions{Level: level}
	if c.LogFormat == "json" {
		return logqueue.Wrap(slog.New(slog.NewJSONHandler(e.stderr, options)))
	}
	return logqueue.Wrap(slog.New(slog.NewTextHandler(stackUnfolder{e.stderr}, options)))
}

// A stackUnfolder writes a text record's last attribute, if that is a stack, as indented lines.
type stackUnfolder struct{ io.Writer }

func (u stackUnfolder) Write(line []byte) (int, error) {
	const key = " stack="
	i := bytes.LastIndex(line, []byte(key+`"`))
	if i < 0 {
		return u.Writer.Write(line)
	}
	stack, err := strconv.Unquote(string(bytes.TrimSpace(line[i+len(key):])))
	if err != nil {
		return u.Writer.Write(line)
	}
	unfolded := strings.ReplaceAll(strings.TrimRight("\n"+stack, "\n"), "\n", "\n\t")
	_, err = io.WriteString(u.Writer, string(line[:i])+unfolded+"\n")
	return len(line), err
}
