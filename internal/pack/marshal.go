package pack

import (
	"encoding/json"
	"fmt"
	"reflect"
)

// Raw is one encoded value. Marshal copies it through, and Unmarshal leaves it undecoded. An empty Raw is nil.
type Raw []byte

// MarshalMsgpack implements msgpack.Marshaler.
func (r Raw) MarshalMsgpack() ([]byte, error) {
	if len(r) == 0 {
		return AppendNil(nil), nil
	}
	return r, nil
}

// UnmarshalMsgpack implements msgpack.Unmarshaler. The library hands it a copy.
func (r *Raw) UnmarshalMsgpack(b []byte) error {
	*r = b
	return nil
}

// Marshal encodes one of Tickhall's own messages: a struct becomes a map by its json tags, a []byte becomes binary data,
// and a json.RawMessage or a fixed.Num becomes the value that its text stands for. A nil slice or map is an empty one.
// It allocates, so it is not for a tick. A value of a user's type goes through [MarshalJSON].
func Marshal(v any) ([]byte, error) { return Append(nil, v) }

// Append appends what Marshal returns.
func Append(b []byte, v any) ([]byte, error) {
	plain, err := libraryEncode(v)
	if err != nil {
		return b, err
	}
	c := conformer{Reader: NewReader(plain), outward: true}
	b = c.value(b, reflect.TypeFor[*any](), reflect.ValueOf(&v), 0)
	return b, c.End()
}

// MarshalJSON encodes exactly the value that encoding/json makes of v.
func MarshalJSON(v any) (Raw, error) {
	text, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	return AppendJSON(nil, text)
}

// Unmarshal decodes one whole value into what v points to, as Marshal wrote it. Unknown keys are ignored, and a key whose
// value is nil counts as absent. An error names the path to the value at fault. The result shares nothing with b.
func Unmarshal(b []byte, v any) error {
	t := reflect.TypeOf(v)
	if t == nil || t.Kind() != reflect.Pointer {
		return fmt.Errorf("cannot decode into a %T: pass a pointer", v)
	}
	c := conformer{Reader: NewReader(b)}
	if c.Nil() {
		return c.End()
	}
	checked := c.value(make([]byte, 0, len(b)), t, reflect.Value{}, 0)
	if err := c.End(); err != nil {
		return err
	}
	return libraryDecode(checked, v)
}
