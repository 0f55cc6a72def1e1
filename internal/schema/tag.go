package schema

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/tickhall/tickhall/entity/fixed"
)

const (
	// maxScale keeps any fixed.Num's wire value, and a difference of two, exact in JavaScript.
	maxScale = 1_000_000
	// maxMotionScale does the same for a position extrapolated in 120ths of a step.
	maxMotionScale = 1 << 14
)

// A tag is a parsed sync tag.
type tag struct {
	name                           string
	present, skip, client          bool
	threshold, precision, min, max *fixed.Num
	audience                       Audience
	count                          string
}

func parseTag(text string, present bool) (tag, error) {
	parts := strings.Split(text, ",")
	t := tag{name: strings.TrimSpace(parts[0]), present: present}
	if t.name == "-" {
		t.name, t.skip = "", true
	}
	if strings.ContainsFunc(t.name, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		return t, fmt.Errorf(`the tag must start with a name of letters, digits and _, or with a comma, not %q`, t.name)
	}
	numbers := map[string]**fixed.Num{"threshold": &t.threshold, "precision": &t.precision, "min": &t.min, "max": &t.max}
	for _, part := range parts[1:] {
		key, value, _ := strings.Cut(part, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		var err error
		switch {
		case numbers[key] != nil:
			var n fixed.Num
			n, err = fixed.Parse(value)
			*numbers[key] = &n
		case key == "audience":
			err = t.audience.UnmarshalText([]byte(value))
		case key == "count" && value != "":
			t.count = value
		case key == "client" && value == "":
			t.client = true
		default:
			err = errors.New("use threshold=, precision=, audience=, min=, max=, count= or client")
		}
		if err != nil {
			return t, fmt.Errorf("tag option %q: %w", part, err)
		}
	}
	if t.min != nil && t.max != nil && t.max.Less(*t.min) {
		return t, fmt.Errorf("min %s is above max %s", t.min, t.max)
	}
	return t, nil
}

// describe fills in what the tag says of a field that is neither an array nor a struct.
// In a struct that an entity has borrowed, a range is passed over, and the default threshold yields to a coarse precision.
func (t tag) describe(f *Field, role Role, borrowed bool) error {
	if f.Kind == String {
		switch {
		case t.max != nil:
			f.Len, f.tagged = int(t.max.Floor()), true
		case role == AsEntity || role == AsServerMessage:
			f.Len = GameChars
		default:
			f.Len = InputChars
		}
		if f.Len < 1 || t.min != nil {
			return errors.New("a string takes max=N, of at least 1, and no min")
		}
	} else if (t.min != nil || t.max != nil) && !borrowed {
		if role == AsEntity || f.Kind == Bool || f.Kind == Angle || f.Kind == Ref {
			return errors.New("min and max bound the numbers of commands, options and join parameters only")
		}
		f.Min, f.Max = t.min, t.max
	}
	if f.Kind.Whole() || f.Kind == String {
		return nil
	}
	if role != AsEntity && t.threshold != nil {
		return errors.New("only an entity's fields have a threshold: use precision")
	}
	if role == AsEntity {
		f.Threshold = defaultThreshold(f.Kind)
		if t.threshold != nil {
			f.Threshold = *t.threshold
		} else if borrowed && t.scale(f, role) != nil {
			f.Threshold = fixed.Num{}
		}
	}
	if f.Threshold.Sign() < 0 {
		return errors.New("the threshold is negative")
	}
	return t.scale(f, role)
}

func defaultThreshold(k Kind) fixed.Num {
	switch k {
	case Vec, Motion:
		return fixed.Ratio(1, 10)
	case Angle:
		return fixed.Ratio(1, 100)
	}
	return fixed.Num{}
}

func (t tag) scale(f *Field, role Role) error {
	whole, most := fixed.Int(1), int64(maxScale)
	switch f.Kind {
	case Angle:
		whole = fixed.Ratio(710, 113) // a turn in radians
	case Motion:
		most = maxMotionScale
	}
	switch {
	case t.precision != nil:
		if t.precision.Sign() <= 0 || whole.Less(*t.precision) {
			return errors.New("precision must be above 0 and at most 1, or a turn for an angle")
		}
		steps := whole.Div(*t.precision)
		f.Scale = steps.Round()
		if f.Kind != Angle && fixed.Ratio(f.Scale, 1000).Less(steps.Sub(fixed.Int(f.Scale)).Abs()) {
			return fmt.Errorf("precision must be 1/n for a whole n: use 1/%d", f.Scale)
		}
	case f.Threshold.Sign() > 0:
		// The coarsest power of two whose step is at most two thirds of the threshold.
		for f.Scale = 1; f.Scale <= most && f.Threshold.MulInt(2*f.Scale).Less(whole.MulInt(3)); {
			f.Scale *= 2
		}
	case role == AsEntity:
		f.Scale = most
	case f.Kind == Angle:
		f.Scale = 1 << 16
	default:
		f.Scale = 1000
	}
	if f.Scale > most {
		return fmt.Errorf("the finest precision for this kind is 1/%d of a unit or turn: raise the precision or the threshold", most)
	}
	if f.Threshold.Sign() > 0 && f.Threshold.MulInt(4*f.Scale).Less(whole.MulInt(3)) {
		return fmt.Errorf("the precision is too coarse to stay within the threshold %s: make it at most the threshold", f.Threshold)
	}
	return nil
}

// wireName gives a Go name in lower camel case: HP is hp, MapSize is mapSize, URLPath is urlPath.
func wireName(goName string) string {
	r := []rune(goName)
	for i := 0; i < len(r) && unicode.IsUpper(r[i]); i++ {
		if i > 0 && i+1 < len(r) && unicode.IsLower(r[i+1]) {
			break
		}
		r[i] = unicode.ToLower(r[i])
	}
	return string(r)
}
