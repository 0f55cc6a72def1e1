extends RefCounted
## Reads or writes one MessagePack message.

const MAX_DEPTH := 64

## Why the message cannot be read or written, or empty.
var fault := ""

var _stream := StreamPeerBuffer.new()
var _strings_as_bytes := false


func _init() -> void:
	_stream.big_endian = true


## An entity's strings are kept as bytes, because the checksum covers some that a String drops.
func decode(bytes: PackedByteArray, strings_as_bytes: bool = false) -> Variant:
	fault = ""
	_stream.data_array = bytes
	_strings_as_bytes = strings_as_bytes
	return _read(0)


## The elements of [param message] whose indexes are in [param unsigned] go as uint64.
func encode(message: Array, unsigned: PackedInt32Array = []) -> PackedByteArray:
	fault = ""
	_stream.clear()
	_write_size(message.size(), 0x90, 0xdc)
	for i: int in message.size():
		if i in unsigned:
			var bits: int = message[i]
			_stream.put_u8(0xcf)
			_stream.put_64(bits)
		else:
			_write(message[i], 0)
	return _stream.data_array


func _read(depth: int) -> Variant:
	if not _has(1):
		return null
	var head := _stream.get_u8()
	if head < 0x80:
		return head
	if head >= 0xe0:
		return head - 0x100
	if head < 0x90:
		return _read_map(head & 15, depth)
	if head < 0xa0:
		return _read_list(head & 15, depth)
	if head < 0xc0:
		return _read_string(head & 31)
	if head >= 0xcc and head <= 0xcf:
		return _read_unsigned(1 << (head - 0xcc))
	match head:
		0xd0:
			return _stream.get_8() if _has(1) else 0
		0xd1:
			return _stream.get_16() if _has(2) else 0
		0xd2:
			return _stream.get_32() if _has(4) else 0
		0xd3:
			return _read_unsigned(8)
		0xc0:
			return null
		0xc2, 0xc3:
			return head == 0xc3
		0xc4, 0xc5, 0xc6:
			return _read_bytes(_read_unsigned(1 << (head - 0xc4)))
		0xca:
			return _stream.get_float() if _has(4) else 0.0
		0xcb:
			return _stream.get_double() if _has(8) else 0.0
		0xd9, 0xda, 0xdb:
			return _read_string(_read_unsigned(1 << (head - 0xd9)))
		0xdc, 0xdd:
			return _read_list(_read_unsigned(2 << (head - 0xdc)), depth)
		0xde, 0xdf:
			return _read_map(_read_unsigned(2 << (head - 0xde)), depth)
	fault = "a message has the unknown type byte %d" % head
	return null


func _has(size: int) -> bool:
	if size <= _stream.get_available_bytes():
		return true
	fault = "a message ends too soon"
	return false


func _read_unsigned(size: int) -> int:
	if not _has(size):
		return 0
	if size == 1:
		return _stream.get_u8()
	if size == 2:
		return _stream.get_u16()
	return _stream.get_u32() if size == 4 else _stream.get_64()


func _read_bytes(size: int) -> PackedByteArray:
	if size == 0 or not _has(size):
		return PackedByteArray()
	return _stream.get_data(size)[1]


func _read_string(size: int) -> Variant:
	var bytes := _read_bytes(size)
	if _strings_as_bytes:
		return bytes
	return bytes.get_string_from_utf8()


func _read_list(count: int, depth: int) -> Array:
	var items: Array = []
	if depth == MAX_DEPTH:
		fault = "a message is nested too deeply"
	if fault.is_empty() and _has(count):
		items.resize(count)
		for i: int in count:
			items[i] = _read(depth + 1)
	return items


func _read_map(count: int, depth: int) -> Dictionary:
	var items := _read_list(2 * count, depth)
	var map: Dictionary = {}
	for i: int in range(0, items.size(), 2):
		map[items[i]] = items[i + 1]
	return map


func _write(value: Variant, depth: int) -> void:
	if depth == MAX_DEPTH:
		fault = "cannot send a value that contains itself"
	if not fault.is_empty():
		return
	match typeof(value):
		TYPE_INT:
			var whole: int = value
			_write_int(whole)
		TYPE_NIL:
			_stream.put_u8(0xc0)
		TYPE_BOOL:
			_stream.put_u8(0xc3 if value else 0xc2)
		TYPE_FLOAT:
			var number: float = value
			if not is_finite(number):
				fault = "cannot send %s, which is not a finite number" % number
			_stream.put_u8(0xcb)
			_stream.put_double(number)
		TYPE_STRING, TYPE_STRING_NAME:
			var text := str(value).to_utf8_buffer()
			_write_size(text.size(), 0xa0, 0xda)
			_stream.put_data(text)
		TYPE_PACKED_BYTE_ARRAY:
			var bytes: PackedByteArray = value
			_stream.put_u8(0xc6)
			_stream.put_u32(bytes.size())
			_stream.put_data(bytes)
		TYPE_VECTOR2, TYPE_VECTOR2I:
			var point: Vector2 = value
			_write({"x": point.x, "y": point.y}, depth)
		TYPE_DICTIONARY:
			var map: Dictionary = value
			_write_size(map.size(), 0x80, 0xde)
			for key: Variant in map:
				_write(str(key), depth + 1)
				_write(map[key], depth + 1)
		var type when type >= TYPE_ARRAY:
			_write_size(len(value), 0x90, 0xdc)
			for item: Variant in value:
				_write(item, depth + 1)
		var type:
			fault = "cannot send a value of type %s: give it as a Dictionary" % type_string(type)


func _write_int(value: int) -> void:
	if value >= -32 and value < 128:
		_stream.put_8(value)
	elif value >= -0x8000 and value < 0x8000:
		_stream.put_u8(0xd1)
		_stream.put_16(value)
	elif value >= -0x80000000 and value < 0x80000000:
		_stream.put_u8(0xd2)
		_stream.put_32(value)
	else:
		_stream.put_u8(0xd3)
		_stream.put_64(value)


## [param short] is the head that holds the size itself, and [param long] the one that two bytes follow.
func _write_size(size: int, short: int, long: int) -> void:
	if size < 16:
		_stream.put_u8(short | size)
	elif size < 0x10000:
		_stream.put_u8(long)
		_stream.put_u16(size)
	else:
		_stream.put_u8(long + 1)
		_stream.put_u32(size)
