class_name TickhallRecord
extends RefCounted
## An event, a command or a struct. A generated subclass has a typed property for each field.

## The type's name in the schema. It is empty for a struct.
var type := ""
## Values by the fields' names in the schema. An entity keeps only those that a prediction has set.
var fields: Dictionary = {}


## A field's value, by its name in the schema.
func field(field_name: String) -> Variant:
	if not fields.has(field_name):
		push_error('tickhall: %s has no field "%s"' % [type if type else "the struct", field_name])
	return fields.get(field_name)
