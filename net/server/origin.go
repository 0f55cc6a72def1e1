package server

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// An origin is a page's scheme, host and port. In a pattern, a part that is empty matches any.
type origin struct{ scheme, host, port string }

// origins are the patterns of the pages that may connect.
type origins []origin

// opaqueOrigin is what a browser sends for a local file or a sandboxed frame. Electron and some web views send "file://".
const opaqueOrigin = "null"

var (
	everyOrigin = origin{host: "*"}
	localFile   = origin{scheme: "file"}
)

func parseOrigins(patterns []string) (origins, error) {
	var list origins
	for _, pattern := range patterns {
		o, ok := parseOrigin(strings.TrimSpace(pattern))
		if !ok || o.host != "*" && strings.Contains(strings.TrimPrefix(o.host, "*."), "*") {
			return nil, fmt.Errorf(`%q is not an origin: write it without a path, like "https://game.example" or "*.example.com", or "*" for all`, pattern)
		}
		list = append(list, o)
	}
	return list, nil
}

func parseOrigin(s string) (o origin, ok bool) {
	if !strings.Contains(s, "://") {
		s = "//" + s
	}
	u, err := url.Parse(strings.ToLower(s))
	if err != nil || u.User != nil || u.Path != "" && u.Path != "/" || u.RawQuery != "" || u.Fragment != "" {
		return o, false
	}
	o = origin{u.Scheme, u.Hostname(), u.Port()}
	if o.port == "" {
		o.port = map[string]string{"http": "80", "https": "443"}[o.scheme]
	}
	// An application's own scheme, as in "file://" or "app://", needs no host.
	return o, o.host != "" || o.scheme != "" && o.port == ""
}

func (pattern origin) match(o origin) bool {
	if pattern.host == "" || o.host == "" {
		return pattern == o || pattern == origin{host: opaqueOrigin} && o == localFile
	}
	suffix, wild := strings.CutPrefix(pattern.host, "*")
	return (pattern.scheme == "" || pattern.scheme == o.scheme) &&
		(pattern.port == "" || pattern.port == o.port) &&
		(pattern.host == o.host || wild && strings.HasSuffix(o.host, suffix))
}

// allow reports whether a page may connect to host. Programs other than browsers send no origin.
func (list origins) allow(header, host string) bool {
	if header == "" || slices.Contains(list, everyOrigin) {
		return true
	}
	o, ok := parseOrigin(header)
	if !ok {
		return false
	}
	// Any port will do, so that a game's dev server works, also when a phone opens it over the LAN.
	if self, _ := parseOrigin(host); header != opaqueOrigin && o.host != "" && o.host == self.host || isLocalhost(o.host) {
		return true
	}
	return slices.ContainsFunc(list, func(pattern origin) bool { return pattern.match(o) })
}

func isLocalhost(host string) bool { return isLoopback(host) || strings.HasSuffix(host, ".localhost") }

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return err == nil && addr.IsLoopback() || host == "localhost"
}

// admitOrigin answers a page that may not connect, and tells the operator too, since a browser hides the answer from the page.
func (s *Server) admitOrigin(w http.ResponseWriter, r *http.Request) bool {
	origin := r.Header.Get("Origin")
	if s.origins.allow(origin, r.Host) {
		return true
	}
	const fix = "add it to the allowed origins (--origins)"
	s.warnOrigin.Do(func() { s.log.Warn("refused a page from another origin: if it is yours, "+fix, "origin", origin) })
	http.Error(w, fmt.Sprintf("pages from %q may not connect: %s", origin, fix), http.StatusForbidden)
	return false
}
