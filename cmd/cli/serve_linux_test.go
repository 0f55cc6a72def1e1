package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestATerminalIsShownTheAdminToken(t *testing.T) {
	t.Parallel()
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skip("needs a pseudo-terminal: ", err)
	}
	defer screen.Close()
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	if err != nil || unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0) != nil {
		t.Fatal("cannot unlock the terminal: ", err)
	}
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	data, stopped := t.TempDir(), make(chan struct{})
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		defer close(stopped)
		defer terminal.Close()
		Run(ctx, arenaApp(), append(anyPorts, "--data", data), terminal, io.Discard)
	}()
	_, monitor := readBanner(screen)
	stop()
	<-stopped
	if token, _ := readAdminToken(data); monitor == nil || token == "" || monitor.Query().Get("token") != token {
		t.Errorf("the link is %v, and the token %q", monitor, token)
	}
}
