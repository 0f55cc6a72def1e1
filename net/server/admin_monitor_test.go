package server

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tickhall/tickhall/internal/wire"
)

func TestABrowserWithoutTheTokenIsAskedForIt(t *testing.T) {
	r := newRig(t, Config{})
	for path, want := range map[string]string{"/": `action="./"`, "/replay/a/": `action="./../../"`, "/?token=wrong": "not this server's token"} {
		if status, page := r.do("GET /admin"+path, "", "Accept", "text/html"); status != http.StatusUnauthorized || !strings.Contains(page, want) {
			t.Errorf("%s: %d %s", path, status, page)
		}
	}
}

func TestANameMustBeVisible(t *testing.T) {
	p := newRig(t, Config{}).dial()
	for _, name := range []string{"\u200b", " \u2060\ufeff", "\u3164", "\u2800", "\ufe0f"} {
		p.refused(wire.CodeBadName, wire.MethodHello, wire.Hello{Protocol: wire.Version, Name: name})
	}
	p.must(wire.MethodHello, wire.Hello{Protocol: wire.Version, Name: "\U0001F469\u200d\U0001F680"}, nil)
}
