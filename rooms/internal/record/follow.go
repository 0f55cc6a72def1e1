package record

import (
	"slices"

	"github.com/tickhall/tickhall/internal/thlog"
)

type follower struct {
	send    func([]byte) bool
	started bool
}

// Follow streams the log to send, on the room's goroutine, until it returns
// false. The stream opens within a second with a header and a keyframe, and
// goes on with the ticks as they are flushed, gap or no gap. send must not
// wait, or keep the bytes.
func (r *Recorder) Follow(send func([]byte) bool) {
	r.followers = append(r.followers, follower{send: send})
}

func (r *Recorder) feed(record []byte) {
	r.followers = slices.DeleteFunc(r.followers, func(f follower) bool { return f.started && !f.send(record) })
}

// startFollowers runs on ticks that a keyframe may fall on.
func (r *Recorder) startFollowers() {
	if !slices.ContainsFunc(r.followers, func(f follower) bool { return !f.started }) {
		return
	}
	r.seal()
	r.enc.Restart(r.match.Tick())
	h, k := r.header, thlog.NewKeyframe(nil, r.match, thlog.Body{})
	h.Cause, h.Tick = thlog.CauseFollow, k.Tick
	h.HideAssets()
	opening, err := k.Append(h.Append(nil))
	r.followers = slices.DeleteFunc(r.followers, func(f follower) bool { return !f.started && (err != nil || !f.send(opening)) })
	for i := range r.followers {
		r.followers[i].started = true
	}
}
