//go:build amd64 || arm64

package sock

import (
	"errors"
	"math"
	"runtime"
	"slices"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/cpu"
	"golang.org/x/sys/unix"
)

// A ring is an io_uring, used only to make many calls for the price of one. Each call is told not
// to wait, so all are complete when run returns, and nothing is in flight between two uses.
type ring struct {
	fd          uintptr
	submissions *[ringSize]submission
	completions *[2 * ringSize]completion
	receipts    [ringSize]receipt
	results     [ringSize]int32
	// These count the calls so far, in memory that the kernel shares.
	submitted, taken, reaped, completed *atomic.Uint32
}

// A receipt is the arguments of one recvmsg.
type receipt struct {
	unix.Msghdr
	buffer unix.Iovec
	stamp  stamp
}

// These follow the kernel's io_uring.h.
type (
	ringParams struct {
		entries, completions, flags uint32
		_                           [7]uint32
		sq                          struct{ head, tail, _, _, _, _, array, _, _, _ uint32 }
		cq                          struct{ head, tail, _, _, _, entries, _, _, _, _ uint32 }
	}
	submission struct {
		op            uint8
		_             [3]uint8
		fd            int32
		_             uint64
		addr          uintptr
		length, flags uint32
		index         uint64
		_             [3]uint64
	}
	completion struct {
		index  uint64
		result int32
		_      uint32
	}
)

const (
	opRecvmsg = 10
	opSend    = 26
	// setupFlags are SUBMIT_ALL and COOP_TASKRUN, which a kernel before 5.19 refuses.
	setupFlags    = 1<<7 | 1<<8
	enterAndWait  = 1
	submissionsAt = 0x10000000

	// ringSize bounds a call, during which the scheduler cannot take the core away, to about a millisecond.
	ringSize = 64
	// fewest is the least number of calls for which a ring is quicker.
	fewest = 3
)

var (
	// rings has one for each core, and one for a goroutine that is descheduled while it has another.
	// Each is made when it is first needed, and lasts as long as the process.
	rings = make([]ringSlot, runtime.GOMAXPROCS(0)+1)
	// refused is set where io_uring is not to be had, as under Docker's default filter.
	refused atomic.Bool
)

type ringSlot struct {
	taken atomic.Bool
	ring  *ring
	_     cpu.CacheLinePad
}

// takeRing never waits. It returns nil if the calls are to be made one by one.
func (b *Batch) takeRing(calls int) *ring {
	if calls < fewest || refused.Load() {
		return nil
	}
	for range rings {
		slot := &rings[b.ring]
		if !slot.taken.CompareAndSwap(false, true) {
			b.ring = (b.ring + 1) % len(rings)
			continue
		}
		if slot.ring != nil {
			return slot.ring
		}
		var err error
		if slot.ring, err = newRing(); err == nil {
			return slot.ring
		}
		refused.Store(!errors.Is(err, unix.EMFILE) && !errors.Is(err, unix.ENFILE))
		b.returnRing()
		break
	}
	return nil
}

func (b *Batch) returnRing() { rings[b.ring].taken.Store(false) }

func newRing() (*ring, error) {
	p := ringParams{flags: setupFlags}
	fd, _, errno := unix.Syscall(unix.SYS_IO_URING_SETUP, ringSize, uintptr(unsafe.Pointer(&p)), 0)
	if errno != 0 {
		return nil, errno
	}
	const access = unix.PROT_READ | unix.PROT_WRITE
	size := max(p.sq.array+4*ringSize, p.cq.entries+2*ringSize*uint32(unsafe.Sizeof(completion{})))
	shared, sharedErr := unix.Mmap(int(fd), 0, int(size), access, unix.MAP_SHARED)
	entries, entriesErr := unix.Mmap(int(fd), submissionsAt, ringSize*int(unsafe.Sizeof(submission{})), access, unix.MAP_SHARED)
	if err := errors.Join(sharedErr, entriesErr); err != nil {
		return nil, errors.Join(err, unix.Munmap(shared), unix.Munmap(entries), unix.Close(int(fd)))
	}
	word := func(at uint32) *atomic.Uint32 { return (*atomic.Uint32)(unsafe.Pointer(&shared[at])) }
	r := &ring{
		fd: fd, submitted: word(p.sq.tail), taken: word(p.sq.head), reaped: word(p.cq.head), completed: word(p.cq.tail),
		submissions: (*[ringSize]submission)(unsafe.Pointer(&entries[0])),
		completions: (*[2 * ringSize]completion)(unsafe.Pointer(&shared[p.cq.entries])),
	}
	for i := range uint32(ringSize) {
		word(p.sq.array + 4*i).Store(i)
	}
	return r, nil
}

// prepare sets the call with this index in the next run. Its memory must be on the heap, which does not move.
func (r *ring) prepare(index int, op uint8, s *Socket, addr unsafe.Pointer, length, flags uint32) {
	r.submissions[(r.submitted.Load()+uint32(index))%ringSize] = submission{
		op: op, fd: s.fd, addr: uintptr(addr), length: length, flags: flags, index: uint64(index),
	}
}

// run makes the first n prepared calls, or as many as the kernel takes, and returns their results.
func (r *ring) run(n int) []int32 {
	from := r.submitted.Load()
	r.submitted.Store(from + uint32(n))
	_, _, errno := unix.RawSyscall6(unix.SYS_IO_URING_ENTER, r.fd, uintptr(n), 0, 0, 0, 0)
	if errno == unix.EPERM || errno == unix.ENOSYS {
		refused.Store(true)
	}
	taken := r.taken.Load() - from
	r.submitted.Store(from + taken)
	first := r.reaped.Load()
	for r.completed.Load()-first < taken {
		_, _, _ = unix.Syscall6(unix.SYS_IO_URING_ENTER, r.fd, 0, uintptr(taken), enterAndWait, 0, 0) // only a signal interrupts it
	}
	for i := range taken {
		c := &r.completions[(first+i)%(2*ringSize)]
		r.results[c.index] = c.result
	}
	r.reaped.Store(first + taken)
	return r.results[:taken]
}

// receiveAll reads ahead for as many of the sockets as it can. The others' Read does so by itself.
func (b *Batch) receiveAll(sockets []*Socket) {
	r := b.takeRing(len(sockets))
	if r == nil {
		return
	}
	defer b.returnRing()
	for chunk := range slices.Chunk(sockets, ringSize) {
		for i, s := range chunk {
			c := &r.receipts[i]
			*c = receipt{Msghdr: header(&c.buffer, &c.stamp), buffer: unix.Iovec{Base: &s.ahead[0], Len: aheadSize}}
			r.prepare(i, opRecvmsg, s, unsafe.Pointer(&c.Msghdr), 1, unix.MSG_DONTWAIT)
		}
		for i, result := range r.run(len(chunk)) {
			n, up := outcome(int(result))
			chunk[i].received(n, r.receipts[i].stamp.at.Nano(), up)
		}
	}
}

// sendAll writes for the first so many of the sockets.
func (b *Batch) sendAll(sockets []*Socket) (done int) {
	r := b.takeRing(len(sockets))
	if r == nil {
		return 0
	}
	defer b.returnRing()
	for chunk := range slices.Chunk(sockets, ringSize) {
		for i, s := range chunk {
			r.prepare(i, opSend, s, unsafe.Pointer(unsafe.SliceData(s.out)), uint32(min(len(s.out), math.MaxInt32)), sendFlags)
		}
		results := r.run(len(chunk))
		for i, result := range results {
			chunk[i].sent(outcome(int(result)))
		}
		if done += len(results); len(results) < len(chunk) {
			break
		}
	}
	return done
}
