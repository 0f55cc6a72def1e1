package record

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/tickhall/tickhall/internal/playback"
	"github.com/tickhall/tickhall/internal/storage"
	"github.com/tickhall/tickhall/internal/thlog"
)

// A tail is a log from its last keyframe on.
type tail struct {
	// repaired says that the store has cut damage off the log's end.
	repaired bool

	header   *thlog.Header
	keyframe *thlog.Keyframe
	records  []byte // the header's, the keyframe's and those after it
	// earlier has the records before a partial keyframe, from the header and the last whole keyframe on.
	earlier    []byte
	headerSize int
	size       int64
}

// failingReader tells a store that cannot be read from a log that is damaged.
type failingReader struct {
	io.Reader
	err error
}

func (r *failingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != io.EOF { // only the bare value ends a stream
		r.err = err
	}
	return n, err
}

func readTail(ctx context.Context, logs storage.Logs, room string) (*tail, error) {
	stream, err := logs.Tail(ctx, room)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	in, t := &failingReader{Reader: stream}, &tail{}
	_, t.repaired = stream.(storage.RepairedTail)
	s := thlog.NewScanner(in, 0)
	var header []byte
	for err == nil {
		var rec thlog.Record
		switch rec, err = s.Next(); {
		case err != nil:
		case rec.Kind == thlog.KindHeader:
			header = thlog.AppendRecord(nil, rec.Kind, rec.Payload)
		case rec.Kind == thlog.KindKeyframe:
			if !rec.IsPartial() {
				t.earlier = nil
			} else if t.earlier == nil {
				t.earlier = bytes.Clone(t.records)
			} else {
				t.earlier = append(t.earlier, t.records[len(header):]...)
			}
			t.records = thlog.AppendRecord(append(t.records[:0], header...), rec.Kind, rec.Payload)
		default:
			t.records = thlog.AppendRecord(t.records, rec.Kind, rec.Payload)
		}
	}
	if in.err != nil {
		return nil, in.err
	}
	if errors.Is(err, io.EOF) {
		t.size, t.headerSize = s.Offset(), len(header)
		err = t.open(header)
	}
	if err != nil && !errors.Is(err, storage.ErrNotFound) {
		err = fmt.Errorf("%w: %w", ErrUnfit, err)
	}
	return t, err
}

func (t *tail) open(header []byte) error {
	if header == nil || !bytes.HasPrefix(t.records, header) {
		return fmt.Errorf("%w: %w", playback.ErrEmpty, storage.ErrNotFound)
	}
	log := thlog.NewReader(bytes.NewReader(t.records), 0)
	first, err := log.Next()
	if err != nil {
		return err
	}
	second, err := log.Next()
	if err != nil {
		return err
	}
	t.header, t.keyframe = first.(*thlog.Header), second.(*thlog.Keyframe)
	return nil
}

// each calls f with the items of the tail.
func (t *tail) each(f func(thlog.Item) error) error { return each(bytes.NewReader(t.records), f) }

// eachSinceOutputs is like each, but starts at the last keyframe that lists the outputs that wait.
func (t *tail) eachSinceOutputs(f func(thlog.Item) error) error {
	if t.earlier == nil {
		return t.each(f)
	}
	return each(io.MultiReader(bytes.NewReader(t.earlier), bytes.NewReader(t.records[t.headerSize:])), f)
}

func each(records io.Reader, f func(thlog.Item) error) error {
	log := thlog.NewReader(records, 0)
	for {
		item, err := log.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := f(item); err != nil {
			return err
		}
	}
}
