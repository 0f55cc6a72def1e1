//go:build unix && !race && release

package repotest

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// These tests build the last commit, and not the files as they are.

func wantVersion(t *testing.T, program string) {
	t.Helper()
	commit := run(t, root, "git", "rev-parse", "HEAD")[:12]
	tags := strings.Fields(run(t, root, "git", "tag", "--points-at", "HEAD"))
	version := strings.Fields(run(t, root, program, "version"))[1]
	if !strings.HasSuffix(version, commit) && (len(tags) == 0 || !strings.Contains(strings.Join(tags, " "), version)) {
		t.Errorf("the version %s does not name the commit %s", version, commit)
	}
}

func TestReleaseByGoInstallFromAGitURL(t *testing.T) {
	dir := t.TempDir()
	run(t, dir, "git", "init", "--quiet", "--bare", "--initial-branch=main", "tickhall.git")
	run(t, root, "git", "push", "--quiet", filepath.Join(dir, "tickhall.git"), "HEAD:refs/heads/main")
	for name, value := range map[string]string{
		"GOBIN": dir, "GOPRIVATE": "github.com/tickhall", "GIT_CONFIG_COUNT": "1", "GIT_ALLOW_PROTOCOL": "file",
		"GIT_CONFIG_KEY_0":   "url.file://" + filepath.Join(dir, "tickhall.git") + ".insteadOf",
		"GIT_CONFIG_VALUE_0": "https://github.com/tickhall/tickhall",
	} {
		t.Setenv(name, value)
	}
	run(t, dir, "go", "install", module+"cmd/tickhall@main")
	tickhall := filepath.Join(dir, "tickhall")
	wantVersion(t, tickhall)
	serveAndReplay(t, tickhall, 2, 4)
	wantModule(t, tickhall, "tanks")
	if mod := read(t, startGame(t, tickhall), "go.mod"); strings.Contains(mod, "replace") {
		t.Errorf("the game should require the installed version:\n%s", mod)
	}
}

func TestReleaseArchives(t *testing.T) {
	for cpu, emulator := range map[string]string{"amd64": "qemu-x86_64", "arm64": "qemu-aarch64"} {
		t.Run(cpu, func(t *testing.T) {
			dir := t.TempDir()
			archive := strings.TrimSpace(run(t, root, ".ci/release", dir, "linux/"+cpu))
			run(t, dir, "tar", "-xf", archive)
			tickhall := filepath.Join(strings.TrimSuffix(archive, ".tar.gz"), "tickhall")
			if cpu == runtime.GOARCH {
				startGame(t, tickhall)
			} else {
				script := "#!/bin/sh\nexec " + emulator + " '" + tickhall + "' \"$@\"\n"
				tickhall = filepath.Join(dir, "emulated")
				if err := os.WriteFile(tickhall, []byte(script), 0o700); err != nil {
					t.Fatal(err)
				}
			}
			wantVersion(t, tickhall)
			serveAndReplay(t, tickhall, 2, 4)
			// Built with -trimpath, the program has no modules but those inside it.
			wantModule(t, tickhall, "tanks")
			// Yard's log passes only if the build has the flag against fused multiply-add.
			run(t, root, tickhall, "replay", "verify", "testdata/golden")
		})
	}
}
