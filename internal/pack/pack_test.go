package pack_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"math"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/tickhall/tickhall/entity/fixed"
	"github.com/tickhall/tickhall/internal/pack"
)

func unhex(tb testing.TB, s string) []byte {
	tb.Helper()
	b, err := hex.DecodeString(s)
	if err != nil {
		tb.Fatal(err)
	}
	return b
}

// agree checks that the library writes the same bytes.
func agree(t *testing.T, got []byte, write func(*msgpack.Encoder) error) pack.Reader {
	t.Helper()
	var want bytes.Buffer
	if err := write(msgpack.NewEncoder(&want)); err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(got, want.Bytes()) {
		t.Fatalf("wrote %.12x, the library %.12x", got, want.Bytes())
	}
	return pack.NewReader(got)
}

func TestIntegersAgreeWithTheLibrary(t *testing.T) {
	for shift := range 64 {
		for _, d := range []int64{-1, 0, 1} {
			for _, v := range []int64{1<<shift + d, -(1<<shift + d)} {
				r := agree(t, pack.AppendInt(nil, v), func(e *msgpack.Encoder) error { return e.EncodeInt(v) })
				if got := r.Int(); got != v || r.End() != nil {
					t.Errorf("read %d as %d, %v", v, got, r.Err())
				}
				u := uint64(v)
				r = agree(t, pack.AppendUint(nil, u), func(e *msgpack.Encoder) error { return e.EncodeUint(u) })
				if got := r.Uint(); got != u || r.End() != nil {
					t.Errorf("read %d as %d, %v", u, got, r.Err())
				}
			}
		}
	}
}

func TestLengthsAgreeWithTheLibrary(t *testing.T) {
	for _, n := range []int{0, 15, 16, 31, 32, 255, 256, 65535, 65536} {
		s := strings.Repeat("x", n)
		r := agree(t, pack.AppendString(nil, s), func(e *msgpack.Encoder) error { return e.EncodeString(s) })
		if r.String() != s {
			t.Errorf("string of %d: %v", n, r.Err())
		}
		r = agree(t, pack.AppendBytes(nil, []byte(s)), func(e *msgpack.Encoder) error { return e.EncodeBytes([]byte(s)) })
		if string(r.Bytes()) != s {
			t.Errorf("bytes of %d: %v", n, r.Err())
		}
		agree(t, pack.AppendArray(nil, n), func(e *msgpack.Encoder) error { return e.EncodeArrayLen(n) })
		agree(t, pack.AppendMap(nil, n), func(e *msgpack.Encoder) error { return e.EncodeMapLen(n) })
		if r = pack.NewReader(append(pack.AppendArray(nil, n), s...)); r.Array() != n {
			t.Errorf("array of %d: %v", n, r.Err())
		}
		if r = pack.NewReader(append(pack.AppendMap(nil, n), s+s...)); r.Map() != n {
			t.Errorf("map of %d: %v", n, r.Err())
		}
	}
}

var bad = []struct {
	hex  string
	into any
	want string
}{
	{"ddffffffff", new(any), "ends inside"},
	{"ddffffffff", new([]int64), "ends inside"},
	{"dfffffffff", new(map[string]int), "ends inside"},
	{"c6ffffffff", new([]byte), "ends inside"},
	{"dbffffffff", new(string), "ends inside"},
	{"cd01", new(int), "ends inside"},
	{"", new(int), "ends inside"},
	{strings.Repeat("91", 1000) + "00", new(any), "nest"},
	{strings.Repeat("91", 1000) + "00", new(pack.Raw), "nest"},
	{strings.Repeat("91", 1000) + "00", new(json.RawMessage), "nest"},
	{"cd012c", new(uint8), "300 does not fit uint8"},
	{"ccc8", new(int8), "200 does not fit int8"},
	{"ff", new(uint64), "negative"},
	{"cfffffffffffffffff", new(int64), "too large"},
	{"ca3fc00000", new(int), "want an integer, got 1.5"},
	{"ca7fc00000", new(float64), "NaN"},
	{"a2c328", new(string), "UTF-8"},
	{"0101", new(int), "follow"},
	{"d40100", new(any), "unsupported"},
	{"810101", new(map[string]any), "want a string"},
	{"810101", new(any), "decoding string"},
	{"810101", new(json.RawMessage), "key is an integer"},
	{"920101", new([3]int), "want 3 elements"},
	{"81a141cf0000000100000001", new(struct{ A uint32 }), "A: 4294967297 does not fit uint32"},
	{"81a141c401ff", new(struct{ A string }), "A: want a string, got binary data"},
	{"91c3", new(struct{ A bool }), "want a map, got an array"},
	{"81a142" + strings.Repeat("91", 1000) + "00", new(struct{ A bool }), "nest"},
	{"81a141a0", new(struct{ A bool }), "A: want a boolean, got a string"},
}

func TestBadInputIsNamed(t *testing.T) {
	for _, c := range bad {
		if err := pack.Unmarshal(unhex(t, c.hex), c.into); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.20s into %T: got %v, want %q", c.hex, c.into, err, c.want)
		}
	}
}

func TestNumbers(t *testing.T) {
	r := pack.NewReader(pack.AppendFloat(unhex(t, "ca40400000"), -1<<40))
	if a, b := r.Int(), r.Int(); a != 3 || b != -1<<40 || r.End() != nil {
		t.Errorf("whole floats read as %d and %d, %v", a, b, r.Err())
	}
	r = pack.NewReader(pack.AppendInt(pack.AppendNil(nil), 7))
	if a, b := r.Int(), r.Int(); a != 0 || b != 0 || r.Err() == nil {
		t.Errorf("nil and what follows read as %d and %d, %v", a, b, r.Err())
	}
}

type inner struct {
	Depth int `json:"depth"`
}

type sample struct {
	inner
	Name    string            `json:"name"`
	Skipped string            `json:"-"`
	Absent  []int             `json:"absent,omitempty"`
	Big     uint64            `json:"big"`
	Data    []byte            `json:"data"`
	Num     fixed.Num         `json:"num"`
	Options json.RawMessage   `json:"options"`
	Next    *inner            `json:"next"`
	List    []inner           `json:"list"`
	Names   map[string]string `json:"names"`
}

var full = sample{
	inner: inner{-3}, Name: "名前", Big: math.MaxUint64, Data: []byte{0, 255}, Num: fixed.MustParse("0.1"),
	Options: json.RawMessage(`{"z":[1,-2.5,null,true],"a":{"id":9007199254740993}}`),
	Next:    &inner{1}, List: []inner{{2}, {3}}, Names: map[string]string{"b": "1", "a": "2"},
}

func TestStructsRoundTrip(t *testing.T) {
	b, err := pack.Marshal(full)
	if err != nil {
		t.Fatal(err)
	}
	var got sample
	if err := pack.Unmarshal(b, &got); err != nil || !reflect.DeepEqual(got, full) {
		t.Errorf("got %+v, %v", got, err)
	}
	var stock map[string]any
	if err := msgpack.Unmarshal(b, &stock); err != nil {
		t.Fatal(err)
	}
	if _, isMap := stock["options"].(map[string]any); !isMap || stock["num"] != 0.1 || len(stock) != 9 {
		t.Errorf("the library reads %v", stock)
	}
	var part inner
	if err := pack.Unmarshal(b, &part); err != nil || part != full.inner {
		t.Errorf("with unknown keys: got %+v, %v", part, err)
	}
}

func TestAnInterfaceIsWrittenAsWhatItHolds(t *testing.T) {
	b, err := pack.Marshal([]any{nil, map[string]any{"a": json.RawMessage(`[1]`), "b": []int(nil), "c": (*inner)(nil)}, "\xff"})
	if want := "93c083a1619101a16290a163c0a3efbfbd"; err != nil || hex.EncodeToString(b) != want {
		t.Errorf("got %x, %v", b, err)
	}
}

func TestWhatOtherEncodersSendIsRead(t *testing.T) {
	got := sample{Name: "kept"}
	b, err := msgpack.Marshal(map[string]any{"depth": 3.0, "name": nil, "inner": map[string]any{"depth": 9}, "list": []any{nil}})
	if err != nil {
		t.Fatal(err)
	}
	if err := pack.Unmarshal(b, &got); err != nil || got.Depth != 3 || got.Name != "kept" || len(got.List) != 1 {
		t.Errorf("got %+v, %v", got, err)
	}
}

type Extra struct {
	Rank int `json:"rank"`
}

func TestMarshalJSONGivesWhatJSONDoes(t *testing.T) {
	b, err := pack.MarshalJSON(struct {
		*Extra
		Items map[int]string `json:"items"`
		ID    int64          `json:"id,string"`
		Data  []byte         `json:"data"`
		None  []int          `json:"none"`
	}{&Extra{1}, map[int]string{7: "key"}, 1 << 60, []byte{1}, nil})
	var got json.RawMessage
	if err == nil {
		err = pack.Unmarshal(b, &got)
	}
	if want := `{"rank":1,"items":{"7":"key"},"id":"1152921504606846976","data":"AQ==","none":null}`; err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestNestedClaimsAllocateLittle(t *testing.T) {
	b := append(bytes.Repeat([]byte{0xdc, 0x0f, 0x00}, 60), 0xc1)
	b = append(b, make([]byte, 0x0f00)...)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := pack.Unmarshal(b, new(any))
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; err == nil || used > 64<<10 {
		t.Errorf("allocated %d bytes, error %v", used, err)
	}
}

func FuzzUnmarshal(f *testing.F) {
	for _, c := range bad {
		f.Add(unhex(f, c.hex))
	}
	whole, _ := pack.Marshal(full)
	f.Add(whole)
	f.Fuzz(func(t *testing.T, b []byte) {
		_ = pack.Unmarshal(b, new(sample))
		var v any
		if pack.Unmarshal(b, &v) != nil {
			return
		}
		if r := pack.NewReader(b); !bytes.Equal(r.Raw(), b) {
			t.Fatalf("Raw refuses what the library was given: %v", r.Err())
		}
		var text, back json.RawMessage
		if pack.Unmarshal(b, &text) != nil || text == nil {
			return
		}
		again, err := pack.Marshal(text)
		if err != nil {
			t.Fatal(err)
		}
		// JSON's -0 is an integer, which has no sign.
		if err := pack.Unmarshal(again, &back); err != nil || !bytes.Equal(text, back) && !bytes.Contains(text, []byte("-0")) {
			t.Fatalf("%s came back as %s, %v", text, back, err)
		}
	})
}
