//go:build amd64 || arm64

// This file holds the package's raw system call. It cannot block, so it skips the scheduler's
// bookkeeping, which would wake other threads on every tick. The call's number and the layout of
// an epoll event are known to be right on the two architectures above.

package poll

import (
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// epoll tells which of a poller's sockets have something to read. Its zero value is ready for use.
type epoll struct {
	fd     int
	open   bool
	events []unix.EpollEvent
}

// add reports whether fd is now watched. If not, the poller must try its source on every Poll.
func (e *epoll) add(fd int, slot int32) bool {
	if !e.open {
		created, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
		e.fd, e.open = created, err == nil
	}
	return e.open && unix.EpollCtl(e.fd, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: slot}) == nil
}

func (e *epoll) remove(fd int) {
	_ = unix.EpollCtl(e.fd, unix.EPOLL_CTL_DEL, fd, nil) // it fails only for a socket never added
}

// ready schedules the slots of p whose sockets can be read.
func (e *epoll) ready(p *Poller) {
	e.events = slices.Grow(e.events[:0], len(p.slots))
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(e.fd), uintptr(unsafe.Pointer(unsafe.SliceData(e.events))),
		uintptr(cap(e.events)), 0, 0, 0)
	if errno != 0 {
		return
	}
	for _, event := range e.events[:n] {
		p.schedule(event.Fd)
	}
}

func (e *epoll) close() {
	if e.open {
		unix.Close(e.fd)
		e.open = false
	}
}
