extends RefCounted
## A field of the schema, placed among its type's wire values. A vec has two of those and a motion five.

const Field := preload("field.gd")
const Wire := preload("wire.gd")

enum Kind { INTEGER, BOOL, STRING, INT64, UINT64, REF, NUM, ANGLE, VEC, MOTION, STRUCT, ARRAY }

const KINDS: Dictionary[String, Kind] = {
	"bool": Kind.BOOL,
	"string": Kind.STRING,
	"int64": Kind.INT64,
	"uint64": Kind.UINT64,
	"ref": Kind.REF,
	"num": Kind.NUM,
	"angle": Kind.ANGLE,
	"vec": Kind.VEC,
	"motion": Kind.MOTION,
	"struct": Kind.STRUCT,
	"array": Kind.ARRAY,
}
const TYPES: Dictionary[Kind, Variant.Type] = {
	Kind.BOOL: TYPE_BOOL,
	Kind.STRING: TYPE_STRING,
	Kind.NUM: TYPE_FLOAT,
	Kind.ANGLE: TYPE_FLOAT,
	Kind.VEC: TYPE_VECTOR2,
	Kind.MOTION: TYPE_OBJECT,
	Kind.STRUCT: TYPE_OBJECT,
	Kind.ARRAY: TYPE_ARRAY,
}
const LEVELS: Dictionary[String, int] = {"team": 1, "owner": 2}

var name: String
var kind: Kind
var scale: int
var level: int
## Its wire values are those from this index up to [member end]. A list's first is its count.
var first: int
var end: int
var is_list: bool
var is_map: bool
## A struct's fields, or an array's elements.
var children: Array[Field] = []
## The leaves within a struct or an array, depth first.
var leaves: Array[Field] = []
## The type of the value that the game's code sees, and its class if it is an object.
var type: Variant.Type
var object_class: GDScript


## Appends the field's wire values to [param zeros]. [param classes] has the generated ones, by path.
func _init(spec: Dictionary, zeros: Array, path: String, classes: Dictionary[String, GDScript]) -> void:
	name = Wire.text(spec, "name")
	kind = KINDS.get(Wire.text(spec, "kind"), Kind.INTEGER)
	scale = maxi(Wire.number(spec, "scale"), 1)
	level = LEVELS.get(Wire.text(spec, "audience"), 0)
	is_list = Wire.flag(spec, "list")
	is_map = Wire.flag(spec, "map")
	type = TYPE_DICTIONARY if is_map else TYPES.get(kind, TYPE_INT)
	first = zeros.size()
	match kind:
		Kind.STRUCT:
			object_class = classes.get(path, TickhallRecord)
			for inner: Dictionary in Wire.maps(spec, "fields"):
				children.append(Field.new(inner, zeros, path + "." + Wire.text(inner, "name"), classes))
		Kind.ARRAY:
			if is_list:
				leaves.append(Field.new({"kind": "uint32"}, zeros, path, classes))
			for i: int in Wire.number(spec, "len"):
				children.append(Field.new(Wire.map(spec.get("elem")), zeros, path + "[]", classes))
		Kind.BOOL:
			zeros.append(false)
		Kind.STRING:
			zeros.append(PackedByteArray())
		Kind.VEC:
			zeros.append_array([0, 0])
		Kind.MOTION:
			object_class = TickhallMotion
			zeros.append_array([0, 0, 0, 0, 0])
		_:
			zeros.append(0)
	end = zeros.size()
	for child: Field in children:
		leaves.append_array(child.own_leaves())


## The field itself if it is a leaf, or else the leaves within it.
func own_leaves() -> Array[Field]:
	if kind >= Kind.STRUCT:
		return leaves
	return [self]


## The value at [param tick]. A reference is 0 unless its ID is a key of [param held].
func read(values: Array, tick: float, held: Dictionary) -> Variant:
	match kind:
		Kind.MOTION:
			var vx: float = values[first + 2]
			var vy: float = values[first + 3]
			return TickhallMotion.new(point(values, tick), Vector2(vx, vy) / (2 * scale))
		Kind.VEC:
			return point(values, tick)
		Kind.ANGLE:
			var steps: float = values[first]
			return fposmod(steps / scale, 1.0) * TAU
		Kind.NUM:
			var steps: float = values[first]
			return steps / scale
		Kind.STRING:
			var bytes: PackedByteArray = values[first]
			return bytes.get_string_from_utf8()
		Kind.REF:
			return values[first] if held.has(values[first]) else 0
		Kind.STRUCT:
			var record: TickhallRecord = object_class.new()
			for child: Field in children:
				record.fields[child.name] = child.read(values, tick, held)
			return record
		Kind.ARRAY:
			var count: int = values[first] if is_list else children.size()
			var used: Array[Field] = children.slice(0, maxi(count, 0))
			if is_map:
				return _read_map(used, values, tick, held)
			return _read_array(used, values, tick, held)
	return values[first]


## Where a vec or a motion is at [param tick].
func point(values: Array, tick: float) -> Vector2:
	var x: float = values[first]
	var y: float = values[first + 1]
	if kind == Kind.MOTION:
		var time: float = (tick - values[first + 4]) / Wire.VELOCITY_DIVISOR
		x += values[first + 2] * time
		y += values[first + 3] * time
	return Vector2(x / scale, y / scale)


## Rounds [param source] into [param values]. Returns what is wrong with it, to follow the field's path, or "".
## Ranges are the server's to check.
func write(source: Variant, values: Array) -> String:
	match kind:
		Kind.STRUCT:
			return write_fields(children, source, values)
		Kind.ARRAY:
			return _write_array(source, values)
		Kind.BOOL:
			if source is not bool:
				return " must be true or false"
			values[first] = source
		Kind.STRING:
			if source is not String and source is not StringName:
				return " must be a String"
			values[first] = str(source)
		Kind.VEC:
			return _write_point(source, values, first, scale)
		Kind.MOTION:
			if source is not TickhallMotion:
				return " must be a TickhallMotion"
			var motion: TickhallMotion = source
			var fault := _write_point(motion.position, values, first, scale)
			return fault if fault else _write_point(motion.velocity, values, first + 2, 2 * scale)
		Kind.NUM:
			return _write_steps(source, values, first, scale)
		Kind.ANGLE:
			var fault := _write_steps(source, values, first, scale / TAU)
			var steps: int = values[first]
			values[first] = posmod(steps, scale)
			return fault
		_:
			if source is int:
				values[first] = source
			elif source is not float or source != floor(source):
				return " must be a whole number"
			else:
				return _write_steps(source, values, first, 1.0)
	return ""


## Like [method write], for the fields of a struct or of a command. One that is left out stays zero.
static func write_fields(fields: Array[Field], source: Variant, values: Array) -> String:
	if source is TickhallRecord:
		var record: TickhallRecord = source
		source = record.fields
	if source is not Dictionary:
		return " must be a Dictionary"
	for key: Variant in source:
		var index := fields.find_custom(func(other: Field) -> bool: return other.name == str(key))
		if index < 0:
			var names := fields.map(func(other: Field) -> String: return other.name)
			return ' has no field "%s": it has %s' % [key, names]
		var fault := fields[index].write(source[key], values)
		if fault:
			return "." + fields[index].name + fault
	return ""


func _base_class() -> StringName:
	return &"RefCounted" if object_class else &""


func _read_array(used: Array[Field], values: Array, tick: float, held: Dictionary) -> Array:
	var item := children[0]
	var items := Array([], item.type, item._base_class(), item.object_class)
	for child: Field in used:
		items.append(child.read(values, tick, held))
	return items


func _read_map(used: Array[Field], values: Array, tick: float, held: Dictionary) -> Dictionary:
	var key := children[0].children[0]
	var item := children[0].children[1]
	var items := Dictionary({}, key.type, &"", null, item.type, item._base_class(), item.object_class)
	for entry: Field in used:
		# A key that is a reference keeps its ID, or all those out of view would be one key.
		var index: Variant = values[entry.first] if key.kind == Kind.REF else entry.children[0].read(values, tick, held)
		items[index] = entry.children[1].read(values, tick, held)
	return items


func _write_array(source: Variant, values: Array) -> String:
	var fits := source is Dictionary if is_map else typeof(source) >= TYPE_ARRAY
	if not fits or len(source) > children.size():
		return " must be %s of at most %d" % ["a Dictionary" if is_map else "an Array", children.size()]
	if is_list:
		values[first] = len(source)
	var index := 0
	for item: Variant in source:
		var fault := children[index].write({"key": item, "value": source[item]} if is_map else item, values)
		if fault:
			return "[%d]%s" % [index, fault]
		index += 1
	return ""


static func _write_point(source: Variant, values: Array, at: int, steps: float) -> String:
	if source is not Vector2 and source is not Vector2i:
		return " must be a Vector2"
	var vector: Vector2 = source
	var fault := _write_steps(vector.x, values, at, steps)
	return fault if fault else _write_steps(vector.y, values, at + 1, steps)


static func _write_steps(source: Variant, values: Array, at: int, steps: float) -> String:
	if source is not float and source is not int:
		return " must be a number"
	var scaled: float = source * steps
	if is_nan(scaled) or absf(scaled) >= 2.0 ** 53:
		return " is out of range at %s" % source
	values[at] = roundi(scaled)
	return ""
