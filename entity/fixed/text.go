package fixed

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"
)

// These bound the work that a hostile number can cause.
const (
	maxTextLen  = 128
	maxExponent = 400
)

// Parse reads a decimal ("-1.5", "2e-3") or a quotient of two ("1/16"), and
// returns the nearest Num. A number out of range is an error, as is a text of
// more than 128 bytes.
func Parse(s string) (Num, error) {
	if len(s) > maxTextLen {
		return Num{}, fmt.Errorf("%.20q... is too long for a number: the limit is %d characters", s, maxTextLen)
	}
	top, bottom, quotient := strings.Cut(s, "/")
	if !quotient {
		bottom = "1"
	}
	n, nExp, nOK := parseDecimal(top)
	d, dExp, dOK := parseDecimal(bottom)
	if !nOK || !dOK {
		return Num{}, fmt.Errorf("%q is not a number: write it like 12, -0.5, 2e-3 or 1/16", s)
	}
	if d.Sign() == 0 {
		return Num{}, fmt.Errorf("%q divides by zero", s)
	}
	exp := min(max(nExp-dExp, -maxExponent), maxExponent)
	// big.Int.Exp would bring modular arithmetic into every game's WebAssembly module.
	power, _ := new(big.Int).SetString("1"+strings.Repeat("0", int(max(exp, -exp))), 10)
	if exp >= 0 {
		n.Mul(n, power)
	} else {
		d.Mul(d, power)
	}
	// Truncating twice the value, then halving away from zero, rounds to nearest.
	n.Quo(n.Lsh(n, fracBits+1), d)
	n.Quo(n.Add(n, big.NewInt(int64(n.Sign()))), big.NewInt(2))
	if !n.IsInt64() {
		return Num{}, fmt.Errorf("%q is out of range: a number must be at least -2147483648 and below 2147483648", s)
	}
	return Num{n.Int64()}, nil
}

// parseDecimal reads s as digits·10^exp.
func parseDecimal(s string) (digits *big.Int, exp int64, ok bool) {
	if i := strings.IndexAny(s, "eE"); i >= 0 {
		var err error
		// An exponent beyond 32 bits comes back saturated, which decides the same.
		if exp, err = strconv.ParseInt(s[i+1:], 10, 32); err != nil && !errors.Is(err, strconv.ErrRange) {
			return nil, 0, false
		}
		if strings.Trim(s[i+2:], "0123456789") != "" {
			return nil, 0, false
		}
		s = s[:i]
	}
	units, frac, _ := strings.Cut(s, ".")
	digits, ok = new(big.Int).SetString(units+frac, 10)
	return digits, exp - int64(len(frac)), ok && !strings.ContainsAny(frac, "+-")
}

// MustParse is [Parse] for constants in a program. It panics on an error.
func MustParse(s string) Num {
	x, err := Parse(s)
	if err != nil {
		panic("fixed.MustParse: " + err.Error())
	}
	return x
}

// String returns the shortest decimal that [Parse] turns back into x.
func (x Num) String() string { return string(x.shortest(func(y Num) bool { return y == x })) }

// shortest rounds x to ever more decimals until the result is good enough. Ten
// decimals are finer than a step, so they always give x itself.
func (x Num) shortest(good func(Num) bool) []byte {
	m := magnitude(x.raw)
	units, frac := m>>fracBits, m&fracMask
	text := make([]byte, 0, 24)
	if x.raw < 0 {
		text = append(text, '-')
	}
	text = strconv.AppendUint(text, units, 10)
	for scale := int64(1); ; scale *= 10 {
		digits := Num{int64(frac)}.RoundScaled(scale)
		if digits == scale || !good(Num{signed(m-frac+uint64(Ratio(digits, scale).raw), x.raw < 0)}) {
			continue
		}
		if digits == 0 {
			return text
		}
		// Adding scale keeps the leading zeros, and its 1 makes room for the point.
		point := len(text)
		text = strconv.AppendInt(text, scale+digits, 10)
		text[point] = '.'
		return text
	}
}

// MarshalText writes x as [Num.String] does.
func (x Num) MarshalText() ([]byte, error) { return []byte(x.String()), nil }

// UnmarshalText reads what [Parse] does. After an error x is unchanged.
func (x *Num) UnmarshalText(text []byte) error {
	y, err := Parse(string(text))
	if err == nil {
		*x = y
	}
	return err
}

// MarshalJSON writes x as a bare number.
func (x Num) MarshalJSON() ([]byte, error) { return x.MarshalText() }

// UnmarshalJSON reads a number, or a string that holds one, such as "1/16".
func (x *Num) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	return x.UnmarshalText(bytes.TrimSuffix(bytes.TrimPrefix(data, []byte(`"`)), []byte(`"`)))
}

// String returns a in radians, as a short decimal that [Parse] and [Radians]
// turn back into a.
func (a Angle) String() string {
	return string(a.Radians().shortest(func(x Num) bool { return Radians(x) == a }))
}

// MarshalText writes a as [Angle.String] does.
func (a Angle) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText reads any number of radians. After an error a is unchanged.
func (a *Angle) UnmarshalText(text []byte) error { return a.read((*Num).UnmarshalText, text) }

// MarshalJSON writes a as a bare number of radians.
func (a Angle) MarshalJSON() ([]byte, error) { return a.MarshalText() }

// UnmarshalJSON reads any number of radians.
func (a *Angle) UnmarshalJSON(data []byte) error { return a.read((*Num).UnmarshalJSON, data) }

func (a *Angle) read(unmarshal func(*Num, []byte) error, data []byte) error {
	x := a.Radians()
	err := unmarshal(&x, data)
	*a = Radians(x)
	return err
}
