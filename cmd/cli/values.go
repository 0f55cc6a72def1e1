package cli

import (
	"fmt"
	"math"
	"net/netip"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// A count is a whole number above zero.
type count int32

func (c *count) UnmarshalText(text []byte) error {
	n, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 32)
	if err != nil || n <= 0 {
		return fmt.Errorf("%q is not a whole number from 1 to %d", text, math.MaxInt32)
	}
	*c = count(n)
	return nil
}

func (c count) written() string { return strconv.Itoa(int(c)) }

// A duration is longer than zero, and has a unit.
type duration time.Duration

func (d *duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(strings.ToLower(strings.Join(strings.Fields(string(text)), "")))
	if err != nil || parsed <= 0 {
		return fmt.Errorf(`%q is not a length of time above zero: write it with its unit, like "500ms", "30s" or "5m"`, text)
	}
	*d = duration(parsed)
	return nil
}

func (d duration) String() string  { return time.Duration(d).String() }
func (d duration) written() string { return d.String() }

// A size is a number of bytes above zero.
type size int64

var sizeUnits = map[string]float64{
	"": 1, "b": 1,
	"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
	"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
}

func (s *size) UnmarshalText(text []byte) error {
	all := strings.ToLower(strings.TrimSpace(string(text)))
	number := strings.TrimRightFunc(all, unicode.IsLetter)
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if n *= sizeUnits[all[len(number):]]; err != nil || !(n >= 1 && n < 1<<62) {
		return fmt.Errorf(`%q is not a size above zero: write bytes, or a unit as in "4KiB", "1.5MB" or "10GiB"`, text)
	}
	*s = size(n)
	return nil
}

// written uses the largest binary unit that divides s.
func (s size) written() string {
	unit := ""
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if s%1024 != 0 {
			break
		}
		s, unit = s/1024, larger
	}
	return fmt.Sprint(int64(s)) + unit
}

// A network is a CIDR prefix, or one address.
type network struct{ netip.Prefix }

func (n *network) UnmarshalText(text []byte) error {
	s := strings.TrimSpace(string(text))
	prefix, err := netip.ParsePrefix(s)
	if addr, bad := netip.ParseAddr(s); bad == nil {
		prefix, err = addr.Unmap().Prefix(addr.Unmap().BitLen())
	}
	if err != nil {
		return fmt.Errorf(`%q is not an IP address or a network, like "127.0.0.1" or "10.0.0.0/8"`, text)
	}
	n.Prefix = prefix.Masked()
	return nil
}
