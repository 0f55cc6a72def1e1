extends RefCounted
## Decodes snapshots and patches, and holds the entities in wire values.

const Field := preload("field.gd")
const Layout := preload("layout.gd")
const State := preload("state.gd")
const Wire := preload("wire.gd")

const MAX_CELLS := 1 << 20

var tick: int
var ack: int
var early: int
## Whether the last snapshot said that events were skipped.
var lost: bool
## What the last message said, in the order in which to tell it.
var news: Array[State] = []
var held: Dictionary[int, State] = {}
var entities: Array[Layout] = []
var commands: Array[Layout] = []
var events: Array[Layout] = []

var _schema: Dictionary = {}
var _top: int
var _cell_count: int
var _list: Array = []
var _at: int
var _sound: bool


## [param classes] has the generated ones, by path.
func learn(schema: Dictionary, classes: Dictionary[String, GDScript]) -> void:
	if schema == _schema:
		return
	_schema = schema
	entities = _layouts("entities", "entity", classes)
	commands = _layouts("commands", "command", classes)
	events = _layouts("events", "event", classes)


## Applies a snapshot or a patch. After one that does not fit, only a snapshot can be applied.
func apply(message: Array) -> bool:
	news = []
	_sound = true
	if message[0] == Wire.Op.SNAPSHOT:
		_snapshot(message)
	else:
		_patch(message)
	return _sound


func checksum() -> int:
	var sum := 0
	for state: State in held.values():
		sum += state.digest()
	return sum & State.LOW_BITS


func _layouts(key: String, group: String, classes: Dictionary[String, GDScript]) -> Array[Layout]:
	var layouts: Array[Layout] = []
	for type: Dictionary in Wire.maps(_schema, key):
		layouts.append(Layout.new(type, layouts.size(), group, classes))
	return layouts


func _snapshot(message: Array) -> void:
	_sound = Wire.fits(message, [TYPE_INT, TYPE_INT, TYPE_INT, TYPE_BOOL])
	if not _sound:
		return
	tick = message[1]
	ack = message[2]
	early = message[3]
	lost = message[4]
	held = {}
	_top = 0
	_cell_count = 0
	_read_cells(message, 7)
	_read_added(message, 5)
	_read_events(message, 6)


func _patch(message: Array) -> void:
	_sound = Wire.fits(message, [TYPE_INT, TYPE_INT, TYPE_INT])
	if not _sound:
		return
	tick += message[1]
	ack += message[2]
	if message[2] != 0:
		early = message[3]
	lost = false
	_read_cells(message, 8)
	_read_added(message, 4)
	_read_changed(message, 5)
	# An event may refer to an entity that this patch removes, so it is told first.
	_read_events(message, 7)
	_read_removed(message, 6)


func _open(message: Array, index: int) -> void:
	_list = []
	_at = 0
	if index >= message.size():
		return
	if message[index] is Array:
		_list = message[index]
	else:
		_sound = false


func _more() -> bool:
	return _sound and _at < _list.size()


func _int() -> int:
	if _at < _list.size() and _list[_at] is int:
		_at += 1
		return _list[_at - 1]
	_sound = false
	return 0


## Starts an entity or an event from the type in [param code], or gives null.
func _begin(kind: State.Kind, layouts: Array[Layout], code: int) -> State:
	if code < 0 or layouts.is_empty():
		_sound = false
		return null
	var state := State.new()
	state.kind = kind
	state.layout = layouts[code % layouts.size()]
	state.values = state.layout.zeros.duplicate()
	news.append(state)
	return state


func _read_added(message: Array, index: int) -> void:
	_open(message, index)
	var id := _top
	while _more():
		id += _int()
		var code := _int()
		var state := _begin(State.Kind.ADD, entities, code)
		if state == null:
			return
		@warning_ignore("integer_division")
		var flags := code / entities.size()
		state.id = id
		state.in_game = flags >= 8
		state.tick = tick - maxi((flags >> 3) - 1, 0)
		if flags & 1:
			state.player = _int()
		if flags & 2:
			var side := maxi(_int(), 0)
			state.team = side >> 2
			state.level = side & 3
		for field: Field in state.layout.fields:
			if field.level <= state.level:
				_read_field(field, state, flags & 4 != 0)
		var old: State = held.get(id)
		if old:
			_sound = _sound and old.layout == state.layout
			state.kind = State.Kind.CHANGE
			state.tick = tick
			state.jumps += old.jumps
		held[id] = state
		_top = maxi(_top, id)


func _read_changed(message: Array, index: int) -> void:
	_open(message, index)
	var id := 0
	while _more():
		id += _int()
		var mask := _int()
		var old: State = held.get(id)
		if old == null or mask < 0 or mask >= 1 << old.layout.fields.size():
			_sound = false
			return
		var state := old.followed_by(State.Kind.CHANGE, tick)
		state.values = old.values.duplicate()
		for field: Field in state.layout.fields:
			if mask & 1:
				_read_field(field, state, false)
			mask >>= 1
		held[id] = state
		news.append(state)


func _read_removed(message: Array, index: int) -> void:
	_open(message, index)
	var id := _top
	while _more():
		id -= _int()
		var code := _int()
		var last: State = held.get(id)
		if last == null or code < 0:
			_sound = false
			return
		var state := last.followed_by(State.Kind.REMOVE, tick - maxi(code - 1, 0))
		state.in_game = code > 0
		# Its last values came in this patch, and held by the tick of its end.
		last.tick = mini(last.tick, state.tick)
		held.erase(id)
		news.append(state)


func _read_events(message: Array, index: int) -> void:
	_open(message, index)
	while _more():
		var code := _int()
		var state := _begin(State.Kind.EVENT, events, code)
		if state == null:
			return
		@warning_ignore("integer_division")
		state.tick = tick - code / events.size()
		for field: Field in state.layout.fields:
			_read_field(field, state, false)


## Checks the list of cells, which each world then applies to a grid of its own.
func _read_cells(message: Array, index: int) -> void:
	_open(message, index)
	if not _more():
		return
	if _list[0] is Array:
		var header: Array = _list[0]
		_sound = header.size() >= 6 and header.all(func(item: Variant) -> bool: return item is int)
		_sound = _sound and header.slice(0, 2).max() <= MAX_CELLS and header[0] * header[1] <= MAX_CELLS
		_sound = _sound and [header[0], header[1], header[4], header[5]].min() > 0
		_cell_count = header[0] * header[1] if _sound else 0
		_at = 1
	var passed := 0
	while _more():
		var code := _int()
		passed += 1 if code >= 0 else (1 - maxi(code, -4 * MAX_CELLS)) >> 1
		_sound = _sound and code <= 0xffff and passed <= _cell_count
	var state := State.new()
	state.kind = State.Kind.CELLS
	state.tick = tick
	state.values = _list
	news.append(state)


func _read_field(field: Field, state: State, aged: bool) -> void:
	if field.kind < Field.Kind.STRUCT:
		_read_leaf(field, state, aged)
		return
	var leaf := -1
	for i: int in _int():
		var skip := _int()
		leaf += 1 + skip
		_sound = _sound and skip >= 0 and leaf >= 0 and leaf < field.leaves.size()
		if not _sound:
			return
		_read_leaf(field.leaves[leaf], state, aged)


func _read_leaf(leaf: Field, state: State, aged: bool) -> void:
	var values := state.values
	var at := leaf.first
	match leaf.kind:
		Field.Kind.MOTION:
			_read_motion(at, state, aged)
		Field.Kind.ANGLE:
			var steps: int = values[at]
			values[at] = posmod(steps + _int(), leaf.scale)
		Field.Kind.INTEGER, Field.Kind.NUM:
			values[at] += _int()
		Field.Kind.VEC:
			values[at] += _int()
			values[at + 1] += _int()
		_:
			_sound = _more() and typeof(_list[_at]) == typeof(values[at])
			if _sound:
				values[at] = _list[_at]
				_at += 1


func _read_motion(at: int, state: State, aged: bool) -> void:
	if _at < _list.size() and _list[_at] is bool:
		state.jumps += 1
		_at += 1
	var values := state.values
	var ticks: int = tick - values[at + 4]
	for axis: int in range(at, at + 2):
		var travelled: int = values[axis + 2] * ticks + Wire.TICK_RATE
		@warning_ignore("integer_division")
		values[axis] += (travelled - posmod(travelled, Wire.VELOCITY_DIVISOR)) / Wire.VELOCITY_DIVISOR + _int()
	var vx := _int()
	var vy := _int()
	values[at + 2] = vx
	values[at + 3] = vy
	if vx == 0 and vy == 0:
		values[at + 4] = 0
	else:
		values[at + 4] = tick - _int() if aged else tick
