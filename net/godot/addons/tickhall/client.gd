class_name TickhallClient
extends Node
## A connection to a Tickhall server or cluster. It works while it is in the scene tree, also while that is paused.
## It connects when first used, and is in at most one room at a time. Freeing it gives up its seat.

const _Link := preload("internal/link.gd")
const _Wire := preload("internal/wire.gd")

## The server's own code has sent this account a message.
signal message_received(message_name: String, value: Variant)
## Any notice of the protocol, as it comes.
signal notice_received(notice_name: String, value: Dictionary)
signal _polled

const _JOIN_KEYS: Array[String] = ["preset", "options", "name", "private", "params"]
const _MAX_REDIRECTS := 12
const _MAX_BACK_OFF_MS := 500.0
## A cluster takes a room over within this time, so until then the wait between attempts is kept short.
const _BRISK_MS := 4000.0
const _BRISK_BACK_OFF_MS := 200.0
## How long an address that did not answer is passed over, if there are others.
const _SKIP_MS := 3000.0
## Keeps a mistaken close from teaching the client a limit under which it could not even resume.
const _LEAST_TOO_BIG := 512
## Close codes for breaking the protocol, which a resumed client would only do again, unless the reason is a limit.
const _BREACHES: Array[int] = [_Wire.Close.ERROR, 1002, 1003]
const _LIMITS: Array[String] = ["timeout", "limit", "rate_limit", "too_slow"]

## The addresses to try, in order. In a cluster, give one that outlives any one node.
@export var urls := PackedStringArray(["ws://localhost:7360/ws"])
## A guest's name.
@export var nickname := ""
## For a connection or a request.
@export_range(1, 60, 0.1, "or_greater", "suffix:s") var timeout := 10.0
## How long to try to resume after a link is lost.
@export_range(0, 600, 1, "or_greater", "suffix:s") var reconnect_for := 60.0
## The largest message that can be received, such as a snapshot or an asset.
@export_range(65536, 16777216, 1, "or_greater", "suffix:B") var max_message_size := 1 << 24

## A guest's credential, which the first connection sets. Save it and set it again to be the same guest.
var token := ""
## Gives a JWT for each connection, and may await. An empty one fails that attempt.
var jwt := Callable()
## By game, the only rules version that this client can play.
var rules: Dictionary[String, int] = {}
## For a server whose certificate the system does not trust.
var tls_options: TLSOptions
## The result of the latest hello, with the account, the name, the games and the limits.
var welcome: Dictionary = {}
## The room that the client is in, or null.
var room: TickhallRoom:
	get:
		return _room if _room and _room._departure == null else null
var lobby := TickhallLobby.new(self)
var matchmaking := TickhallMatchmaking.new(self)

var _games: Dictionary[String, TickhallGame] = {}
var _link: _Link
## Every link that is opening, open or closing.
var _links: Array[_Link] = []
var _room: TickhallRoom
## Whether the first connection or a resume is choosing the next link.
var _busy := false
var _entering := false
var _load_deadline := INF
var _closed := false
var _moved_to := ""
## How long the last connection took to open and be greeted.
var _handshake_ms := 0.0
## The size of a message for which a link was closed, as by a proxy with a limit of its own.
var _too_big := 0


func _init() -> void:
	process_mode = PROCESS_MODE_ALWAYS
	# Other nodes then draw this frame's entities.
	process_priority = -100


func _process(_delta: float) -> void:
	for link: _Link in _links.duplicate():
		if not link.poll():
			_links.erase(link)
	var now := _Wire.now()
	if _room:
		_room._poll(now)
	if now > _load_deadline and room:
		room._leave(TickhallResult.failure("timeout", "the room sent no snapshot in time"))
	if not _busy and not _entering and not _closed:
		lobby._poll(now)
		matchmaking._poll(now)
	_polled.emit()


func _notification(what: int) -> void:
	if what == NOTIFICATION_PREDELETE and _link:
		_link.abandon()


## Has rooms of a game use the classes from [code]tickhall types --lang gdscript[/code].
## Entering one whose schema differs then fails with "schema", and the message names the field.
func use(game: TickhallGame) -> void:
	_games[game._game] = game


## Connects now, rather than at the first request. The result's value is [member welcome].
func open() -> TickhallResult:
	var result := await _connected()
	return TickhallResult.success(welcome) if result.ok else result


## Joins a room with a free seat, or makes one. The keys of [param how] are "preset", "options" (the game's),
## "name" (the room's), "private" and "params" (given to the game with the player).
func join_or_create(game: String, how: Dictionary = {}) -> TickhallResult:
	return await _enter("joinOrCreate", {"game": game}, how, _JOIN_KEYS)


func create(game: String, how: Dictionary = {}) -> TickhallResult:
	return await _enter("create", {"game": game}, how, _JOIN_KEYS)


## Like [method join_or_create], but fails with "not_found" in place of making a room.
func join(game: String, how: Dictionary = {}) -> TickhallResult:
	return await _enter("join", {"game": game}, how, _JOIN_KEYS)


## The keys of [param how] are "params" and "spectate".
func join_by_id(room_id: String, how: Dictionary = {}) -> TickhallResult:
	return await _enter("joinById", {"room": room_id}, how, ["params", "spectate"])


## Takes a seat back after a restart of the game, as the same account. A room whose link drops resumes by itself.
func reconnect(resume_token: String) -> TickhallResult:
	return await _enter("resume", {"token": resume_token}, {}, [])


## Makes one of the server's own requests. The built-in "bots" fills the caller's room with bots.
func call_server(call_name: String, params: Variant = null) -> TickhallResult:
	return await request("call", {"name": call_name, "params": params})


## Makes any request of the protocol.
func request(method: String, params: Variant = null) -> TickhallResult:
	var result := await _connected()
	if not result.ok:
		return result
	if room:
		room._outbox.flush()
	return await _link.request(method, params, timeout * 1000.0)


## Gives up any seat, party and search, and closes the connection for good.
func close() -> void:
	_closed = true
	if room:
		room._outbox.flush()
		room._end(TickhallResult.failure("left", ""))
	for link: _Link in _links.duplicate():
		link.close(_Wire.Close.LEFT, "the client was closed")
	matchmaking._abandon(_closed_error())


## Whether an error says nothing final about a seat.
static func _passing(result: TickhallResult) -> bool:
	return result.code in _LIMITS or result.code in ["disconnected", "unavailable", "internal", "redirect"]


static func _back_off_ms(attempt: int, lost_at: float) -> float:
	var most := _BRISK_BACK_OFF_MS if _Wire.now() - lost_at < _BRISK_MS else _MAX_BACK_OFF_MS
	return minf(25.0 * 2.0 ** mini(attempt, 8), most) * randf_range(0.5, 1.0)


func _closed_error() -> TickhallResult:
	return TickhallResult.failure("invalid", "the client is closed: make a new one")


func _sleep(ms: float) -> void:
	var until := _Wire.now() + ms
	while _Wire.now() < until:
		await _polled


## Succeeds once [member _link] is set. [param patience_ms] is for each address.
func _connected(patience_ms: float = timeout * 1000.0) -> TickhallResult:
	if not is_inside_tree():
		return TickhallResult.failure("invalid", "the client is not in the scene tree: give it to add_child first")
	while _busy:
		await _polled
	if _link:
		return TickhallResult.success()
	var result := TickhallResult.failure("invalid", "the client has no urls")
	_busy = true
	for url: String in urls:
		result = await _dial(url, patience_ms)
		if not _passing(result):
			break
	_busy = false
	return result


## Bounds a connection to an address that may be frozen, in a search that began at [param start]. It is short at
## first, so that another address gets its turn, and grows for the sake of a network that has become slow.
func _patience_ms(start: float) -> float:
	return minf(maxf(1000.0, 2.0 * _handshake_ms) + (_Wire.now() - start) / 3.0, timeout * 1000.0)


## Opens a link and says hello on it. It then takes the place of the one in use.
func _dial(address: String, patience_ms: float) -> TickhallResult:
	var url := "ws" + address.trim_prefix("http") if address.begins_with("http") else address
	if not url.begins_with("ws://") and not url.begins_with("wss://"):
		return TickhallResult.failure("invalid", '"%s" is not an address such as ws://localhost:7360/ws' % address)
	var hello := {"protocol": _Wire.PROTOCOL, "name": nickname, "token": token, "rules": rules}
	hello["pongWaits"] = true
	if not jwt.is_null():
		var deadline := _Wire.now() + timeout * 1000.0
		_fetch_jwt(hello)
		while not hello.has("jwt") and _Wire.now() < deadline:
			await _polled
		if not _Wire.text(hello, "jwt"):
			return TickhallResult.failure("disconnected", "the jwt function gave no token within %s s" % timeout)
	if _closed:
		return _closed_error()
	var start := _Wire.now()
	var link := _Link.new()
	link.open(url, tls_options, max_message_size)
	_links.append(link)
	var result := await link.request("hello", hello, patience_ms)
	if not result.ok:
		link.close(_Wire.Close.LOST, "")
		return _closed_error() if _closed else result
	_handshake_ms = _Wire.now() - start
	welcome = _Wire.map(result.value)
	if _Wire.text(welcome, "token"):
		token = _Wire.text(welcome, "token")
	link.greeted(welcome, _too_big)
	if _link:
		_link.closed.disconnect(_lost)
		_link.close(_Wire.Close.RETRY, "sent on to another node")
	_link = link
	link.noticed.connect(_notice)
	link.received.connect(_message)
	link.closed.connect(_lost)
	return result


func _fetch_jwt(hello: Dictionary) -> void:
	hello["jwt"] = await jwt.call()


func _enter(method: String, params: Dictionary, how: Dictionary, keys: Array[String]) -> TickhallResult:
	# A server passes over keys that it does not know, so a game's option in the wrong place would be lost.
	for key: Variant in how:
		if str(key) not in keys:
			var text := '"%s" is not one of %s: the game\'s own values go inside these' % [key, keys]
			return TickhallResult.failure("invalid", text)
	if room or _entering:
		return TickhallResult.failure("in_room", "this client is in a room: leave it, or use a client for each room")
	_entering = true
	var result := await _connected()
	if result.ok:
		result = await _seek(method, params.merged(how), NAN)
	if result.ok:
		result = await _load(_Wire.map(result.value))
	_entering = false
	return result


func _load(joined: Dictionary) -> TickhallResult:
	var entered := TickhallRoom.new()
	entered._games = _games
	entered._timeout_ms = timeout * 1000.0
	_room = entered
	_load_deadline = _Wire.now() + timeout * 1000.0
	entered._attach(_link, joined)
	while not entered._loaded and entered._departure == null:
		await entered._progressed
	_load_deadline = INF
	return entered._departure if entered._departure else TickhallResult.success(entered)


## Makes a request that enters a room, on whichever node the servers send it to.
## [param lost_at] is when the link was lost, or NAN if this is no resume.
func _seek(method: String, params: Dictionary, lost_at: float) -> TickhallResult:
	var resuming := not is_nan(lost_at)
	var start := lost_at if resuming else _Wire.now()
	# A node that is cut off from its cluster may say hello and then nothing.
	var timeout_ms := 2.0 * _patience_ms(start) if resuming else timeout * 1000.0
	var ticket: Dictionary = {}
	var result: TickhallResult
	for hops: int in _MAX_REDIRECTS + 1:
		var link := _link
		result = await link.request(method, params.merged(ticket), timeout_ms)
		# An answer may yet come, and a seat must not be left taken by a client that does not know of it.
		if result.code == "timeout":
			var asks_again := method == "resume" or matchmaking._seating
			link.close(_Wire.Close.LOST if asks_again else _Wire.Close.LEFT, "timed out")
		if result.code != "redirect" or hops == _MAX_REDIRECTS:
			break
		var redirect := _Wire.map(result.value)
		ticket = {"ticket": _Wire.text(redirect, "ticket")}
		result = await _dial(_Wire.text(redirect, "url"), _patience_ms(start))
		if _passing(result):
			# For a few seconds after a node has died, the others still send clients to it.
			if resuming or hops == _MAX_REDIRECTS - 1:
				return TickhallResult.failure("unavailable", "the room's node is not answering: " + result.message)
			await _sleep(_MAX_BACK_OFF_MS)
			ticket = {}
			result = await _connected()
		if not result.ok:
			break
	return result


func _notice(notice_name: String, value: Dictionary) -> void:
	match notice_name:
		"redirect":
			_moved_to = _Wire.text(value, "url")
		"lobby":
			lobby._notice(value)
		"matchmaking":
			matchmaking._notice(value)
		"message":
			message_received.emit(_Wire.text(value, "name"), value.get("value"))
		_ when room and room.connected:
			room._notice(notice_name, value)
	notice_received.emit(notice_name, value)


func _message(message: Array) -> void:
	if _room and _room.connected:
		_room._message(message)


func _lost(code: int, reason: String) -> void:
	var link := _link
	_link = null
	# Whichever message was too big, so was the largest.
	if code == _Wire.Close.TOO_BIG and link.largest > _LEAST_TOO_BIG:
		_too_big = link.largest
	if room == null or not room.connected:
		return
	var error := _Link.close_error(link.url, code, reason)
	if code == _Wire.Close.REFUSED:
		error.code = "resume_refused"
	if code in [_Wire.Close.LEFT, _Wire.Close.REFUSED] or code in _BREACHES and error.code not in _LIMITS:
		room._end(error)
		return
	var failed_at: Dictionary[String, float] = {}
	for url: String in [_moved_to, link.url] + Array(urls):
		if url:
			failed_at[url] = -INF
	if reason == _Link.SILENT or code == _Wire.Close.RETRY and _moved_to != link.url:
		failed_at[link.url] = _Wire.now()
	_moved_to = ""
	_busy = true
	var seat := room
	seat._drop(error.message)
	var result := await _resume(seat, failed_at)
	_busy = false
	if not result.ok:
		seat._end(result)
	elif seat._departure:
		_link.begin("leave", null, timeout * 1000.0)
	else:
		seat._attach(_link, _Wire.map(result.value))


## Asks for a room's seat until it is given or lost. [param failed_at] has the addresses, each with its last failure.
func _resume(seat: TickhallRoom, failed_at: Dictionary[String, float]) -> TickhallResult:
	var start := _Wire.now()
	var method := "resume" if seat.resume_token else "joinById"
	var params := {"token": seat.resume_token} if seat.resume_token else {"room": seat.id, "spectate": true}
	var addresses := failed_at.keys()
	var fresh := func(url: String) -> bool: return _Wire.now() - failed_at[url] > _SKIP_MS
	# This is the wall clock, since the steady one stops while a device sleeps and the seat's timer does not.
	var deadline := Time.get_unix_time_from_system() + reconnect_for
	var attempt := 0
	while seat._departure == null:
		var url: String = addresses.pop_at(maxi(addresses.find_custom(fresh), 0))
		addresses.append(url)
		var result := await _dial(url, _patience_ms(start))
		var answered := result.ok
		if answered:
			result = await _seek(method, params, start)
		else:
			failed_at[url] = _Wire.now()
		if not _passing(result) or attempt > 0 and Time.get_unix_time_from_system() > deadline:
			return result
		# A dead address is no reason to wait before trying the next one.
		if answered or not addresses.any(fresh):
			await _sleep(_back_off_ms(attempt, start))
		attempt += 1
	return seat._departure
