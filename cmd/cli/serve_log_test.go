package cli

import (
	"strings"
	"testing"
	"testing/synctest"
)

func TestAStackIsLoggedAsLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		log, flush := (&serveCmd{LogLevel: "info"}).logger(&env{stderr: &out})
		log.Error("failed", "stack", "main.f()\n\tgame.go:7\n")
		log.Error("quoted", "name", "a stack=\"b\nc\"", "room", "a stack=")
		flush()
		for _, want := range []string{"msg=failed\n\tmain.f()\n\t\tgame.go:7\ntime=", `name="a stack=\"b\nc\"" room="a stack="` + "\n"} {
			if !strings.Contains(out.String(), want) {
				t.Errorf("%q is not in %q", want, &out)
			}
		}
	})
}
