class_name TickhallSmoothWorld
extends TickhallWorld
## A room's entities as they should be drawn: a little in the past, between the patches on either side.
## Its signals fire when drawing reaches their tick. The client moves it on before other nodes process each frame.

const _Clock := preload("internal/clock.gd")
const _Mirror := preload("internal/mirror.gd")
const _Outbox := preload("internal/outbox.gd")
const _Predictor := preload("internal/predictor.gd")
const _Track := preload("internal/track.gd")
const _Wire := preload("internal/wire.gd")

## A snapshot has replaced the entities, as after a reconnection.
signal restarted

## How far drawing runs behind the quickest patch, in seconds. It follows the link's jitter.
var delay: float:
	get:
		return ((_interval + 0.5) * _Wire.TICK_MS + _clock.down.jitter) / 1000.0
## How far the server's latest patch moved the predicted position, in world units.
var prediction_error: float:
	get:
		return _predictor.error if _predictor else 0.0

var _mirror: _Mirror
var _outbox: _Outbox
var _clock: _Clock
var _interval := 1
var _follower := _Clock.Follower.new()
var _queue: Array[_State] = []
var _tracks: Dictionary[int, _Track] = {}
var _drawn := false
var _predictor: _Predictor
var _predicted: TickhallEntity


## Draws the player's own entity of [param type] ahead of the server, so that it answers input on the next frame.
## [param step] takes a copy of the entity, the held [param command] in force or null, and a tick's length in
## seconds. It moves the copy as the server would. It runs many times a tick, so it must change nothing else.
func predict(type: String, command: String, step: Callable) -> void:
	stop_predicting()
	if not _mirror.commands.any(func(layout: _Layout) -> bool: return layout.name == command and layout.held):
		push_error('tickhall: the game has no held command "%s"' % command)
		return
	of(type)
	_predictor = _Predictor.new()
	_predictor.type = type
	_predictor.command = command
	_predictor.step = step
	_outbox.queued.connect(_predictor.input)
	if _outbox.held.has(command):
		_predictor.input(_outbox.held[command])
	_reconcile(_mirror.held.values(), true)


func stop_predicting() -> void:
	_predictor = null
	_show_predicted(null, 0.0)


## Takes the mirror's latest message.
func _receive(news: Array[_State], snapshot: bool) -> void:
	if snapshot:
		_restart(news)
		return
	for state: _State in news:
		if state.kind <= _State.Kind.REMOVE:
			_track_of(state.id).push(state, tick if _drawn else -INF)
	_queue.append_array(news)
	_reconcile(news, false)


func _restart(snapshot: Array[_State]) -> void:
	_play(INF)
	var news := _difference(snapshot, _mirror.tick)
	# After a take-over the tick may be an earlier one.
	_drawn = false
	_moment.tick = _mirror.tick
	var subjects := _apply(news)
	_tracks.clear()
	for state: _State in snapshot:
		if state.kind == _State.Kind.ADD:
			_track_of(state.id).state = state
			_by_id[state.id]._track = _tracks[state.id]
	_reconcile(snapshot, true)
	_tell(news, subjects)
	restarted.emit()


## Moves on to the local time [param now], but not past the tick [param limit]. Prediction goes to [param ahead].
func _advance(now: float, limit: float, ahead: float) -> void:
	var heard := _clock.heard_by(now)
	var target := (heard if is_finite(heard) else float(_mirror.tick)) - _interval - 0.5
	var next := minf(_follower.advance(now, target), limit)
	_moment.tick = maxf(next, tick) if _drawn else next
	_drawn = true
	_outbox.seen = maxi(roundi(tick), 0)
	_play(tick)
	if _predictor and not _predictor.step.is_valid():
		stop_predicting()
	if _predictor and is_finite(ahead):
		_show_predicted(find(_predictor.base.id) if _predictor.base else null, ahead)


func _play(until: float) -> void:
	var due: Array[_State] = []
	var later: Array[_State] = []
	for state: _State in _queue:
		(due if state.tick <= until else later).append(state)
	if due.is_empty():
		return
	_queue = later
	var subjects := _apply(due)
	for i: int in due.size():
		var state := due[i]
		if state.kind > _State.Kind.REMOVE:
			continue
		var track := _tracks[state.id]
		var entity: TickhallEntity = subjects[i]
		track.advance()
		entity._track = track if track.state else null
		if track.state == null and track.ahead.is_empty():
			_tracks.erase(state.id)
	_tell(due, subjects)


func _track_of(id: int) -> _Track:
	if not _tracks.has(id):
		_tracks[id] = _Track.new(_interval)
	return _tracks[id]


func _reconcile(news: Array[_State], snapshot: bool) -> void:
	if _predictor == null or not _predictor.step.is_valid():
		return
	var id := _predictor.base.id if _predictor.base and not snapshot else 0
	for state: _State in news:
		if state.kind < _State.Kind.REMOVE and _is_predicted(state):
			id = state.id
	var own: _State = _mirror.held.get(id)
	_predictor.reconcile(own if own and _is_predicted(own) else null, _mirror.tick, _mirror.ack, snapshot)


func _is_predicted(state: _State) -> bool:
	return player != 0 and state.player == player and state.layout.name == _predictor.type


func _show_predicted(entity: TickhallEntity, ahead: float) -> void:
	if _predicted and _predicted != entity:
		_predicted.fields = {}
	_predicted = entity
	if entity:
		entity.fields = _predictor.predict(ahead)
