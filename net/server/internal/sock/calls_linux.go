//go:build amd64 || arm64

// This file and ring_linux.go hold the package's raw system calls. None of them can block, so they
// skip the scheduler's bookkeeping, which would wake other threads on every turn. The calls' numbers
// and structures are known to be right on the two architectures above.

package sock

import (
	"cmp"
	"context"
	"io"
	"net"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Detach moves a plain TCP connection out of Go's poller, and closes conn. For any other, it returns nil.
func Detach(conn net.Conn) (*Socket, error) {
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
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TIMESTAMP, 1) // without it, reads carry no time
	return &Socket{fd: int32(fd)}, nil
}

const sendFlags = unix.MSG_DONTWAIT | unix.MSG_NOSIGNAL

// A stamp is the control message in which recvmsg says when the last byte came.
type stamp struct {
	unix.Cmsghdr
	at unix.Timeval
}

func header(buffer *unix.Iovec, s *stamp) unix.Msghdr {
	return unix.Msghdr{Iov: buffer, Iovlen: 1, Control: (*byte)(unsafe.Pointer(s)), Controllen: uint64(unsafe.Sizeof(*s))}
}

func passing(errno unix.Errno) bool {
	return errno == unix.EAGAIN || errno == unix.EINTR || errno == unix.ENOBUFS || errno == unix.ENOMEM
}

// outcome turns a call's count, or its negated error, into a count and whether the link is up.
func outcome(result int) (n int, up bool) {
	return max(result, 0), result > 0 || passing(unix.Errno(-result))
}

func result(n, _ uintptr, errno unix.Errno) int {
	if errno != 0 {
		return -int(errno)
	}
	return int(n)
}

func (s *Socket) receive(b []byte) (n int, at int64, up bool) {
	var last stamp
	msg := header(&unix.Iovec{Base: unsafe.SliceData(b), Len: uint64(len(b))}, &last)
	n, up = outcome(result(unix.RawSyscall(unix.SYS_RECVMSG, uintptr(s.fd), uintptr(unsafe.Pointer(&msg)), unix.MSG_DONTWAIT)))
	return n, last.at.Nano(), up
}

// send is sendto, which skips the file layer that write goes through.
func (s *Socket) send(b []byte) (n int, up bool) {
	return outcome(result(unix.RawSyscall6(unix.SYS_SENDTO, uintptr(s.fd), uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b)), sendFlags, 0, 0)))
}

// Finish sends what waits, waits for the peer to hang up, and frees the socket, which must be in no
// batch. It gives up when ctx ends.
func (s *Socket) Finish(ctx context.Context) {
	f := os.NewFile(uintptr(s.fd), "socket") // back in Go's poller, since it is non-blocking
	defer f.Close()
	// The first try comes before the deadline is armed, so it is made even if time is up.
	n, _ := s.send(s.out)
	defer context.AfterFunc(ctx, func() { f.Close() })()
	if _, err := f.Write(s.out[n:]); err != nil {
		return
	}
	if raw, err := f.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_WR) })
	}
	_, _ = io.Copy(io.Discard, f)
}
