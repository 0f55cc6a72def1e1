extends RefCounted
## One type of the schema: an entity, a command or an event.

const Field := preload("field.gd")
const Wire := preload("wire.gd")

var spec: Dictionary
var name: String
var index: int
var held: bool
var fields: Array[Field] = []
var by_name: Dictionary[String, Field] = {}
var leaves: Array[Field] = []
## The wire values of a new instance.
var zeros: Array = []
## The leaves that are interpolated.
var smooth: Array[Field] = []
## The first vec or motion, at which an entity stands.
var place: Field
## The generated class, if there is one.
var object_class: GDScript


## [param group] is "entity", "command" or "event".
func _init(type: Dictionary, type_index: int, group: String, classes: Dictionary[String, GDScript]) -> void:
	spec = type
	name = Wire.text(type, "name")
	index = type_index
	held = Wire.flag(type, "held")
	var path := group + " " + name
	object_class = classes.get(path)
	for field_spec: Dictionary in Wire.maps(type, "fields"):
		var field := Field.new(field_spec, zeros, path + "." + Wire.text(field_spec, "name"), classes)
		fields.append(field)
		by_name[field.name] = field
		leaves.append_array(field.own_leaves())
	for leaf: Field in leaves:
		if leaf.kind in [Field.Kind.ANGLE, Field.Kind.VEC, Field.Kind.MOTION]:
			smooth.append(leaf)
			if place == null and leaf.kind != Field.Kind.ANGLE:
				place = leaf


## An event or a command, as the game's code sees it.
func record(values: Array, tick: int, held_ids: Dictionary) -> TickhallRecord:
	var made: TickhallRecord = object_class.new() if object_class else TickhallRecord.new()
	made.type = name
	for field: Field in fields:
		made.fields[field.name] = field.read(values, tick, held_ids)
	return made
