//go:build amd64 || arm64

// This file holds the package's raw system calls. None of them can block, so they skip the
// scheduler's bookkeeping, which would wake other threads on every tick. The call numbers are
// known to be right on the two architectures above.

package ws

import (
	"cmp"
	"context"
	"io"
	"net"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// socket is a non-blocking descriptor that Go's poller does not know. Left in there, every
// arriving message would wake a thread.
type socket struct{ fd int }

// detach moves a plain TCP connection out of Go's poller, if it can. If it cannot, the link is nil.
func detach(conn net.Conn) (link, error) {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return nil, nil
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return nil, err
	}
	var fd int
	var dupErr error
	err = raw.Control(func(old uintptr) { fd, dupErr = unix.FcntlInt(old, unix.F_DUPFD_CLOEXEC, 0) })
	if err = cmp.Or(err, dupErr); err != nil {
		return nil, err
	}
	tcp.Close()
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1) // without it, reads carry no time
	return &socket{fd}, nil
}

func passing(errno unix.Errno) bool {
	return errno == unix.EAGAIN || errno == unix.EINTR || errno == unix.ENOBUFS || errno == unix.ENOMEM
}

// Reads and writes are socket calls, which skip the file layer that read and write go through.

func (s *socket) read(b []byte) (int, int64, bool) {
	var stamp struct {
		unix.Cmsghdr
		at unix.Timespec
	}
	buffer := unix.Iovec{Base: unsafe.SliceData(b), Len: uint64(len(b))}
	msg := unix.Msghdr{Iov: &buffer, Iovlen: 1, Control: (*byte)(unsafe.Pointer(&stamp)), Controllen: uint64(unsafe.Sizeof(stamp))}
	n, _, errno := unix.RawSyscall(unix.SYS_RECVMSG, uintptr(s.fd), uintptr(unsafe.Pointer(&msg)), unix.MSG_DONTWAIT)
	if errno != 0 {
		return 0, 0, passing(errno)
	}
	return int(n), stamp.at.Nano(), n > 0
}

func (s *socket) write(b []byte) (int, bool) {
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(s.fd), uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b)),
		unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, 0, 0)
	if errno != 0 {
		return 0, passing(errno)
	}
	return int(n), true
}

func (s *socket) unsent() int     { return 0 }
func (s *socket) descriptor() int { return s.fd }

func (s *socket) finish(ctx context.Context, rest []byte) {
	f := os.NewFile(uintptr(s.fd), "socket") // back in Go's poller, since it is non-blocking
	defer f.Close()
	// The first try comes before the deadline is armed, so it is made even if time is up.
	n, _ := s.write(rest)
	defer context.AfterFunc(ctx, func() { f.Close() })()
	if _, err := f.Write(rest[n:]); err != nil {
		return
	}
	if raw, err := f.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_WR) })
	}
	_, _ = io.Copy(io.Discard, f)
}
