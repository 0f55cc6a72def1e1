package thlog_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/zstd"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/thlog"
	"github.com/tickhall/tickhall/internal/thlog/thlogtest"
	"github.com/tickhall/tickhall/testdata/tally"
)

var must = thlogtest.Must

// sample has every kind of record, and two segments.
func sample(t testing.TB) []byte {
	var log bytes.Buffer
	match, setup := thlogtest.NewMatch(t, tally.Game(tally.Variant{}))
	script := thlogtest.Script{4: tally.Add{N: 300}, 5: tally.Pay{}, 64: tally.Add{N: 1}}
	var w *thlog.Writer
	for h := thlog.NewHeader("room", match, setup); h.Segment <= 2; h.Segment++ {
		h.Schema, h.Tick = []byte("{}"), match.Tick()
		w = thlog.NewWriter(&log, h, match)
		for range 60 {
			must(t, w.Step(script.Inputs(match)))
		}
		log.Write(thlog.AppendDelivered(nil, thlog.Mark{Tick: 5}))
	}
	must(t, w.End("done"))
	return log.Bytes()
}

// scan returns where each whole record ends.
func scan(in io.Reader) (ends []int64, torn bool, err error) {
	s := thlog.NewScanner(in, 0)
	for {
		if _, err := s.Next(); errors.Is(err, io.EOF) {
			return ends, s.Torn(), nil
		} else if err != nil {
			return ends, s.Torn(), err
		}
		ends = append(ends, s.Offset())
	}
}

// readAll decodes everything, keyframes included.
func readAll(log []byte) error {
	for r := thlog.NewReader(bytes.NewReader(log), 0); ; {
		item, err := r.Next()
		if k, ok := item.(*thlog.Keyframe); ok {
			var body thlog.Body
			if body, err = k.Body(); err == nil && body.State != nil {
				_, err = engine.ReadKeyframe(body.State)
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func TestCutAtAnyByte(t *testing.T) {
	log := sample(t)
	all, _, err := scan(iotest.OneByteReader(bytes.NewReader(log)))
	must(t, err)
	for cut := range len(log) + 1 {
		whole, exact := slices.BinarySearch(all, int64(cut))
		if exact {
			whole++
		}
		ends, torn, err := scan(bytes.NewReader(log[:cut]))
		if err != nil || !slices.Equal(ends, all[:whole]) || torn != (!exact && cut > 0) {
			t.Fatalf("cut at %d: %d records, want %d; torn %v; error %v", cut, len(ends), whole, torn, err)
		}
		must(t, readAll(log[:cut]))
	}
}

func TestAnyChangedByteIsReported(t *testing.T) {
	log := sample(t)
	all, _, err := scan(bytes.NewReader(log))
	must(t, err)
	for at, was := range slices.Clone(log) {
		record, _ := slices.BinarySearch(all, int64(at)+1)
		start := append([]int64{0}, all...)[record]
		for _, value := range []byte{was ^ 1, was ^ 0x10, was ^ 0x80, ^was, 0} {
			if value == was {
				continue
			}
			log[at] = value
			_, _, err := scan(bytes.NewReader(log))
			damage, ok := errors.AsType[*thlog.DamageError](err)
			if ok && damage.Offset != start || !ok && (at >= 6 || err == nil) {
				t.Fatalf("byte %d set to %#x, in the record at %d: %v", at, value, start, err)
			}
		}
		log[at] = was
	}
}

// A wrong length that passed its check would read as a torn tail.
func TestNoChangeToAHeadByteLooksTorn(t *testing.T) {
	first := thlog.AppendRecord(nil, thlog.KindHeader, nil)
	log := thlog.AppendRecord(slices.Clone(first), thlog.KindTicks, []byte("payload"))
	for at := len(first); at < len(first)+6; at++ {
		for change := 1; change < 256; change++ {
			log[at] ^= byte(change)
			if _, _, err := scan(bytes.NewReader(log)); !errors.As(err, new(*thlog.DamageError)) {
				t.Fatalf("byte %d xor %#x: %v", at, change, err)
			}
			log[at] ^= byte(change)
		}
	}
}

func TestZerosAfterAPowerLoss(t *testing.T) {
	log := sample(t)
	all, _, _ := scan(bytes.NewReader(log))
	for _, from := range []int64{all[5], all[5] + 3, all[5] + 8} {
		lost := append(slices.Clone(log[:from]), make([]byte, 5000)...)
		if ends, torn, err := scan(bytes.NewReader(lost)); err != nil || !torn || len(ends) != 6 {
			t.Errorf("zeros from %d: %d records, torn %v, error %v", from, len(ends), torn, err)
		}
		if _, _, err := scan(bytes.NewReader(append(lost, 1))); err == nil {
			t.Errorf("zeros from %d with data after them pass for a torn tail", from)
		}
	}
	if ends, torn, err := scan(bytes.NewReader(make([]byte, 4096))); err != nil || !torn || len(ends) > 0 {
		t.Errorf("only zeros: %d records, torn %v, error %v", len(ends), torn, err)
	}
}

func TestRefusals(t *testing.T) {
	log := sample(t)
	all, _, _ := scan(bytes.NewReader(log))
	newer := slices.Clone(log)
	newer[6]++
	binary.LittleEndian.PutUint32(newer[8:], crc32.Checksum(newer[:8], crc32.MakeTable(crc32.Castagnoli)))
	for want, log := range map[string][]byte{
		"format version 3":           newer,
		"not a Tickhall log":         []byte("{\"game\": 1}"),
		"goes on from tick 6":        slices.Concat(log[:all[2]], log[all[3]:]),
		"goes on from tick 0":        slices.Concat(log[:all[2]], log[all[1]:]),
		"a keyframe must come first": slices.Concat(log[:all[0]], log[all[1]:]),
		"after the end of the match": slices.Concat(log, log),
		"kind 9":                     thlog.AppendRecord(slices.Clone(log[:all[1]]), 9, nil),
	} {
		if err := readAll(log); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	broken := fmt.Errorf("the link was lost: %w", io.EOF)
	if _, torn, err := scan(io.MultiReader(bytes.NewReader(log[:100]), iotest.ErrReader(broken))); !errors.Is(err, broken) || torn {
		t.Errorf("a failed read gives error %v, torn %v", err, torn)
	}
}

func randomInput(rng *rand.Rand, seqs map[entity.PlayerID]uint64, tick entity.Tick) engine.Input {
	pick := func(values ...uint64) uint64 { return values[rng.IntN(len(values))] }
	in := engine.Input{Player: entity.PlayerID(pick(0, 1, 2, 200, math.MaxUint32))}
	switch kind := engine.InputKind(rng.IntN(20)); {
	case kind == engine.InputJoin:
		in.Kind, in.Join = kind, &engine.Join{Account: "a\x00", Name: "名", Params: []byte(`{"a":1}`)}
	case kind > engine.InputJoin && kind <= engine.InputReset:
		in.Kind = kind
	default:
		last := seqs[in.Player]
		in.Seq = pick(last+1, last+1, last+1, last, 0, 1<<32, math.MaxUint64)
		seqs[in.Player] = in.Seq
		in.Type, in.Seen = int(pick(0, 30, 31, 32, 1000)), entity.Tick(pick(0, 1, uint64(tick), uint64(tick+5), 1<<53))
		in.Values = bytes.Repeat([]byte{0xcc}, int(pick(0, 3, 200)))
	}
	return in
}

func TestInputsComeBack(t *testing.T) {
	for _, first := range []entity.Tick{0, 1<<32 - 16 - 600} {
		rng, seqs := rand.New(rand.NewPCG(1, 2)), map[entity.PlayerID]uint64{}
		match, setup := thlogtest.NewMatch(t, tally.Game(tally.Variant{}))
		h, k := thlog.NewHeader("room", match, setup), thlog.NewKeyframe(nil, match, thlog.Body{})
		k.Tick = first
		log, err := k.Append(h.Append(nil))
		must(t, err)
		var enc thlog.Encoder
		enc.Restart(first)
		var want []thlog.Step
		for tick := first + 1; tick <= first+2000; tick++ {
			s := thlog.Step{Tick: tick, Hash: thlog.ShortHash(rng.Uint64())}
			for range rng.IntN(5) {
				s.Inputs = append(s.Inputs, randomInput(rng, seqs, tick))
			}
			want = append(want, s)
			enc.Add(&s)
			if n := rng.IntN(30); n < 10 {
				if log = append(log, enc.Seal()...); n == 0 {
					enc.Restart(tick) // as after a crash, which the reader does not learn of
				}
			}
		}
		r := thlog.NewReader(bytes.NewReader(append(log, enc.Seal()...)), 0)
		for len(want) > 0 {
			item, err := r.Next()
			must(t, err)
			if got, ok := item.(*thlog.Step); ok {
				if got.Tick != want[0].Tick || got.Hash != want[0].Hash || len(got.Inputs)+len(want[0].Inputs) > 0 && !reflect.DeepEqual(got.Inputs, want[0].Inputs) {
					t.Fatalf("got %+v, want %+v", *got, want[0])
				}
				want = want[1:]
			}
		}
	}
}

// checkBound holds a reader to the bound that docs/log-format.md states: what
// it allocates for one record of n bytes, its keyframe included.
func checkBound(t *testing.T, log []byte) {
	t.Helper()
	r := thlog.NewReader(bytes.NewReader(log), 0)
	var before, after runtime.MemStats
	for more := true; more; {
		runtime.ReadMemStats(&before)
		item, err := r.Next()
		if k, ok := item.(*thlog.Keyframe); ok {
			_, _ = k.Body()
		}
		runtime.ReadMemStats(&after)
		if used, bound := after.TotalAlloc-before.TotalAlloc, uint64(16<<20+1024*len(log)); used > bound {
			t.Fatalf("a log of %d bytes made the reader allocate %d at once", len(log), used)
		}
		more = err == nil
	}
}

func keyframeOf(compressed []byte, claimed uint64) []byte {
	payload := binary.AppendUvarint([]byte{2, 0, 0, 0, 0, 0, 0, 0, 0, 0}, claimed)
	return append(payload, compressed...)
}

func TestClaimedSizesAllocateNothing(t *testing.T) {
	log := sample(t)
	all, _, _ := scan(bytes.NewReader(log))
	header := slices.Clip(log[:all[0]])
	zw, err := zstd.NewWriter(nil)
	must(t, err)
	bomb := zw.EncodeAll(make([]byte, 64<<20), nil)
	outputs := append([]byte{0x94, 0x80, 0xc4, 0, 0xdd, 0, 1, 0xf0, 0}, bytes.Repeat([]byte{0x94, 0, 0, 0xa0, 0xc4, 1, '1'}, 0x1f000)...)
	head := binary.LittleEndian.AppendUint32(nil, thlog.MaxPayload<<4|3)
	head = binary.LittleEndian.AppendUint16(head, uint16(crc32.Checksum(head, crc32.MakeTable(crc32.Castagnoli))))
	checkBound(t, append(header, head...))
	for i, payload := range [][]byte{
		keyframeOf(bomb, 64<<20), keyframeOf(bomb, 1<<20), keyframeOf(bomb, 10), keyframeOf(nil, 1<<62),
		keyframeOf(zw.EncodeAll(outputs, nil), uint64(len(outputs))),
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			log := thlog.AppendRecord(header, thlog.KindKeyframe, payload)
			checkBound(t, log)
			if readAll(log) == nil {
				t.Fatal("the keyframe was accepted")
			}
		})
	}
}

// Checksums would stop nearly every mutation of a whole log, so the fuzzer
// also gets to write a payload that is then framed soundly.
func FuzzReader(f *testing.F) {
	log := sample(f)
	all, _, _ := scan(bytes.NewReader(log))
	f.Add(uint8(0), log)
	for s := thlog.NewScanner(bytes.NewReader(log), 0); ; {
		rec, err := s.Next()
		if err != nil {
			break
		}
		if rec.Kind != thlog.KindTicks || rec.Offset < all[3] {
			f.Add(uint8(rec.Kind), slices.Clone(rec.Payload))
		}
	}
	f.Fuzz(func(t *testing.T, kind uint8, data []byte) {
		if kind %= 16; kind != 0 {
			data = thlog.AppendRecord(slices.Clip(log[:all[1]]), thlog.Kind(kind), data)
		}
		checkBound(t, data)
		_ = readAll(data)
	})
}
