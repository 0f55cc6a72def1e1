//go:build unix && !race

package module_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"

	"github.com/tickhall/tickhall/internal/testbed"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return strings.TrimSpace(string(out))
}

// emptyCache gives the programs that the test starts a cache of their own, and leaves Go's where it is.
func emptyCache(t *testing.T) string {
	t.Helper()
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOENV"} {
		t.Setenv(name, run(t, ".", "go", "env", name))
	}
	dir := t.TempDir()
	t.Setenv("XDG_CACHE_HOME", dir)
	t.Setenv("HOME", dir)
	return must(os.UserCacheDir())
}

type server struct {
	*testbed.Process
	addr string
}

func serve(t *testing.T, program string, args ...string) server {
	t.Helper()
	s := server{addr: testbed.FreeAddr(t)}
	s.Process = testbed.Start(t, "serve", program, append([]string{"serve", "--addr", s.addr, "--admin-addr", "off", "--data", t.TempDir()}, args...)...)
	s.says(t, "Play:")
	return s
}

func (s server) says(t *testing.T, text string) {
	t.Helper()
	testbed.Until(t, func() error {
		if !strings.Contains(s.Output(), text) {
			return fmt.Errorf("the server has not said %q:\n%s", text, s.Output())
		}
		return nil
	})
}

// get waits out a build, and checks the status. The header is names and values in turn.
func (s server) get(t *testing.T, module string, status int, header ...string) (http.Header, []byte) {
	t.Helper()
	for {
		req := must(http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+s.addr+"/modules/"+module+".wasm", nil))
		for i := 0; i < len(header); i += 2 {
			req.Header.Set(header[i], header[i+1])
		}
		res, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		body := must(io.ReadAll(res.Body))
		res.Body.Close()
		if res.StatusCode == status {
			return res.Header, body
		} else if res.StatusCode != http.StatusAccepted {
			t.Fatalf("%s gives %s, want %d: %.200s\n%s", module, res.Status, status, body, s.Output())
		}
	}
}

func TestAGamesModule(t *testing.T) {
	dir, checkout := t.TempDir(), must(filepath.Abs("../.."))
	if err := os.CopyFS(dir, os.DirFS("testdata/vault")); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "go.sum"), must(os.ReadFile("../../go.sum")), 0o600); err != nil {
		t.Fatal(err)
	}
	run(t, dir, "go", "mod", "edit", "-replace", "github.com/tickhall/tickhall="+checkout)
	run(t, dir, "go", "build", "-mod=mod", "-ldflags=-s -w")
	program, cache := filepath.Join(dir, "vault"), emptyCache(t)
	s := serve(t, program)
	_, wasm := s.get(t, "vault/3", http.StatusOK, "Accept-Encoding", "identity")
	wantSame := func(t *testing.T, s server) {
		t.Helper()
		if _, got := s.get(t, "vault/3", http.StatusOK); !bytes.Equal(got, wasm) {
			t.Error("the module is not the one that was first built")
		}
	}

	t.Run("has the rules and public assets, and neither the server nor private assets", func(t *testing.T) {
		native := must(os.ReadFile(program))
		for text, want := range map[string]bool{
			"rules.Named": true, "keep-out-of-the-vault": true, "net/http.(*Server)": false, "tickhall/rooms": false,
			"the-database-password": false, "under-the-rug": false, "pit-by-the-door": false, "dart-on-the-stairs": false,
		} {
			if bytes.Contains(wasm, []byte(text)) != want || !bytes.Contains(native, []byte(text)) {
				t.Errorf("%q should be in the program, and in the module: %v", text, want)
			}
		}
	})
	t.Run("is compressed and cacheable", func(t *testing.T) {
		for accept, coding := range map[string]string{"gzip, deflate, br, zstd": "br", "gzip, br;q=0": "gzip"} {
			header, body := s.get(t, "vault/3", http.StatusOK, "Accept-Encoding", accept)
			var plain io.Reader = brotli.NewReader(bytes.NewReader(body))
			if coding == "gzip" {
				plain = must(gzip.NewReader(bytes.NewReader(body)))
			}
			if header.Get("Content-Encoding") != coding || header.Get("Content-Type") != "application/wasm" ||
				header.Get("Cache-Control") != "public, no-cache" || !bytes.Equal(must(io.ReadAll(plain)), wasm) {
				t.Errorf("%s gives %v", accept, header)
			}
			s.get(t, "vault/3", http.StatusNotModified, "Accept-Encoding", accept, "If-None-Match", header.Get("ETag"))
		}
	})
	t.Run("does not exist for another version, or a game that marks nothing", func(t *testing.T) {
		s.get(t, "vault/2", http.StatusNotFound)
		s.get(t, "unmarked/3", http.StatusNotFound)
	})
	t.Run("is refused with advice if it would hold the server", func(t *testing.T) {
		s.get(t, "in-main/1", http.StatusNotFound)
		s.says(t, "move them out of package main")
		s.get(t, "mixed/1", http.StatusNotFound)
		s.says(t, "example.com/vault/mixed imports github.com/tickhall/tickhall/rooms")
	})
	t.Run("is cached, and needs no Go then", func(t *testing.T) {
		t.Setenv("PATH", "")
		wantSame(t, serve(t, program))
		emptied := t.TempDir()
		t.Setenv("XDG_CACHE_HOME", emptied)
		t.Setenv("HOME", emptied)
		s := serve(t, program)
		s.get(t, "vault/3", http.StatusNotFound)
		s.says(t, "go is not on PATH")
	})
	t.Run("is built again if the cache is damaged, and at once with --dev", func(t *testing.T) {
		for _, file := range must(filepath.Glob(filepath.Join(cache, "tickhall/modules/*/*.gz"))) {
			if err := os.Truncate(file, 100); err != nil {
				t.Fatal(err)
			}
		}
		s := serve(t, program, "--dev")
		s.says(t, "built the module")
		wantSame(t, s)
	})

	t.Run("is put into a release", func(t *testing.T) {
		refused := exec.CommandContext(t.Context(), program, "build")
		refused.Dir = dir
		if out, err := refused.CombinedOutput(); err == nil || !strings.Contains(string(out), "the module of in-main") {
			t.Fatalf("a build without one game's module gives %v: %s", err, out)
		}
		edit(t, filepath.Join(dir, "main.go"), ", inMain(), mixed.Game()", "", "\t\"example.com/vault/mixed\"\n", "")
		release := filepath.Join(t.TempDir(), "game")
		// The flags undo those of a release, with which all of Go would be compiled again.
		run(t, dir, "go", "run", ".", "build", "-o", release, "--", "-trimpath=false", "-gcflags=all=", "-ldflags=-s -w")
		emptyCache(t)
		t.Setenv("PATH", "")
		wantSame(t, serve(t, release))
	})
	t.Run("is not built from source that is newer than the program", func(t *testing.T) {
		edit(t, filepath.Join(dir, "internal/rules/rules.go"), "keep-out", "stay-out")
		wantSame(t, serve(t, program))
		emptyCache(t)
		s := serve(t, program)
		s.get(t, "vault/3", http.StatusNotFound)
		s.says(t, "rules.go has changed since this program was built")
	})
}

func edit(t *testing.T, file string, oldNew ...string) {
	t.Helper()
	if err := os.WriteFile(file, []byte(strings.NewReplacer(oldNew...).Replace(string(must(os.ReadFile(file))))), 0o600); err != nil {
		t.Fatal(err)
	}
}
