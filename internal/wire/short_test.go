package wire_test

import (
	"encoding/hex"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/pack"
	"github.com/tickhall/tickhall/internal/wire"
)

func readAfter(base *wire.CommandBase, b []byte) (wire.Command, error) {
	m, err := wire.Open(b)
	if err != nil {
		return wire.Command{}, err
	}
	return base.Read(&m)
}

func withValues(c wire.Command, values ...any) wire.Command {
	c.N, c.Values = len(values), []byte{}
	for _, v := range values {
		c.Values = must(pack.Append(c.Values, v))
	}
	return c
}

func TestShortCommands(t *testing.T) {
	var writer, reader wire.CommandBase
	for _, step := range []struct {
		command wire.Command
		hex     string
	}{
		// The first three are the example of docs/protocol.md.
		{withValues(wire.Command{Seq: 41, Tick: 9000}, 256, 0, 700), "980229cd23280000cd010000cd02bc"},
		{withValues(wire.Command{Seq: 42, Tick: 9003}, 256, 0, 712), "970603c000c0c0cd02c8"},
		{withValues(wire.Command{Seq: 43, Seen: 8990, Type: 1}, 712), "9506c0cd231e01cd02c8"},
		{withValues(wire.Command{Seq: 44, Tick: 9002, Seen: 8999, Type: 1}, 712, "a", true), "9706ff0901c0a161c3"},
		{withValues(wire.Command{Seq: 45, Type: 1}, 712, "a", true), "9706c0c001c0a161c3"},
		{withValues(wire.Command{Seq: 46, Tick: 5}), "95022e050000"},
		{withValues(wire.Command{Seq: 1, Tick: 6}), "950201060000"},
	} {
		b := writer.Append(nil, step.command)
		if got := hex.EncodeToString(b); got != step.hex {
			t.Errorf("%+v is written as %s, want %s", step.command, got, step.hex)
		}
		if got, err := readAfter(&reader, b); err != nil || !reflect.DeepEqual(got, step.command) {
			t.Errorf("%s reads as %+v, %v", step.hex, got, err)
		}
	}
}

func TestShortCommandsSayTheSameAndAreNeverLonger(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	choices := []any{0, 1, -200, 70000, uint64(1) << 63, true, "", strings.Repeat("long", 20)}
	ticks := []entity.Tick{0, 0, 1, 33, 34, 200, 70000, 70001, wire.MaxInt}
	var writer, reader wire.CommandBase
	var seq uint64
	for range 5000 {
		if seq++; random.IntN(10) == 0 {
			seq = 1 + random.Uint64N(300)
		}
		values := make([]any, random.IntN(16))
		for i := range values {
			values[i] = choices[random.IntN(len(choices))]
		}
		c := withValues(wire.Command{Seq: seq, Tick: ticks[random.IntN(len(ticks))], Seen: ticks[random.IntN(len(ticks))], Type: random.IntN(3)}, values...)
		b := writer.Append(nil, c)
		if got, err := readAfter(&reader, b); err != nil || !reflect.DeepEqual(got, c) || len(b) > len(wire.AppendCommand(nil, c)) {
			t.Fatalf("%+v is written as %x, and reads as %+v, %v", c, b, got, err)
		}
	}
}

func TestMalformedShortCommandsAreNamed(t *testing.T) {
	for texts, want := range map[string]string{
		"9306c0c0":                                "wrong number of elements",
		"9506c0c000c0":                            "no integer in that place",
		"9506c0c000a161 9506c0c000c0":             "no integer in that place",
		"940605c000 9406fac000":                   "-6 is not from -5",
		"940605c000 9406cf001fffffffffffffc000":   "9007199254740991 is not from",
		"9502cf001fffffffffffff000000 9406c0c000": "used up",
		"9506c0c00091":                            "ends inside",
		"9406c0c00000":                            "bytes follow",
	} {
		var base wire.CommandBase
		var err error
		for text := range strings.FieldsSeq(texts) {
			if err != nil {
				t.Errorf("%s: before the last: %v", texts, err)
			}
			_, err = readAfter(&base, must(hex.DecodeString(text)))
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", texts, err, want)
		}
	}
}

func TestShortCommandsAreCodedWithoutAllocating(t *testing.T) {
	var writer, reader wire.CommandBase
	c, b := withValues(wire.Command{}, 256, -256, 700), make([]byte, 0, 64)
	if n := testing.AllocsPerRun(100, func() {
		c.Seq++
		if b = writer.Append(b[:0], c); b[1] != byte(wire.OpShortCommand) {
			t.Fatalf("%x is not short", b)
		}
		if _, err := readAfter(&reader, b); err != nil {
			t.Fatal(err)
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzShortCommand(f *testing.F) {
	f.Add(wire.AppendCommand(nil, command), must(hex.DecodeString("960601c000c0c2")))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		var base wire.CommandBase
		for _, b := range [][]byte{first, second} {
			c, err := readAfter(&base, b)
			if err != nil {
				return
			}
			if back, err := read(wire.AppendCommand(nil, c)); err != nil || !reflect.DeepEqual(back, c) {
				t.Fatalf("%+v came back in full as %+v, %v", c, back, err)
			}
		}
	})
}
