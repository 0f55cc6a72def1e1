// Package sock reads and writes TCP sockets without ever blocking, and many of them in one system
// call where the kernel allows it. It serves Linux on amd64 and arm64. Elsewhere there is no Socket.
package sock

import "github.com/tickhall/tickhall/internal/prefetch"

const (
	// aheadSize holds what a player sends between two polls, even under TLS.
	aheadSize = 184
	// keptBuffer is the most memory that a socket keeps for writing without having use for it.
	keptBuffer = 256
	// maxCorked is how much a cork holds back for one socket.
	maxCorked = 16 << 10
)

// A Socket is a descriptor that Go's poller does not know. Left in there, every arriving message
// would wake a thread. One goroutine at a time may use it.
type Socket struct {
	batch  *Batch // nil between owners
	out    []byte // not yet taken by the kernel
	fd     int32
	listed int32 // its place among the batch's writers, from 1
	peak   int32 // the recent length of out
	full   bool  // the kernel has refused some of out

	// fetched is set while the result of a read ahead waits for Read.
	fetched, down bool
	from, to      uint8 // in ahead
	arrived       int64
	ahead         [aheadSize]byte
}

// Descriptor is for epoll.
func (s *Socket) Descriptor() int { return int(s.fd) }

// Read returns what has arrived, which may be nothing, and whether the link is still up. The last
// of it came at a time in Unix nanoseconds, which is 0 if the kernel has not said.
func (s *Socket) Read(b []byte) (n int, at int64, up bool) {
	if !s.fetched {
		return s.receive(b)
	}
	n = copy(b, s.ahead[s.from:s.to])
	s.from += uint8(n)
	if s.fetched = s.from < s.to; s.to == aheadSize && n < len(b) {
		if more, at, _ := s.receive(b[n:]); more > 0 {
			return n + more, at, true
		}
	}
	return n, s.arrived, !s.down
}

// received takes the result of a read into ahead.
func (s *Socket) received(n int, at int64, up bool) {
	s.fetched, s.from, s.to, s.arrived, s.down = true, 0, uint8(n), at, !up
}

// Write takes all of b. What the kernel refuses is offered again whenever the socket's batch is uncorked.
func (s *Socket) Write(b []byte) {
	s.out = append(s.out, b...)
	if !s.full && (s.batch == nil || !s.batch.corked || len(s.out) > maxCorked) {
		s.sent(s.send(s.out))
	}
	s.list()
}

// Unsent is how many bytes wait because the kernel has no room for them.
func (s *Socket) Unsent() int {
	if !s.full {
		return 0
	}
	return len(s.out)
}

// sent takes the result of a write of out. A broken link is left for Read to report, so that
// what the peer sent before it went, its close code too, is still delivered.
func (s *Socket) sent(n int, up bool) {
	if up && n < len(s.out) {
		s.out, s.full = s.out[n:], true
		return
	}
	if s.full {
		s.out, s.full = nil, false // what is left of it may be the end of a large array
	}
	s.peak = max(int32(min(len(s.out), maxCorked)), s.peak-s.peak/4)
	if s.out = s.out[:0]; cap(s.out) > max(keptBuffer, 8*int(s.peak)) {
		s.out = make([]byte, 0, max(keptBuffer, 2*int(s.peak)))
	}
}

func (s *Socket) list() {
	if b := s.batch; b != nil && s.listed == 0 && len(s.out) > 0 {
		b.writers = append(b.writers, s)
		s.listed = int32(len(b.writers))
	}
}

// Prefetch asks the processor for the socket's memory. s may be nil.
func (s *Socket) Prefetch() { prefetch.Value(s) }

// A Batch gathers the reads and the writes of one owner's sockets. Its zero value is ready for use.
type Batch struct {
	corked           bool
	readers, writers []*Socket
	ring             int // the one that it used last
}

// Add makes b the owner of s.
func (b *Batch) Add(s *Socket) {
	s.batch = b
	s.list()
}

// Remove gives s up, and sends what a cork has held back.
func (b *Batch) Remove(s *Socket) {
	if s.listed != 0 {
		s.sent(s.send(s.out))
		last := b.writers[len(b.writers)-1]
		b.writers[s.listed-1], last.listed = last, s.listed
		b.writers[len(b.writers)-1] = nil
		b.writers = b.writers[:len(b.writers)-1]
	}
	s.batch, s.listed = nil, 0
}

// Expect has the next ReadAhead include s.
func (b *Batch) Expect(s *Socket) {
	if !s.fetched {
		b.readers = append(b.readers, s)
	}
}

// ReadAhead does the first part of the next Read for each socket that is expected.
func (b *Batch) ReadAhead() {
	b.receiveAll(b.readers)
	clear(b.readers)
	b.readers = b.readers[:0]
}

// Cork holds writes back until Uncork, so that each socket's leave together.
func (b *Batch) Cork() { b.corked = true }

// Uncork sends all that waits.
func (b *Batch) Uncork() {
	b.corked = false
	for _, s := range b.writers[b.sendAll(b.writers):] {
		s.sent(s.send(s.out))
	}
	writers := b.writers
	b.writers = writers[:0]
	for i, s := range writers {
		writers[i], s.listed = nil, 0
		s.list()
	}
}
