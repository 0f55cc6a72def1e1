// Package storage declares where rooms outlive their process: input logs with a
// fenced append, and a directory of nodes and rooms. Package rooms/store
// implements both on a data folder, and rooms/cluster on NATS JetStream.
//
// A store never runs a game and never looks inside a record. Its methods may
// wait for a disk or a network, so no tick may call them.
package storage

import (
	"context"
	"errors"
	"io"
	"time"
)

// A Store is one node's access to the logs and the directory. It is safe for
// concurrent use.
type Store interface {
	Logs
	Directory

	// Shared reports whether other nodes use the store too.
	Shared() bool
	// Close gives up the node's lease or its lock on the folder.
	Close() error
}

// The errors that callers act on. Test for them with errors.Is. Any other
// error means that the store cannot be reached or written just now.
var (
	ErrNotFound = errors.New("not found")
	ErrConflict = errors.New("changed since it was read")
	ErrFenced   = errors.New("the log has a writer with a higher epoch")
	ErrFinished = errors.New("the log is finished")
	// ErrRewound says that the store has lost, or cannot vouch for, what a writer
	// appended. That writer is spent. Its room puts its directory entry back,
	// claims the log with a higher epoch, and appends a Segment from memory.
	ErrRewound = errors.New("the store has lost what was appended to the log")
)

// Logs holds one log per room. A room's ID is 1 to 64 ASCII letters, digits,
// hyphens and underscores.
type Logs interface {
	// Claim makes the caller the only writer of a room's log, which it creates
	// if need be. The epoch must be above that of every earlier claim, or the
	// error is ErrFenced. Once Claim returns, no earlier writer can append, so
	// what Tail then gives is all there is. A finished log gives ErrFinished.
	Claim(ctx context.Context, room string, epoch uint64) (Log, error)

	// Read gives all that is kept of a log, in order: a valid .thlog stream.
	// It ends at what had been appended by about the time of the call. A log
	// that is absent or empty gives ErrNotFound. ctx covers the reading too.
	Read(ctx context.Context, room string) (io.ReadCloser, error)

	// Tail is like Read, but may leave out what resuming does not need. It
	// gives the last Segment chunk, then at least the chunks from the last
	// Checkpoint after it, or all chunks after it if there is none.
	Tail(ctx context.Context, room string) (io.ReadCloser, error)

	// List describes the logs that hold data, most recently written first.
	List(ctx context.Context) ([]LogInfo, error)

	// Prune deletes, oldest first, finished logs and segments before an
	// unfinished log's last, until these take at most keep bytes, counted as
	// LogInfo.Stored is. A store that finds itself full prunes further by itself.
	Prune(ctx context.Context, keep int64) error
}

// A RepairedTail is what Tail gives for a log whose damaged end was cut off when
// it was claimed. The log should go on in a new segment.
type RepairedTail struct{ io.ReadCloser }

// A Log is the writing end of a room's log. Sync may be called at any time,
// the other methods by one goroutine at a time. After a later claim, Append
// and Finish give ErrFenced. Append, Sync and Finish may give ErrRewound.
type Log interface {
	// Append adds a chunk, and does not keep c.Data. On success the chunk
	// survives the death of this process. After an error other than ErrFenced
	// and ErrRewound the caller may only append the same chunk again, or close
	// the log: the store sees to it that the chunk is then there exactly once.
	Append(ctx context.Context, c Chunk) error
	// Sync makes all appended chunks survive the loss of this machine's power.
	Sync(ctx context.Context) error
	// Finish syncs, and marks the log as complete and free to be pruned.
	Finish(ctx context.Context) error
	// Close releases the writer. An unfinished log can be claimed again.
	Close() error
}

// A Chunk is one or more whole log records, of any size. A log's first chunk
// is a Segment.
type Chunk struct {
	Kind ChunkKind
	Data []byte
}

// A ChunkKind tells a store where readers may start.
type ChunkKind uint8

const (
	// Plain continues the log.
	Plain ChunkKind = iota
	// Checkpoint begins with a keyframe. Readers get all of it or none of that
	// keyframe.
	Checkpoint
	// Segment begins with a header and a keyframe, and needs nothing that came
	// before it. Readers get all of it or none.
	Segment
)

// LogInfo describes a log without reading it.
type LogInfo struct {
	Room     string    `json:"room"`
	Size     int64     `json:"size"` // bytes kept
	Modified time.Time `json:"modified"`
	Finished bool      `json:"finished"`
	// Stored is Size with the store's own overhead, in each copy that it keeps.
	Stored int64 `json:"-"`
}
