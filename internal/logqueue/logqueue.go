// Package logqueue takes log records without waiting for their reader. Rooms log from their ticks,
// and most of all when the disk is stuck, which may well be where the log goes.
package logqueue

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	// maxQueued is roughly how many bytes of records may wait.
	maxQueued = 1 << 20
	// recordSize and attrSize are what a record and an attribute count for, besides their text.
	recordSize, attrSize = 256, 64
	// flushWait is how long a start or an exit waits for the reader.
	flushWait = 500 * time.Millisecond
)

// Wrap returns a logger that never blocks, and a function that waits briefly for what it has
// queued to be written. A logger that came from Wrap is returned as it is. Values are formatted
// later, so a caller must not change what it has logged.
func Wrap(log *slog.Logger) (_ *slog.Logger, flush func()) {
	if h, ok := log.Handler().(handler); ok {
		return log, h.queue.flush
	}
	q := &queue{root: log.Handler()}
	return slog.New(handler{q.root, q}), q.flush
}

type handler struct {
	slog.Handler
	queue *queue
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.Handler.WithAttrs(attrs), h.queue}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.Handler.WithGroup(name), h.queue}
}

func (h handler) Handle(ctx context.Context, r slog.Record) error {
	size := recordSize + len(r.Message)
	for a := range r.Attrs {
		if size += attrSize; a.Value.Kind() == slog.KindString {
			size += len(a.Value.String())
		}
	}
	h.queue.add(entry{context.WithoutCancel(ctx), h.Handler, r.Clone()}, size)
	return nil
}

type entry struct {
	ctx    context.Context
	to     slog.Handler
	record slog.Record
}

type queue struct {
	root slog.Handler // is told how many records were dropped

	mu      sync.Mutex
	entries []entry
	size    int
	dropped int
	idle    chan struct{} // closed when the goroutine that writes ends; nil while there is none
}

func (q *queue) add(e entry, size int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.size >= maxQueued {
		q.dropped++
		return
	}
	q.entries, q.size = append(q.entries, e), q.size+size
	if q.idle == nil {
		q.idle = make(chan struct{})
		go q.run()
	}
}

func (q *queue) run() {
	for {
		entries, dropped := q.take()
		if len(entries) == 0 {
			return
		}
		for _, e := range entries {
			_ = e.to.Handle(e.ctx, e.record) // there is nowhere left to say so
		}
		if dropped > 0 {
			slog.New(q.root).Error("the log was not being read, so lines were dropped", "lines", dropped)
		}
	}
}

// take empties the queue, and ends the run if it was empty.
func (q *queue) take() (entries []entry, dropped int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	entries, dropped, q.entries, q.dropped, q.size = q.entries, q.dropped, nil, 0, 0
	if len(entries) == 0 {
		close(q.idle)
		q.idle = nil
	}
	return entries, dropped
}

func (q *queue) flush() {
	q.mu.Lock()
	idle := q.idle
	q.mu.Unlock()
	if idle != nil {
		select {
		case <-idle:
		case <-time.After(flushWait):
		}
	}
}
