class_name TickhallEntities
extends RefCounted
## A world's entities of one type. A handler may declare its parameter as the generated class.

signal added(entity: TickhallEntity)
@warning_ignore_start("unused_signal")
signal changed(entity: TickhallEntity)
signal removed(entity: TickhallEntity)

var _by_id: Dictionary[int, TickhallEntity] = {}


func all() -> Array[TickhallEntity]:
	return _by_id.values()


## Calls [param handler] for each entity that is here, and connects it to [signal added].
func each(handler: Callable) -> void:
	for entity: TickhallEntity in all():
		handler.call(entity)
	added.connect(handler)


## The entity that belongs to a player, or null.
func owned_by(player: int) -> TickhallEntity:
	for entity: TickhallEntity in _by_id.values():
		if player != 0 and entity.player == player:
			return entity
	return null
