//go:build linux

package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// cores are the two that the benchmark uses.
type cores struct{ server, load unix.CPUSet }

func findCores() (c cores, err error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return c, os.NewSyscallError("sched_getaffinity", err)
	}
	var ids []int
	for id := 0; len(ids) < allowed.Count(); id++ {
		if allowed.IsSet(id) {
			ids = append(ids, id)
		}
	}
	if len(ids) < 2 {
		return c, errors.New("the benchmark needs two cores, one for the server and one for the load, and may use only one")
	}
	c.server.Set(ids[0])
	c.load.Set(ids[1])
	return c, nil
}

// pinSelf moves this process to the load's core.
func (c cores) pinSelf() error {
	// Joins need a thread beside the generator's, which sleeps in a system call.
	runtime.GOMAXPROCS(2)
	// A second pass finds any thread that was started during the first.
	for range 2 {
		threads, err := os.ReadDir("/proc/self/task")
		if err != nil {
			return err
		}
		for _, t := range threads {
			id, _ := strconv.Atoi(t.Name())
			if err := unix.SchedSetaffinity(id, &c.load); err != nil && !errors.Is(err, unix.ESRCH) {
				return os.NewSyscallError("sched_setaffinity", err)
			}
		}
	}
	return nil
}

// A process is a child that cannot outlive the benchmark.
type process struct {
	cmd    *exec.Cmd
	stdin  io.Writer
	stdout *bufio.Reader
	pipe   *os.File // under stdout
	stderr *os.File
}

// spawn starts a program on one core. Node and Go size their thread pools by that.
func (b *bench) spawn(on unix.CPUSet, env []string, program string, args ...string) (*process, error) {
	p := &process{cmd: exec.Command(program, args...)}
	stdin, inErr := p.cmd.StdinPipe()
	stdout, outErr := p.cmd.StdoutPipe()
	stderr, err := os.CreateTemp(b.dir, "stderr-")
	if err = errors.Join(inErr, outErr, err); err != nil {
		return nil, err
	}
	p.stdin, p.stdout, p.pipe, p.stderr = stdin, bufio.NewReader(stdout), stdout.(*os.File), stderr
	// The user's TICKHALL_*, GOGC or NODE_OPTIONS must not change what is measured.
	p.cmd.Env, p.cmd.Stderr = append(env, "PATH="+os.Getenv("PATH")), stderr
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}

	// A child inherits the cores of the thread that starts it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var own unix.CPUSet
	if err = errors.Join(unix.SchedGetaffinity(0, &own), unix.SchedSetaffinity(0, &on)); err == nil {
		err = errors.Join(p.cmd.Start(), unix.SchedSetaffinity(0, &own))
	}
	if err != nil {
		stderr.Close()
		return nil, err
	}
	return p, nil
}

func (p *process) pid() int { return p.cmd.Process.Pid }

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have exited
	_ = p.cmd.Wait()
	p.stderr.Close()
}

// line waits for a line of output that has the prefix, and returns the rest of it.
func (p *process) line(prefix string) (string, error) {
	err := p.pipe.SetReadDeadline(time.Now().Add(2 * time.Minute))
	for err == nil {
		var line string
		line, err = p.stdout.ReadString('\n')
		if rest, ok := strings.CutPrefix(line, prefix); ok {
			return strings.TrimSpace(rest), nil
		}
	}
	return "", fmt.Errorf("waiting for output from %s: %w", p.cmd.Path, err)
}

// explain adds the last that the process logged.
func (p *process) explain(err error) error {
	text, _ := os.ReadFile(p.stderr.Name())
	return fmt.Errorf("%w\n%s", err, text[max(0, len(text)-2000):])
}

// cpuOf is the user and system time of all of a process's threads, or 0 if it is gone.
func cpuOf(pid int) time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(^int32(pid)<<3|2, &t) // the clock that clock_getcpuclockid(3) names
	return time.Duration(t.Nano())
}

// cpuOfAll covers every process that is alive, the kernel's threads too.
func cpuOfAll() map[int]time.Duration {
	all := map[int]time.Duration{}
	entries, _ := os.ReadDir("/proc")
	for _, e := range entries {
		if pid, err := strconv.Atoi(e.Name()); err == nil {
			all[pid] = cpuOf(pid)
		}
	}
	return all
}

// field finds the line of text that starts with name, and returns what follows it and any colon.
func field(text []byte, name string) string {
	if m := regexp.MustCompile(`(?m)^` + name + `[\s:]+(.*)$`).FindSubmatch(text); m != nil {
		return string(m[1])
	}
	return ""
}

// residentMiB gives a process's resident memory, and the part of it that is not pages of a file, such as its binary.
func residentMiB(pid int) (all, own float64, err error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, 0, err
	}
	all, allErr := strconv.ParseFloat(strings.TrimSuffix(field(status, "VmRSS"), " kB"), 64)
	own, ownErr := strconv.ParseFloat(strings.TrimSuffix(field(status, "RssAnon"), " kB"), 64)
	return all / 1024, own / 1024, errors.Join(allErr, ownErr)
}

func describeMachine() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	release, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	return fmt.Sprintf("%d cores of %s %s, Linux %s", runtime.NumCPU(), runtime.GOARCH, field(info, "model name"), strings.TrimSpace(string(release)))
}

// freePort is for programs that cannot choose one and tell.
func freePort() (string, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer l.Close()
	return strconv.Itoa(l.Addr().(*net.TCPAddr).Port), nil
}
