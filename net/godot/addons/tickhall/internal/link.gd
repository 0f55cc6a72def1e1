extends RefCounted
## One WebSocket: its open requests, its pings, and the limits of the server at its other end.

const CommandBase := preload("command_base.gd")
const MessagePack := preload("msgpack.gd")
const Wire := preload("wire.gd")

signal noticed(name: String, value: Dictionary)
## A message that is neither an answer nor a notice.
signal received(message: Array)
signal closed(code: int, reason: String)

const SILENT := "the server has stopped answering"
## These are assumed of a server that does not state its own.
const USUAL_RATE := 120
const USUAL_BURST := 240
## The messages a second that are set aside for pings and checks.
const BEAT_RATE := 3
const PING_MS := 500.0
## Counted in pings and not in seconds, because a game that stood still has learnt nothing about its link.
const MAX_UNANSWERED := 4
## On a slow link, a large message that is on its way sounds like silence.
const MAX_UNANSWERED_LOADING := 20
const LINGER_MS := 1000.0

var url: String
var ended := false
var burst := USUAL_BURST
var max_chat := 0
## The size of the largest message sent since the hello.
var largest := 0
## Whether a room's snapshot is due.
var loading := false
## Every command on this link goes through it. Null if the server takes no short commands.
var base: CommandBase

var _socket := WebSocketPeer.new()
var _codec := MessagePack.new()
var _pending: Dictionary[int, Pending] = {}
var _last_id := 0
## What waits for the rate, and what waits only for the socket.
var _paced: Array[PackedByteArray] = []
var _unsent: Array[PackedByteArray] = []
var _max_size := 0
var _cost_ms := 0.0
## When the messages so far would have ended, had they gone at exactly the rate.
var _paid_until := 0.0
var _next_ping := INF
var _unanswered := 0
var _linger_until := 0.0


class Pending:
	signal settled
	var method: String
	var deadline: float
	var result: TickhallResult

	func wait() -> TickhallResult:
		if result == null:
			await settled
		return result


## Why a link ended. A close reason starts with an error code and a colon, where one applies.
static func close_error(address: String, code: int, reason: String) -> TickhallResult:
	var named := RegEx.create_from_string("(?s)^([a-z_]+): (.+)").search(reason)
	if named and code != Wire.Close.SHUTDOWN and code != Wire.Close.RETRY:
		return TickhallResult.failure(named.get_string(1), named.get_string(2))
	var cause := reason if reason else "close code %d" % code
	return TickhallResult.failure("disconnected", "no connection to %s (%s)" % [address, cause])


func open(address: String, tls: TLSOptions, max_message: int) -> void:
	url = address
	_socket.inbound_buffer_size = max_message
	_socket.outbound_buffer_size = max_message
	if not OS.has_feature("web"):
		# WebSocketPeer discards unread messages when it reads a close, and a redirect comes just before one.
		# With room for one message, it reads no further until that has been taken.
		_socket.max_queued_packets = 1
	# A failure leaves the socket closed, which the next poll reports.
	_socket.connect_to_url(address, tls)


## Takes the hello's result. [param too_big] is a size for which a link was closed, or 0.
func greeted(welcome: Dictionary, too_big: int) -> void:
	if Wire.flag(welcome, "shortCommands"):
		base = CommandBase.new()
	var limits := Wire.map(welcome.get("limits"))
	var rate: int = Wire.number(limits, "rate") if Wire.number(limits, "rate") > 0 else USUAL_RATE
	burst = Wire.number(limits, "burst") if Wire.number(limits, "burst") > 0 else USUAL_BURST
	max_chat = Wire.number(limits, "chat")
	_max_size = Wire.number(limits, "message")
	if too_big > 0 and (_max_size == 0 or too_big <= _max_size):
		_max_size = too_big - 1
	_cost_ms = 1000.0 / maxf(0.95 * rate - BEAT_RATE, rate / 4.0)
	_next_ping = Wire.now() + PING_MS
	largest = 0


## The caller goes on before any later message is read.
func request(method: String, params: Variant, timeout_ms: float) -> TickhallResult:
	var pending := begin(method, params, timeout_ms)
	return await pending.wait()


## Sends a request without waiting for its answer.
func begin(method: String, params: Variant, timeout_ms: float) -> Pending:
	_last_id += 1
	var pending := Pending.new()
	var bytes := _codec.encode([Wire.Op.REQUEST, _last_id, method, params])
	if ended:
		pending.result = TickhallResult.failure("disconnected", "the connection to %s is closed" % url)
	elif _codec.fault:
		pending.result = TickhallResult.failure("invalid", _codec.fault)
	else:
		pending.result = check_size('the request "%s"' % method, bytes.size())
	if pending.result == null:
		pending.method = method
		pending.deadline = Wire.now() + timeout_ms + _paced.size() * _cost_ms
		_pending[_last_id] = pending
		post(bytes)
	return pending


## Gives a failure if the server would not take so large a message, or else null.
func check_size(what: String, size: int) -> TickhallResult:
	if _max_size == 0 or size <= _max_size:
		return null
	var text := "%s has %d bytes, and the most that the server takes is %d" % [what, size, _max_size]
	return TickhallResult.failure("too_large", text)


## Whether a message would go at once.
func is_free() -> bool:
	return _paced.is_empty() and _unsent.is_empty() and _within_rate()


## Sends a command or a request in its turn.
func post(bytes: PackedByteArray) -> void:
	_paced.append(bytes)
	_drain()


## Sends a ping or the like ahead of what waits for the rate.
func send(message: Array) -> void:
	_unsent.append(_codec.encode(message))
	_drain()


## Sends a ping beyond those that the rate sets aside, if there is room for it.
func ping_again() -> void:
	if is_free():
		post(_codec.encode([Wire.Op.PING, roundi(Wire.now())]))


## Ends the link without waiting for the server. Only [constant Wire.Close.LEFT] gives up a seat.
func close(code: int, reason: String) -> void:
	if ended:
		return
	_socket.close(code if code == Wire.Close.LEFT else Wire.Close.RETRY)
	_end(code, reason)


## Gives up any seat and tells nobody, for an owner that is being freed.
func abandon() -> void:
	_socket.close(Wire.Close.LEFT)


## Returns false once the link needs no more polls.
func poll() -> bool:
	_socket.poll()
	while not ended and _socket.get_available_packet_count() > 0:
		_receive(_socket.get_packet())
		_socket.poll()
	if _socket.get_ready_state() == WebSocketPeer.STATE_CLOSED:
		var code := _socket.get_close_code()
		_end(code if code > 0 else Wire.Close.LOST, _socket.get_close_reason())
		return false
	var now := Wire.now()
	if ended:
		return now < _linger_until
	_drain()
	for id: int in _pending.keys():
		if _pending.has(id) and now > _pending[id].deadline:
			_settle(id, TickhallResult.failure("timeout", '%s did not answer "%s" in time' % [url, _pending[id].method]))
	if now >= _next_ping and not ended:
		_beat(now)
	return true


## Only half of the server's burst is used, since a network bunches messages.
func _within_rate() -> bool:
	return _paid_until - Wire.now() <= _cost_ms * maxf(burst / 2.0 - 1.0, 0.0)


func _drain() -> void:
	while not _paced.is_empty() and _within_rate():
		_paid_until = maxf(_paid_until, Wire.now()) + _cost_ms
		_unsent.append(_paced.pop_front())
	while not _unsent.is_empty() and _socket.get_ready_state() == WebSocketPeer.STATE_OPEN:
		if _socket.max_queued_packets == 1 and _socket.get_current_outbound_buffered_amount() > 0:
			return
		var bytes: PackedByteArray = _unsent.pop_front()
		largest = maxi(largest, bytes.size())
		# A failure closes the socket, which the next poll reports.
		_socket.send(bytes)


func _beat(now: float) -> void:
	_next_ping = now + PING_MS
	_unanswered += 1
	var patient := loading
	for pending: Pending in _pending.values():
		patient = patient or pending.method not in ["chat", "ready", "leave", "rejoin"]
	if _unanswered > (MAX_UNANSWERED_LOADING if patient else MAX_UNANSWERED):
		close(Wire.Close.LOST, SILENT)
	else:
		send([Wire.Op.PING, roundi(now)])


func _receive(bytes: PackedByteArray) -> void:
	_unanswered = 0
	var is_update := bytes.size() > 1 and (bytes[1] == Wire.Op.PATCH or bytes[1] == Wire.Op.SNAPSHOT)
	var decoded: Variant = _codec.decode(bytes, is_update)
	var message: Array = decoded if decoded is Array else []
	if _codec.fault or message.is_empty() or message[0] is not int:
		close(Wire.Close.ERROR, "protocol: " + (_codec.fault if _codec.fault else "a message has no opcode"))
	elif message[0] == Wire.Op.RESULT and Wire.fits(message, [TYPE_INT]):
		var id: int = message[1]
		_settle(id, TickhallResult.success(message[2] if message.size() > 2 else null))
	elif message[0] == Wire.Op.ERROR and Wire.fits(message, [TYPE_INT, TYPE_STRING, TYPE_STRING]):
		var id: int = message[1]
		var result := TickhallResult.failure(str(message[2]), str(message[3]))
		result.value = message[4] if message.size() > 4 else null
		_settle(id, result)
	elif message[0] == Wire.Op.NOTICE and Wire.fits(message, [TYPE_STRING]):
		noticed.emit(message[1], Wire.map(message.back()))
	else:
		received.emit(message)


func _settle(id: int, result: TickhallResult) -> void:
	var pending: Pending = _pending.get(id)
	if pending:
		_pending.erase(id)
		pending.result = result
		pending.settled.emit()


func _end(code: int, reason: String) -> void:
	if ended:
		return
	ended = true
	_linger_until = Wire.now() + LINGER_MS
	closed.emit(code, reason)
	for id: int in _pending.keys():
		_settle(id, close_error(url, code, reason))
