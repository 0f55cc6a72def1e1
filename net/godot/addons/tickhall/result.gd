class_name TickhallResult
extends RefCounted
## How a request ended.

var ok: bool:
	get:
		return code.is_empty()
## One of the server's error codes, or "timeout", "disconnected", "protocol", "schema" or "invalid".
var code := ""
var message := ""
## What the server answered, or the data of its error.
var value: Variant
## The room, after a request that entered one.
var room: TickhallRoom:
	get:
		return value if value is TickhallRoom else null


static func success(answer: Variant = null) -> TickhallResult:
	var result := TickhallResult.new()
	result.value = answer
	return result


static func failure(error_code: String, error_message: String) -> TickhallResult:
	var result := TickhallResult.new()
	result.code = error_code
	result.message = error_message
	return result


func _to_string() -> String:
	return "ok" if ok else "%s: %s" % [code, message]
