class_name TickhallWorld
extends RefCounted
## Entities, events and the tile grid. Signals fire once a whole patch has been applied.

const _Layout := preload("internal/layout.gd")
const _State := preload("internal/state.gd")

signal entity_added(entity: TickhallEntity)
## [method TickhallEntity.has_changed] and [method TickhallEntity.previous] tell what changed.
signal entity_changed(entity: TickhallEntity)
## A destroyed entity keeps the values of its last step.
signal entity_removed(entity: TickhallEntity)
## [method find] still gives an entity that the same patch removes.
signal event_received(event: TickhallRecord, event_tick: int)
## A snapshot or a new round has replaced [member grid].
signal grid_replaced
signal cell_changed(cell: Vector2i, tile: int, previous: int)

## This client's player, or 0 for a spectator.
var player := 0
## The tick that the entities show.
var tick: float:
	get:
		return _moment.tick
## Null in a game that has no tile grid.
var grid: TickhallGrid

var _moment := TickhallEntity.Moment.new()
var _by_id: Dictionary[int, TickhallEntity] = {}
var _by_type: Dictionary[String, TickhallEntities] = {}
var _event_names := PackedStringArray()


## The entities of one type, with signals of their own.
func of(type: String) -> TickhallEntities:
	if not _by_type.has(type):
		push_warning('tickhall: the game has no entity "%s": it has %s' % [type, _by_type.keys()])
		_by_type[type] = TickhallEntities.new()
	return _by_type[type]


func all() -> Array[TickhallEntity]:
	return _by_id.values()


## The entity with this ID, or null if this client does not hold it.
func find(id: int) -> TickhallEntity:
	return _by_id.get(id)


## The entity of this type that belongs to this client's player, or null.
func mine(type: String) -> TickhallEntity:
	return of(type).owned_by(player)


## The signal of one type of event. It passes the event alone.
func events(type: String) -> Signal:
	var signal_name := "event " + type
	if not has_user_signal(signal_name):
		if type not in _event_names:
			push_warning('tickhall: the game has no event "%s": it has %s' % [type, _event_names])
		add_user_signal(signal_name, [{"name": "event", "type": TYPE_OBJECT}])
	return Signal(self, signal_name)


func _learn(entity_layouts: Array[_Layout], event_layouts: Array[_Layout]) -> void:
	for layout: _Layout in entity_layouts:
		if not _by_type.has(layout.name):
			_by_type[layout.name] = TickhallEntities.new()
	_event_names = event_layouts.map(func(layout: _Layout) -> String: return layout.name)


## Turns a snapshot into the news that lead there from what is held. Unchanged entities take its word in silence.
func _difference(snapshot: Array[_State], at: int) -> Array[_State]:
	var news: Array[_State] = []
	var gone := _by_id.duplicate()
	for state: _State in snapshot:
		var entity: TickhallEntity = _by_id.get(state.id) if state.kind == _State.Kind.ADD else null
		if entity == null or entity._state.layout != state.layout:
			news.append(state)
			continue
		gone.erase(state.id)
		if entity._state.values == state.values and entity.player == state.player and entity.team == state.team:
			entity._state = state
		else:
			news.append(state.followed_by(_State.Kind.CHANGE, at))
	var removals: Array[_State] = []
	for entity: TickhallEntity in gone.values():
		removals.append(entity._state.followed_by(_State.Kind.REMOVE, floori(tick)))
	if grid and (snapshot.is_empty() or snapshot[0].kind != _State.Kind.CELLS):
		grid = null
		grid_replaced.emit()
	return removals + news


## Changes the entities. Returns, for [method _tell], what each piece of news is about.
func _apply(news: Array[_State]) -> Array:
	var subjects: Array = []
	for state: _State in news:
		var entity: TickhallEntity = _by_id.get(state.id)
		match state.kind:
			_State.Kind.CHANGE:
				entity._before = entity._state
				entity._state = state
			_State.Kind.ADD:
				entity = TickhallEntity._make(state, _moment)
				_by_id[state.id] = entity
				_by_type[entity.type]._by_id[state.id] = entity
				_moment.ids[state.id] = true
			_State.Kind.REMOVE:
				entity.destroyed = state.in_game
				entity._track = null
				entity._moment = TickhallEntity.Moment.new()
				entity._moment.tick = state.tick
				entity._moment.ids = _moment.ids
				if _by_type[entity.type]._by_id.get(state.id) == entity:
					_by_type[entity.type]._by_id.erase(state.id)
			_State.Kind.CELLS:
				subjects.append(_apply_cells(state.values))
				continue
		subjects.append(entity)
	return subjects


## Returns the changed cells, or null if the grid was replaced.
func _apply_cells(codes: Array) -> Variant:
	if codes[0] is not Array:
		return grid._apply(codes, true) if grid else []
	var header: Array = codes[0]
	grid = TickhallGrid._blank(header)
	grid._apply(codes.slice(1), false)
	return null


func _tell(news: Array[_State], subjects: Array) -> void:
	var gone := PackedInt64Array()
	for i: int in news.size():
		var state := news[i]
		if state.kind == _State.Kind.EVENT:
			_tell_event(state)
		elif state.kind == _State.Kind.CELLS:
			_tell_cells(subjects[i])
		else:
			var entity: TickhallEntity = subjects[i]
			var group := _by_type[entity.type]
			if state.kind == _State.Kind.CHANGE:
				group.changed.emit(entity)
				entity_changed.emit(entity)
			elif state.kind == _State.Kind.ADD:
				group.added.emit(entity)
				entity_added.emit(entity)
			else:
				# The ID may belong to a new entity already.
				if _by_id.get(state.id) == entity:
					_by_id.erase(state.id)
					gone.append(state.id)
				group.removed.emit(entity)
				entity_removed.emit(entity)
	# Until here, a removed entity's references to others of the same patch still read.
	for id: int in gone:
		_moment.ids.erase(id)


func _tell_event(state: _State) -> void:
	var event := state.layout.record(state.values, state.tick, _moment.ids)
	if has_user_signal("event " + event.type):
		emit_signal("event " + event.type, event)
	event_received.emit(event, state.tick)


func _tell_cells(changes: Variant) -> void:
	if changes == null:
		grid_replaced.emit()
		return
	for change: Vector4i in changes:
		cell_changed.emit(Vector2i(change.x, change.y), change.z, change.w)
