class_name TickhallGame
extends RefCounted
## The base of what [code]tickhall types --lang gdscript[/code] writes. Give one to [method TickhallClient.use].

const _Wire := preload("internal/wire.gd")

const _GROUPS: Dictionary[String, String] = {"entities": "entity", "commands": "command", "events": "event"}

@warning_ignore_start("unused_private_class_variable")
var _game := ""
## The kind of each type and field, and the classes, by paths such as "entity Fighter.hp".
var _kinds: Dictionary[String, String] = {}
var _classes: Dictionary[String, GDScript] = {}


## Names the first type or field in which a server's schema differs from this one, or gives "".
## Scales, limits and order may differ, since the client takes those from the server.
func _mismatch(schema: Dictionary) -> String:
	var theirs: Dictionary[String, String] = {}
	for key: String in _GROUPS:
		for type: Dictionary in _Wire.maps(schema, key):
			var unseen := _Wire.flag(type, "server") or key == "entities" and _Wire.list(type, "fields").is_empty()
			if not unseen:
				_describe(type.merged({"kind": "type"}), _GROUPS[key] + " " + _Wire.text(type, "name"), theirs)
	for path: String in _kinds.merged(theirs):
		if _kinds.get(path) != theirs.get(path):
			var parts := [path, _kinds.get(path, "missing"), theirs.get(path, "missing")]
			return '%s is %s in this client and %s on the server: run "tickhall types --lang gdscript" again' % parts
	return ""


static func _describe(spec: Dictionary, path: String, into: Dictionary[String, String]) -> void:
	into[path] = "map" if _Wire.flag(spec, "map") else _Wire.text(spec, "kind")
	if spec.get("elem") is Dictionary:
		_describe(_Wire.map(spec["elem"]), path + "[]", into)
	for field: Dictionary in _Wire.maps(spec, "fields"):
		_describe(field, path + "." + _Wire.text(field, "name"), into)
