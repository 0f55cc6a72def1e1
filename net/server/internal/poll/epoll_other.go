//go:build !linux || !(amd64 || arm64)

package poll

// epoll watches nothing here, so every source is asked on every Poll.
type epoll struct{}

func (*epoll) add(int, int32) bool { return false }
func (*epoll) remove(int)          {}
func (*epoll) ready(*Poller)       {}
func (*epoll) close()              {}
