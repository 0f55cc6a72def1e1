package cli

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tickhall/tickhall/internal/testbed"
)

func TestRunningOutOfDescriptorsIsLogged(t *testing.T) {
	const child, limit = "DESCRIPTOR_TEST_ARGS", 40
	if args := os.Getenv(child); args != "" {
		if err := unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: limit, Max: limit}); err != nil {
			t.Fatal(err)
		}
		os.Args = strings.Split(args, "\n")
		Main(arenaApp())
	}
	t.Parallel()
	addr := testbed.FreeAddr(t)
	args := strings.Join([]string{"tickhall", "serve", "--addr", addr, "--admin-addr", "off", "--data", t.TempDir()}, "\n")
	process := testbed.Start(t, "serve", "env", child+"="+args, os.Args[0], "-test.run=^"+t.Name()+"$")
	awaitPage(t, http.DefaultClient, "http://"+addr+"/healthz", http.StatusOK, "ok")
	for range limit {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
	}
	testbed.Until(t, func() error {
		if out := process.Output(); !strings.Contains(out, "too many open files") || !strings.Contains(out, "ulimit") {
			return fmt.Errorf("the log is %s", out)
		}
		return nil
	})
}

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
