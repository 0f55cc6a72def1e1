class_name TickhallRoom
extends TickhallWorld
## A seat in a room, or a spectator's place. Its entities are the server's latest word, and [method smooth] gives
## those to draw. Signals that are connected right after the join's [code]await[/code] miss nothing.

const _Clock := preload("internal/clock.gd")
const _Link := preload("internal/link.gd")
const _Mirror := preload("internal/mirror.gd")
const _Outbox := preload("internal/outbox.gd")
const _Wire := preload("internal/wire.gd")

## The phase, the host, the roster or the result has changed.
signal status_changed
## The line has "player", "name" and "text". Names and lines are players' text: never show them as BBCode.
signal chat_received(line: Dictionary)
## A command had no effect.
signal refused(seq: int, code: String, message: String)
## The link is lost, and the client is trying to resume. [signal reconnected] or [signal left] follows.
signal dropped(reason: String)
## The link is back, and the entities are up to date. After a server's crash the tick may be an earlier one.
signal reconnected
## The client read too slowly and missed events. The entities are right again.
signal events_missed
signal server_pause_changed(paused: bool)
## The client is out for good. The reason is "left", "kicked", "closed", "failed", "no_show" or an error's code.
signal left(reason: String, message: String)
## The first snapshot is in, the status has changed, or the room has ended.
signal _progressed

const _CHAT_LINES := 100
const _CHECK_MS := 5000.0
## The first pings come quickly, so that the clock is right before the player has moved.
const _QUICK_PINGS := 12
const _QUICK_PING_MS := 40.0
## How far past the room's last word things may glide.
const _MAX_GLIDE_TICKS := _Wire.TICK_RATE

var id: String:
	get:
		return _Wire.text(info, "room")
## The protocol's "joined" value, with the game, its schema and its public options.
var info: Dictionary = {}
## The protocol's "state" value, with the phase, the host, the roster and the result.
var status: Dictionary = {}
## "waiting", "playing" or "over".
var phase: String:
	get:
		return _Wire.text(status, "phase")
## The latest lines of chat.
var messages: Array[Dictionary] = []
## False between [signal dropped] and the resume, and after [signal left].
var connected: bool:
	get:
		return _link != null
## True while the server has stopped the match because it cannot record it. The seat is kept.
var server_paused := false
## Give it to [method TickhallClient.reconnect] to take this seat back from a new process.
var resume_token: String:
	get:
		return _Wire.text(info, "resumeToken")
## The smoothed round trip in seconds.
var round_trip: float:
	get:
		return _clock.round_trip / 1000.0
## The number of the last command that the entities reflect.
var ack: int:
	get:
		return _mirror.ack
## Checksums compared with the server's, and how many times the entities had to be repaired.
var checks := 0
var mismatches := 0

var _link: _Link
var _timeout_ms: float
var _games: Dictionary[String, TickhallGame] = {}
var _mirror := _Mirror.new()
var _outbox := _Outbox.new(_stamp)
var _clock := _Clock.new()
var _lead := _Clock.Follower.new()
var _smooth: TickhallSmoothWorld
## Why the room has ended, or null.
var _departure: TickhallResult
var _loaded := false
## Whether the snapshot of a join or a resume is still to come.
var _arriving := true
var _awaiting_snapshot := true
var _away := false
## The latest tick that the room is known to have reached.
var _heard := 0.0
## The player's own entities, by ID, each with its count of teleports.
var _own: Dictionary[int, int] = {}
var _last_stamp := 0
var _quick_pings := 0
var _next_ping := 0.0
var _next_check := 0.0


func _init() -> void:
	_outbox.refused.connect(_refuse)


## The entities as they should be drawn. Each call gives the same world.
func smooth() -> TickhallSmoothWorld:
	if _smooth == null:
		_smooth = TickhallSmoothWorld.new()
		_smooth._mirror = _mirror
		_smooth._outbox = _outbox
		_smooth._clock = _clock
		_introduce(_smooth)
		var present: Array[_State] = []
		for state: _State in _mirror.held.values():
			present.append(state.followed_by(_State.Kind.ADD, _mirror.tick))
		_smooth._restart(present)
		_smooth.grid = grid._copy() if grid else null
	return _smooth


## Sends a command. A field that is left out is zero. A held command goes only when it changes, so send it on every
## frame. The result's value is the command's number, or 0 if nothing changed. A wrong command is also logged.
func send(command: String, fields: Dictionary = {}) -> TickhallResult:
	if _departure:
		return _unreachable()
	var result := _outbox.send(command, fields)
	if result.code in ["invalid", "too_large"]:
		push_error("tickhall: " + result.message)
	return result


func chat(text: String) -> TickhallResult:
	if _link and _link.max_chat > 0 and text.length() > _link.max_chat:
		var counts := [text.length(), _link.max_chat]
		return TickhallResult.failure("bad_chat", "the line has %d characters, and the most allowed is %d" % counts)
	return await request("chat", {"text": text})


func set_ready(ready: bool = true) -> TickhallResult:
	return await request("ready", {"ready": ready})


func start() -> TickhallResult:
	return await request("start")


func rematch() -> TickhallResult:
	return await request("rematch")


func kick(kicked_player: int, reason: String = "") -> TickhallResult:
	return await request("kick", {"player": kicked_player, "reason": reason})


func lock(locked: bool = true) -> TickhallResult:
	return await request("lock", {"locked": locked})


## Fetches one of the room's public assets. The result's value is a [PackedByteArray].
func asset(asset_name: String) -> TickhallResult:
	var digest := _Wire.text(_Wire.map(info.get("assets")), asset_name)
	if digest.is_empty():
		return TickhallResult.failure("not_found", 'the room has no public asset "%s"' % asset_name)
	var result := await request("asset", {"hash": digest})
	return TickhallResult.success(_Wire.map(result.value).get("data")) if result.ok else result


## Makes any request of the protocol on the room's connection, after the commands that were sent before it.
func request(method: String, params: Variant = null) -> TickhallResult:
	if _link == null:
		return _unreachable()
	_outbox.flush()
	return await _link.request(method, params, _timeout_ms)


## Gives up the seat. It always succeeds, and the client can then join another room.
func leave() -> void:
	await _leave(TickhallResult.failure("left", ""))


func _leave(why: TickhallResult) -> void:
	var link := _link
	_outbox.flush()
	# The request goes before the signal, so that a join from one of its handlers cannot overtake it.
	var pending := link.begin("leave", null, _timeout_ms) if link else null
	_end(why)
	if pending:
		var answer := await pending.wait()
		if not answer.ok and answer.code != "not_in_room":
			link.close(_Wire.Close.LEFT, "left")


func _unreachable() -> TickhallResult:
	var why := "the client has left the room" if _departure else "the link to the room is down"
	return TickhallResult.failure("disconnected", why)


func _introduce(world: TickhallWorld) -> void:
	world.player = _Wire.number(info, "player")
	world._learn(_mirror.entities, _mirror.events)
	if world == _smooth:
		_smooth._interval = maxi(_Wire.number(info, "patchEvery"), 1)


## Takes the result of a join or a resume.
func _attach(link: _Link, joined: Dictionary) -> void:
	_link = link
	info = joined
	var schema := _Wire.map(joined.get("schema"))
	var game: TickhallGame = _games.get(_Wire.text(joined, "game"), TickhallGame.new())
	var mismatch := game._mismatch(schema) if game._game else ""
	if mismatch:
		_leave(TickhallResult.failure("schema", mismatch))
		return
	_mirror.learn(schema, game._classes)
	_introduce(self)
	if _smooth:
		_introduce(_smooth)
	_arriving = true
	_await_snapshot(true)
	_clock.reset()
	_lead = _Clock.Follower.new()
	_last_stamp = 0
	_quick_pings = _QUICK_PINGS
	_next_check = _Wire.now() + _QUICK_PINGS * _QUICK_PING_MS
	messages = _Wire.maps(joined, "chat")
	var state := _Wire.map(joined.get("state")).merged({"roster": []})
	if phase == "playing" and _Wire.text(state, "phase") != "playing":
		_outbox.held.clear()
	status = state
	_outbox.resume(link, _mirror.commands, _Wire.number(joined, "lastSeq"))
	status_changed.emit()
	_progressed.emit()


func _drop(reason: String) -> void:
	_detach()
	_set_server_paused(false)
	if not _away:
		_away = true
		dropped.emit(reason)


func _end(why: TickhallResult) -> void:
	if _departure:
		return
	_departure = why
	_detach()
	left.emit(why.code, why.message)
	_progressed.emit()


func _detach() -> void:
	if _link:
		_link.loading = false
	_link = null
	_outbox.link = null


func _poll(now: float) -> void:
	if _link:
		_outbox.pump()
		if _quick_pings > 0 and now >= _next_ping:
			_quick_pings -= 1
			_next_ping = now + _QUICK_PING_MS
			_link.ping_again()
		if now >= _next_check:
			_next_check = now + _CHECK_MS
			_link.send([_Wire.Op.CHECK])
	if _smooth:
		var glide := _MAX_GLIDE_TICKS if _link and not server_paused else 0
		_smooth._advance(now, _heard + glide, _ahead(now))


func _notice(name: String, value: Dictionary) -> void:
	match name:
		"left":
			_end(TickhallResult.failure(str(value.get("reason", "closed")), _Wire.text(value, "message")))
		"joined":
			_attach(_link, value)
		"room":
			_set_status(value if value.get("roster") is Array else value.merged({"roster": status["roster"]}, true))
		"roster":
			_change_roster(value)
		"paused":
			# The room's ticks have fallen behind by the length of the pause.
			if not _Wire.flag(value, "paused"):
				_clock.reset()
			_set_server_paused(_Wire.flag(value, "paused"))
		"chat":
			messages.append(value)
			if messages.size() > _CHAT_LINES:
				messages.pop_front()
			chat_received.emit(value)


func _message(message: Array) -> void:
	var op: int = message[0]
	if op == _Wire.Op.REFUSAL and _Wire.fits(message, [TYPE_INT, TYPE_STRING, TYPE_STRING]):
		refused.emit(message[1], message[2], message[3])
	elif op == _Wire.Op.SNAPSHOT:
		if _mirror.apply(message):
			_receive(true)
		else:
			_link.close(_Wire.Close.ERROR, "protocol: a snapshot does not fit the schema")
	elif _awaiting_snapshot:
		return
	elif op == _Wire.Op.PATCH:
		if _mirror.apply(message):
			_receive(false)
		else:
			_resync()
	elif op == _Wire.Op.PONG and _Wire.fits(message, [TYPE_INT, TYPE_INT, TYPE_INT]):
		var sent_at: float = message[1]
		var reached: float = message[2] + message[3] / 1000.0
		var waited: float = 0.0
		if _Wire.fits(message, [TYPE_INT, TYPE_INT, TYPE_INT, TYPE_INT]):
			waited = message[4] / 1000.0
		_clock.pong(reached, sent_at, _Wire.now(), waited)
		_heard = maxf(_heard, reached)
	elif op == _Wire.Op.CHECKSUM and _Wire.fits(message, [TYPE_INT, TYPE_INT]):
		checks += 1
		if message[1] != _mirror.tick or message[2] != _mirror.checksum():
			_resync()


func _await_snapshot(awaiting: bool) -> void:
	_awaiting_snapshot = awaiting
	_link.loading = awaiting


func _resync() -> void:
	mismatches += 1
	_await_snapshot(true)
	_link.send([_Wire.Op.RESYNC])


func _receive(snapshot: bool) -> void:
	_await_snapshot(false)
	_heard = float(_mirror.tick) if snapshot else maxf(_heard, _mirror.tick)
	_clock.received(_mirror.tick, _Wire.now())
	var applied := _outbox.acknowledge(_mirror.ack)
	if applied and applied.tick > 0 and not snapshot:
		_clock.delivered(applied.tick - _mirror.early - 0.001, applied.at)
	if _respawned(snapshot) and not _arriving:
		_outbox.repeat()
	_arriving = false
	var news := _difference(_mirror.news, _mirror.tick) if snapshot else _mirror.news
	_moment.tick = _mirror.tick
	var subjects := _apply(news)
	# This goes before the signals: a smooth world that a handler makes starts from this message already.
	if _smooth:
		_smooth._receive(_mirror.news, snapshot)
	if _loaded:
		_tell(news, subjects)
	else:
		_begin(news)
	if _mirror.lost:
		events_missed.emit()
	if _away and _link:
		_away = false
		reconnected.emit()


## The entities are there when the join returns. Events wait until its caller has connected to them.
func _begin(snapshot: Array[_State]) -> void:
	_loaded = true
	_away = false
	_progressed.emit()
	for state: _State in snapshot:
		if state.kind == _State.Kind.EVENT:
			_tell_event(state)


## Whether the player has a new entity, or one that was teleported and so perhaps reset.
## Neither knows which keys are down.
func _respawned(snapshot: bool) -> bool:
	var found := false
	var known := _own
	if snapshot:
		_own = {}
	for state: _State in _mirror.news:
		if state.kind < _State.Kind.REMOVE and player != 0 and state.player == player:
			found = found or known.get(state.id, -1) != state.jumps
			_own[state.id] = state.jumps
		else:
			_own.erase(state.id)
	return found


## The tick that prediction has reached, or INF. A command sent now is in time for the one after it.
func _ahead(now: float) -> float:
	var arrival := _clock.arrival(now)
	return _lead.advance(now, arrival + 0.5) if _link and is_finite(arrival) else INF


## Without prediction nothing is gained by naming a tick, and a command runs soonest with none.
func _stamp(wait_ms: float) -> int:
	var ahead := _ahead(_Wire.now()) if _smooth and _smooth._predictor else INF
	if not is_finite(ahead):
		return 0
	# A stamp below the last could overtake it, but one from before the room's clock slipped is no floor.
	var stamp := maxi(floori(ahead + wait_ms / _Wire.TICK_MS) + 1, 1)
	_last_stamp = stamp if _last_stamp - stamp > 2 else maxi(stamp, _last_stamp)
	return _last_stamp


func _refuse(seq: int, code: String, message: String) -> void:
	refused.emit(seq, code, message)


func _change_roster(change: Dictionary) -> void:
	var seats: Dictionary[int, Dictionary] = {}
	for seat: Dictionary in _Wire.maps(status, "roster"):
		seats[_Wire.number(seat, "player")] = seat
	for gone: int in _Wire.list(change, "gone"):
		seats.erase(gone)
	for seat: Dictionary in _Wire.maps(change, "seats"):
		seats[_Wire.number(seat, "player")] = seat
	seats.sort()
	_set_status(status.merged({"roster": seats.values()}, true))


func _set_status(given: Dictionary) -> void:
	var was_playing := phase == "playing"
	status = given
	if was_playing and phase != "playing":
		_outbox.held.clear()
	# The room refused what was sent between rounds.
	if phase == "playing" and not was_playing:
		_outbox.repeat()
	status_changed.emit()
	_progressed.emit()


func _set_server_paused(paused: bool) -> void:
	if server_paused != paused:
		server_paused = paused
		server_pause_changed.emit(paused)
