extends RefCounted
## Relates local time to the room's ticks. It never guesses how a round trip splits into its two ways:
## drawing needs only to know what has arrived by now, and commands only when they will arrive.

const Wire := preload("wire.gd")

## The smoothed round trip in milliseconds, or 0 before the first pong.
var round_trip := 0.0
var up := Delays.new()
var down := Delays.new()


## Recent one-way delays in milliseconds, each plus the same unknown difference between two clocks.
class Delays:
	const WINDOW_MS := 10000.0
	const MAX_SAMPLES := 120
	const STALE_MS := 1000.0
	const BUNCH_MS := 4.0
	## Beyond this, a hitch is better than a sluggish game.
	const MAX_JITTER_MS := 300.0

	## INF before the first sample.
	var best := INF
	## How much longer than the best a message should be expected to take, at worst.
	var jitter := 0.0
	var _times := PackedFloat64Array()
	var _delays := PackedFloat64Array()

	func add(at: float, delay: float) -> void:
		while not _times.is_empty() and (_times[0] <= at - WINDOW_MS or _times.size() >= MAX_SAMPLES):
			_remove(0)
		# So late a message waited out a long frame or a dead link, and says nothing about the next one.
		if not _times.is_empty() and delay > best + STALE_MS:
			return
		# Messages that come in a bunch were held up by one hiccup, which should count once.
		if _times.size() >= 2 and at - _times[-2] < BUNCH_MS:
			_remove(_times.size() - 1)
		_times.append(at)
		_delays.append(delay)
		var sorted := _delays.duplicate()
		sorted.sort()
		best = sorted[0]
		# A lone hiccup is ignored, and the margin covers the delays that so few samples have not yet shown.
		var spread := sorted[ceili((sorted.size() - 1) * 0.92)] - best
		jitter = minf(spread * (1.2 + 2.0 / sorted.size()), MAX_JITTER_MS)

	func _remove(index: int) -> void:
		_times.remove_at(index)
		_delays.remove_at(index)


## A time in ticks that follows a target by running a little fast or slow, so that what it drives does not jerk.
class Follower:
	var _at := NAN
	var _tick := 0.0

	func advance(at: float, target: float) -> float:
		var elapsed := 0.0 if is_nan(_at) else maxf(at - _at, 0.0) / Wire.TICK_MS
		var error := target - (_tick + elapsed)
		if is_nan(_at) or absf(error) > Wire.TICK_RATE / 2.0:
			_tick = target
		else:
			var pace := minf(3.0 * absf(error) / Wire.TICK_RATE, 0.25)
			_tick = move_toward(_tick + elapsed, target, pace * elapsed)
		_at = at
		return _tick


## Records that a message which left the room at [param tick] came at the local time [param at].
func received(tick: float, at: float) -> void:
	var delay := at - tick * Wire.TICK_MS
	_check(delay + up.best)
	down.add(at, delay)


## Records that a message sent at the local time [param at] reached the room at [param tick].
func delivered(tick: float, at: float) -> void:
	var delay := tick * Wire.TICK_MS - at
	_check(delay + down.best)
	up.add(at, delay)


## Records a pong that left at [param tick], after its ping had lain unread for [param waited] ticks.
func pong(tick: float, sent_at: float, at: float, waited: float) -> void:
	delivered(tick - waited, sent_at)
	received(tick, at)
	# A wait is an estimate, and may be longer than the whole of a short trip.
	var trip := maxf(at - sent_at - waited * Wire.TICK_MS, 1.0)
	round_trip = lerpf(round_trip, trip, 0.2 if round_trip > 0.0 else 1.0)


## The tick up to which all that the room sent should have come by [param at]. It is infinite without samples.
func heard_by(at: float) -> float:
	return (at - down.best - down.jitter) / Wire.TICK_MS


## The tick by which a message sent at [param at] should be in the room. It is infinite without samples.
func arrival(at: float) -> float:
	return (at + up.best + up.jitter) / Wire.TICK_MS


func reset() -> void:
	up = Delays.new()
	down = Delays.new()


## No round trip is negative. If one seems so, the room dropped time in a stall or this device slept.
func _check(trip: float) -> void:
	if trip < -2.0 * Wire.TICK_MS:
		reset()
