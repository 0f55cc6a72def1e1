package record

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/tickhall/tickhall/internal/engine"
	"github.com/tickhall/tickhall/internal/thlog"
)

// ErrUndelivered means that the log is safe, but holds outputs that their
// hook has yet to take. They go out when the room is next resumed.
var ErrUndelivered = errors.New("some outputs are not yet delivered")

var errGap = errors.New("the last ticks went unrecorded")

// outputGrace is how long Close waits for the hook of outputs.
const outputGrace = 200 * time.Millisecond

// Undelivered counts the outputs that their hook has yet to take. A room that
// would sleep should first wait for it to be zero.
func (r *Recorder) Undelivered() int { return int(r.w.outbox.waiting.Load()) }

// Stop ends the recording of a room that is to be resumed. On a tick that is a
// multiple of engine.KeyframeEvery it adds a keyframe, from which a newer rules
// version can go on.
func (r *Recorder) Stop() {
	r.seal()
	r.stopping = !r.failed && !r.ended && r.enc.Tick()%engine.KeyframeEvery == 0
}

// End adds the end record of a room that has closed or failed, with a summary that
// Resumed gives back. The recorder then lets go of the match, since its outputs
// may keep it waiting for hours.
func (r *Recorder) End(reason string, summary []byte) {
	r.seal()
	if !r.ended {
		r.ended = true
		k := r.enc.End(r.match, r.failed, thlog.Body{Room: summary, Outputs: r.w.outbox.list(), Reason: reason})
		k.Gap, r.gap = r.gap, false
		r.filling.add(part{keyframe: &k}, k.Tick)
	}
	r.match, r.state, r.followers = nil, nil, nil
}

// Abandon ends the recording of a match that another goroutine may still be stepping.
// The ticks that were completed are kept.
func (r *Recorder) Abandon() {
	r.match, r.state, r.followers, r.stopping = nil, nil, nil, false
	r.seal()
}

// AwaitShown waits, after Stop or End, until clients may be shown all that was recorded.
func (r *Recorder) AwaitShown(ctx context.Context) error {
	patience := ctx
	if r.degraded {
		return nil
	} else if r.policy.DegradeAfter > 0 {
		var cancel context.CancelFunc
		patience, cancel = context.WithTimeout(ctx, r.policy.DegradeAfter)
		defer cancel()
	}
	err := r.await(patience, r.drained)
	if patience.Err() != nil && ctx.Err() == nil {
		r.degrade()
		return nil
	}
	return cmp.Or(err, r.whole())
}

// AwaitSafe waits, after Stop or End, until a back end may be told of all that was recorded.
func (r *Recorder) AwaitSafe(ctx context.Context) error {
	r.w.hurry.Store(math.MaxInt64)
	return cmp.Or(r.await(ctx, func() bool { return r.drained() && r.w.syncNow() }), r.whole())
}

// drained hands the writer what is left, and reports whether it has written all.
func (r *Recorder) drained() bool {
	idle := !r.w.busy.Load()
	if r.w.rewound.Load() {
		r.startOver()
	}
	if r.stopping && r.keyframed != r.enc.Tick() {
		r.keyframe()
	}
	if !idle || r.filling.empty() {
		return idle
	}
	r.handOver()
	return false
}

func (r *Recorder) whole() error {
	if r.gap && !r.ended {
		return errGap
	}
	return nil
}

// Close makes the log safe, and leaves it to be resumed. It follows Stop or
// Abandon. It waits until ctx ends at most, and only
// briefly for the hook of outputs.
func (r *Recorder) Close(ctx context.Context) error {
	defer r.Discard()
	if err := r.AwaitSafe(ctx); err != nil {
		return err
	}
	grace, cancel := context.WithTimeout(ctx, outputGrace)
	defer cancel()
	_ = r.AwaitOutputs(grace) // the log has them
	return r.stop(ctx, false)
}

// AwaitOutputs waits until the log is safe and the hook has taken every output.
func (r *Recorder) AwaitOutputs(ctx context.Context) error {
	if err := r.AwaitSafe(ctx); err != nil {
		return err
	}
	if err := r.await(ctx, func() bool { return r.Undelivered() == 0 }); err != nil {
		return fmt.Errorf("%w: %w", ErrUndelivered, err)
	}
	return nil
}

// Finish marks a log as complete after End, once every output is delivered. It
// waits until ctx ends at most. After an error the room's directory entry should
// stay, so that resuming can complete the job.
func (r *Recorder) Finish(ctx context.Context) error {
	defer r.Discard()
	if err := r.AwaitOutputs(ctx); err != nil {
		return err
	}
	return r.stop(ctx, true)
}

// Discard stops recording at once, without waiting for anything.
func (r *Recorder) Discard() {
	r.w.cancel()
	r.w.outbox.forget()
	select {
	case r.w.stop <- false:
	default:
	}
}

func (r *Recorder) await(ctx context.Context, done func() bool) error {
	for !done() {
		select {
		case <-r.w.wake:
		case <-r.w.done:
			return cmp.Or(r.w.err, context.Canceled)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (r *Recorder) stop(ctx context.Context, finish bool) error {
	r.w.stop <- finish
	select {
	case <-r.w.done:
		return r.w.err
	case <-ctx.Done():
		return ctx.Err()
	}
}
