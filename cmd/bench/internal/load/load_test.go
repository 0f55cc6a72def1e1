package load

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/tickhall/tickhall/internal/schema"
	"github.com/tickhall/tickhall/internal/wire"
)

const ms = time.Millisecond

func TestQuantile(t *testing.T) {
	var h Histogram
	if got := h.Quantile(0.99); got != 0 {
		t.Errorf("empty: %v", got)
	}
	for i := range 99 {
		h.add(time.Duration(i+1)*ms - 1)
	}
	h.add(time.Hour)
	for q, want := range map[float64]time.Duration{0: ms, 0.5: 50 * ms, 0.99: 99 * ms, 1: 2 * time.Second} {
		if got := h.Quantile(q); got != want {
			t.Errorf("%v: got %v, want %v", q, got, want)
		}
	}
}

func testSeat(onChange bool) *seat {
	aim := schema.Field{Kind: schema.Angle, Scale: 100}
	return &seat{onChange: onChange, steer: &command{0, []schema.Field{{Kind: schema.Vec, Scale: 100}, aim}}, fire: &command{1, []schema.Field{aim}}}
}

func TestEveryServerGetsTheSameWorkload(t *testing.T) {
	const seconds = 1000
	dialects := []dialect{Colyseus{}, Colyseus{Tuned: true}, testSeat(false), testSeat(true)}
	sent := make([]int, len(dialects))
	var last input
	var turns, shots int
	for now, p := time.Duration(0), newPlayer(0); now < seconds*time.Second; now += Period {
		in := p.act(now)
		if in.move != last.move {
			turns++
		}
		if last = in; in.fire {
			shots++
		}
		for i, d := range dialects {
			sent[i] += min(1, len(d.encode(nil, in, now)))
		}
	}
	// The turns' standard deviation is 6.
	if shots < 2*seconds-1 || shots > 2*seconds || turns < 2*seconds-60 || turns > 2*seconds+60 {
		t.Errorf("%d shots and %d turns in %d s", shots, turns, seconds)
	}
	if !slices.Equal(sent[:3], []int{20 * seconds, 20 * seconds, 20 * seconds}) || sent[3] > turns+shots || sent[3] < turns+shots-1 {
		t.Errorf("sent %v for %d turns and %d shots", sent, turns, shots)
	}
}

func TestShortCommandsCarryTheSameInput(t *testing.T) {
	full, short := testSeat(false), testSeat(false)
	short.short = true
	var base wire.CommandBase
	for now, p := time.Duration(0), newPlayer(0); now < 10*time.Second; now += Period {
		in := p.act(now)
		m, _ := wire.Open(short.encode(nil, in, now))
		got, err := base.Read(&m)
		if want := full.encode(nil, in, now); err != nil || m.Op != wire.OpShortCommand || !bytes.Equal(wire.AppendCommand(nil, got), want) {
			t.Fatalf("opcode %d gave %+v, %v, want %x", m.Op, got, err, want)
		}
	}
}

func TestAcknowledgementsAreTimed(t *testing.T) {
	s, counts := testSeat(false), new(Counts)
	if got, want := s.encode(nil, input{move: 0.25, aim: 0.5}, 10*ms), []byte{0x98, byte(wire.OpCommand), 1, 0, 0, 0, 0, 100, 50}; !bytes.Equal(got, want) {
		t.Errorf("a turn is %x, want %x", got, want)
	}
	s.encode(nil, input{}, 60*ms)
	s.encode(nil, input{}, 65*ms)
	patch, _, err := s.decode([]byte{0x94, byte(wire.OpPatch), 3, 2, 0}, 70*ms-1, counts)
	if !patch || err != nil || counts.Ticks != 3 || counts.Acks.Quantile(0) != 10*ms || counts.Acks.Quantile(1) != 60*ms {
		t.Errorf("patch %v, error %v, %d ticks, times %v to %v", patch, err, counts.Ticks, counts.Acks.Quantile(0), counts.Acks.Quantile(1))
	}
	if _, _, err := s.decode([]byte{0x94, byte(wire.OpPatch), 3, 2, 0}, 0, counts); err == nil {
		t.Error("a patch acknowledged more than was sent")
	}
}

func TestFramesAreCountedHoweverTheyAreCut(t *testing.T) {
	stream := slices.Concat(
		[]byte{binaryFrame, 1, colyseusPatch}, []byte{pingFrame, 0},
		[]byte{binaryFrame, 126, 1, 0}, bytes.Repeat([]byte{colyseusData}, 1<<8),
		[]byte{binaryFrame, 127, 0, 0, 0, 0, 0, 1, 0, 0}, bytes.Repeat([]byte{colyseusPatch}, 1<<16),
	)
	for _, size := range []int{7, 100, len(stream)} {
		var written bytes.Buffer
		c, counts := &client{link: &written, dialect: Colyseus{}}, new(Counts)
		for piece := range slices.Chunk(stream, size) {
			if err := c.receive(piece, ms, counts); err != nil {
				t.Fatal(err)
			}
		}
		if counts.Patches != 2 || counts.DownBytes != 1+1<<8+1<<16 || written.Len() != 6 || written.Bytes()[0] != pongFrame {
			t.Errorf("in pieces of %d: %d patches, %d bytes, answer %x", size, counts.Patches, counts.DownBytes, written.Bytes())
		}
		if c.receive([]byte{closeFrame, 0}, ms, counts) == nil {
			t.Error("a close went unnoticed")
		}
	}
}
