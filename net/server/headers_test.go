package server

import (
	"net/netip"
	"net/url"
	"strings"
	"testing"
)

func TestOrigins(t *testing.T) {
	listed := []string{"https://Game.example/", "*.cdn.example", "dev.example:3000", "capacitor://app"}
	for _, c := range []struct {
		patterns     []string
		origin, host string
		want         bool
	}{
		{nil, "", "play.example", true},
		{nil, "https://PLAY.example", "play.example", true},
		{nil, "http://192.168.1.5:5173", "192.168.1.5:7360", true},
		{nil, "http://localhost:5173", "127.0.0.1:7360", true},
		{nil, "http://[::1]:3000", "play.example", true},
		{nil, "http://game.localhost", "play.example", true},
		{nil, "https://localhost.other.example", "play.example", false},
		{nil, "https://other.example", "127.0.0.1:7360", false},
		{nil, "https://play.example@other.example", "play.example", false},
		{nil, "null", "null", false},
		{[]string{"null"}, "null", "play.example", true},
		{[]string{"*"}, "https://other.example:8", "play.example", true},
		{[]string{"*"}, "file://", "play.example", true},
		{[]string{"*"}, "null", "play.example", true},
		{[]string{"*"}, "ms-appx-web://My_App!/index", "play.example", true},
		{[]string{"file://"}, "file://", "play.example", true},
		{[]string{"file:///"}, "file://", "play.example", true},
		{[]string{"null"}, "file://", "play.example", true},
		{[]string{"app://"}, "app://", "play.example", true},
		{[]string{"app://."}, "app://.", "play.example", true},
		{[]string{"file://"}, "app://", "play.example", false},
		{[]string{"file://"}, "https://other.example", "play.example", false},
		{[]string{"https://*"}, "file://", "play.example", false},
		{nil, "file://", "play.example", false},
		{nil, "file://", "", false},
		{listed, "https://game.example", "play.example", true},
		{listed, "https://game.example:443", "play.example", true},
		{listed, "http://game.example", "play.example", false},
		{listed, "https://game.example:8443", "play.example", false},
		{listed, "https://a.b.cdn.example", "play.example", true},
		{listed, "https://notcdn.example", "play.example", false},
		{listed, "http://dev.example:3000", "play.example", true},
		{listed, "http://dev.example", "play.example", false},
		{listed, "capacitor://app", "play.example", true},
	} {
		if got := must(parseOrigins(c.patterns)).allow(c.origin, c.host); got != c.want {
			t.Errorf("%q to %s with %q: allowed %v", c.origin, c.host, c.patterns, got)
		}
	}
}

var proxies = []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}

func TestForwardedFor(t *testing.T) {
	for _, c := range []struct{ peer, headers, want string }{
		{"192.0.2.1", "198.51.100.1", "192.0.2.1"},
		{"10.0.0.1", "198.51.100.1", "198.51.100.1"},
		{"::ffff:10.0.0.1", "198.51.100.1:4711", "198.51.100.1"},
		{"10.0.0.1", "127.0.0.1, 198.51.100.1", "198.51.100.1"},
		{"10.0.0.1", "127.0.0.1\n198.51.100.1,10.0.0.2", "198.51.100.1"},
		{"10.0.0.1", "[2001:db8::1]", "2001:db8::1"},
		{"10.0.0.1", "198.51.100.1, unknown", "10.0.0.1"},
		{"10.0.0.1", "10.0.0.2", "10.0.0.2"},
		{"10.0.0.1", "", "10.0.0.1"},
	} {
		if got := forwardedFor(netip.MustParseAddr(c.peer), strings.Split(c.headers, "\n"), proxies); got.String() != c.want {
			t.Errorf("%q from %s: got %s, want %s", c.headers, c.peer, got, c.want)
		}
	}
}

// FuzzHeaders checks that nothing a client writes changes its address or passes for an allowed origin.
func FuzzHeaders(f *testing.F) {
	for _, seed := range []string{"127.0.0.1", "10.0.0.2, [::1%eth0]:80", ",,", "https://a.cdn.example", "http://localhost:1", "null", "x://[::1"} {
		f.Add(seed)
	}
	client, proxy := netip.MustParseAddr("198.51.100.1"), netip.MustParseAddr("10.0.0.1")
	list := must(parseOrigins([]string{"https://*.cdn.example"}))
	f.Fuzz(func(t *testing.T, header string) {
		direct := forwardedFor(client, []string{header}, proxies)
		relayed := forwardedFor(proxy, []string{header + ", " + client.String()}, proxies)
		if passed := forwardedFor(proxy, []string{header}, proxies); direct != client || relayed != client || !passed.IsValid() {
			t.Errorf("direct %v, relayed %v, passed on %v", direct, relayed, passed)
		}
		if header != "" && list.allow(header, "play.example") {
			host := must(hostOf(header))
			if !isLocalhost(host) && host != "play.example" && !strings.HasSuffix(host, ".cdn.example") {
				t.Errorf("a page on %q is allowed", host)
			}
		}
	})
}

func hostOf(origin string) (string, error) {
	if !strings.Contains(origin, "://") {
		origin = "x://" + origin
	}
	u, err := url.Parse(strings.ToLower(origin))
	if err != nil {
		return "", err
	}
	return u.Hostname(), nil
}
