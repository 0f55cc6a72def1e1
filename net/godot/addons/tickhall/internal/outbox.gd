extends RefCounted
## Numbers a seat's commands, merges and paces them, and keeps them until the room has applied them.

const CommandBase := preload("command_base.gd")
const Field := preload("field.gd")
const Layout := preload("layout.gd")
const Link := preload("link.gd")
const MessagePack := preload("msgpack.gd")
const Wire := preload("wire.gd")

## Tells of each command, and again when a later value has been merged into it.
signal queued(command: Command)
signal refused(seq: int, code: String, message: String)

## While the link is down, this many commands wait for it. More would be long out of date when they arrived.
const MAX_OFFLINE := 32
## The least that may be unacknowledged: of commands that are not held, and of each held one's values.
const MAX_UNACKED := 256
## How many values of a held command may wait, a tick each. More would only make the input lag.
const MAX_TAPS := 4
## A frame that comes this much too soon for a held command must not put it off for a whole one.
const SLACK_MS := Wire.TICK_MS / 4

## Null while the link is down.
var link: Link
## The latest of each held command, by name.
var held: Dictionary[String, Command] = {}
## The tick that the player is looking at.
var seen := 0

var _stamp: Callable
var _codec := MessagePack.new()
var _layouts: Array[Layout] = []
## The latest link, whose limits hold while it is down too.
var _limits: Link
var _unacked: Array[Command] = []
## These come after the unacknowledged ones, and have not been written to this link.
var _waiting: Array[Command] = []
## By name, how many are waiting or unacknowledged. Those that are not held count together, under "".
var _counts: Dictionary[String, int] = {}
## By name, when a held command may next be written.
var _due: Dictionary[String, float] = {}
var _seq := 0
## Commands up to this one wait for no tick.
var _urgent := 0
var _sent_offline := 0


class Command:
	var seq: int
	var layout: Layout
	var values: Array
	## The values of the held command that this one follows.
	var before: Array = []
	## The tick that it is meant for, or 0 for the next.
	var tick: int
	var seen: int
	var size: int
	## When it was written to the link.
	var at: float

	## Whether some part changed, and with [param next] changes back. A merge would hide that.
	func is_tap(next: Array) -> bool:
		for i: int in before.size():
			if before[i] != values[i] and before[i] == next[i]:
				return true
		return false


## [param stamp] gives the tick for a command that will be written after so many milliseconds.
func _init(stamp: Callable) -> void:
	_stamp = stamp


## The result's value is the command's number, or 0 for a held one that has not changed.
func send(name: String, fields: Dictionary) -> TickhallResult:
	var index := _layouts.find_custom(func(other: Layout) -> bool: return other.name == name)
	if index < 0:
		var names := _layouts.map(func(other: Layout) -> String: return other.name)
		return TickhallResult.failure("invalid", 'the game takes no command "%s": it takes %s' % [name, names])
	var layout := _layouts[index]
	var values := layout.zeros.duplicate()
	for leaf: Field in layout.leaves:
		if leaf.kind == Field.Kind.STRING:
			values[leaf.first] = ""
	var fault := Field.write_fields(layout.fields, fields, values)
	if fault:
		return TickhallResult.failure("invalid", name + fault)
	if held.has(name) and held[name].values == values:
		return TickhallResult.success(0)
	return _queue(layout, values)


## Drops what the room has applied. Returns the command numbered [param seq], if it was among that.
func acknowledge(seq: int) -> Command:
	var last: Command = null
	while not _unacked.is_empty() and _unacked[0].seq <= seq:
		last = _unacked.pop_front()
		_count(last, -1)
	return last if last and last.seq == seq else null


## Sends again what the room has not taken, and the held commands, which it let go of when the link dropped.
func resume(new_link: Link, layouts: Array[Layout], last_seq: int) -> void:
	var missed := _unacked + _waiting
	link = new_link
	_limits = new_link
	_layouts = layouts.filter(func(layout: Layout) -> bool: return not Wire.flag(layout.spec, "server"))
	_seq = maxi(_seq, last_seq)
	_urgent = _seq
	_sent_offline = 0
	_unacked = []
	_waiting = []
	_counts.clear()
	_due.clear()
	var refusals: Dictionary[int, TickhallResult] = {}
	for command: Command in missed:
		if command.seq <= last_seq:
			continue
		var refusal := _refit(command)
		if refusal:
			refusals[command.seq] = refusal
			continue
		var older := _superseded(command.layout)
		if older and not older.is_tap(command.values):
			command.before = older.before
			_forget(_waiting, older)
		command.tick = 0
		_waiting.append(command)
		_count(command, 1)
	for name: String in held.keys():
		if _refit(held[name]):
			held.erase(name)
	repeat()
	pump()
	for seq: int in refusals:
		refused.emit(seq, refusals[seq].code, refusals[seq].message)


## Sends the latest of each held command again, for a game that has lost it.
func repeat() -> void:
	for command: Command in held.values():
		if command not in _waiting:
			_queue(command.layout, command.values)


## Writes the commands that may go, in order.
func pump() -> void:
	while link and not _waiting.is_empty() and link.is_free():
		var next := _waiting[0]
		if next.seq > _urgent and _due.get(next.layout.name, 0.0) > Wire.now() + SLACK_MS:
			return
		_write()


## Hands the link all that waits, so that a request does not overtake it.
func flush() -> void:
	while link and not _waiting.is_empty():
		_write()


func _queue(layout: Layout, values: Array) -> TickhallResult:
	var ahead := _waiting_of(layout)
	var wait := 0.0
	if layout.held:
		var due: float = _due.get(layout.name, 0.0)
		wait = maxf(due - Wire.now() - SLACK_MS, 0.0) + ahead.size() * Wire.TICK_MS
	var command := Command.new()
	command.seq = _seq + 1
	command.layout = layout
	command.values = values
	command.tick = _stamp.call(wait)
	command.seen = 0 if layout.held else seen
	command.size = _encode(command).size()
	var refusal := _limits.check_size('the command "%s"' % layout.name, command.size)
	if refusal == null and not layout.held:
		refusal = _take_place()
	if refusal:
		return refusal
	var older := _superseded(layout) if link else null
	if older and (ahead.size() >= MAX_TAPS or not older.is_tap(values)):
		older.values = values
		older.size = command.size
		command = older
	else:
		_seq = command.seq
		if layout.held:
			command.before = held[layout.name].values if held.has(layout.name) else []
			_trim(layout, ahead)
		_waiting.append(command)
		_count(command, 1)
	if wait == 0.0:
		_urgent = _seq
	if layout.held:
		held[layout.name] = command
	pump()
	queued.emit(command)
	return TickhallResult.success(command.seq)


func _waiting_of(layout: Layout) -> Array[Command]:
	if not layout.held:
		return []
	return _waiting.filter(func(other: Command) -> bool: return other.layout == layout)


## Gives a failure if no more commands that are not held may be queued, or else null.
func _take_place() -> TickhallResult:
	if link == null:
		_sent_offline += 1
		if _sent_offline > MAX_OFFLINE:
			return TickhallResult.failure("disconnected", "%d commands already wait for the link" % MAX_OFFLINE)
	elif _counts.get("", 0) >= maxi(MAX_UNACKED, link.burst):
		return TickhallResult.failure("limit", "the room has yet to take %d commands" % _counts[""])
	return null


## Bounds the old values of a held command. A new one is never turned away, or a player could be left walking.
func _trim(layout: Layout, ahead: Array[Command]) -> void:
	if link == null:
		for command: Command in ahead:
			_forget(_waiting, command)
	if _counts.get(layout.name, 0) >= MAX_UNACKED:
		var oldest := _unacked.find_custom(func(other: Command) -> bool: return other.layout == layout)
		if oldest >= 0:
			_forget(_unacked, _unacked[oldest])


func _forget(from: Array[Command], command: Command) -> void:
	from.erase(command)
	_count(command, -1)


func _count(command: Command, step: int) -> void:
	var key := command.layout.name if command.layout.held else ""
	_counts[key] = _counts.get(key, 0) + step


## The waiting command that a held one may replace. One that is not held stands in the way,
## since it may depend on the input before it, as a shot does on the aim.
func _superseded(layout: Layout) -> Command:
	var i := _waiting.size() - 1
	while i >= 0 and _waiting[i].layout.held:
		if _waiting[i].layout == layout:
			return _waiting[i]
		i -= 1
	return null


## Finds a command's type in the current schema. Gives a failure if it cannot go on this link, or else null.
func _refit(command: Command) -> TickhallResult:
	var name := command.layout.name
	var index := _layouts.find_custom(func(other: Layout) -> bool: return other.spec == command.layout.spec)
	if index < 0:
		return TickhallResult.failure("bad_command", 'an upgrade of the game has changed the command "%s"' % name)
	command.layout = _layouts[index]
	return link.check_size('the command "%s"' % name, command.size)


func _write() -> void:
	var command: Command = _waiting.pop_front()
	command.at = Wire.now()
	if command.layout.held:
		var due: float = _due.get(command.layout.name, 0.0)
		_due[command.layout.name] = (due if absf(command.at - due) < SLACK_MS else command.at) + Wire.TICK_MS
	_unacked.append(command)
	link.post(_encode(command, link.base))


func _encode(command: Command, base: CommandBase = null) -> PackedByteArray:
	var values: Array = []
	var unsigned := PackedInt32Array()
	for leaf: Field in command.layout.leaves:
		if leaf.kind == Field.Kind.UINT64:
			unsigned.append(values.size())
		# A command's motion has no tick.
		values.append_array(command.values.slice(leaf.first, mini(leaf.end, leaf.first + 4)))
	var type := command.layout.index
	var message: Array = base.shorten(command.seq, command.tick, command.seen, type, values, unsigned) if base else []
	if message.is_empty():
		message = [Wire.Op.COMMAND, command.seq, command.tick, command.seen, type] + values
	var places := PackedInt32Array()
	for i: int in unsigned:
		var place := message.size() - values.size() + i
		if message[place] != null:
			places.append(place)
	return _codec.encode(message, places)
