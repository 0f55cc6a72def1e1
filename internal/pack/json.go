package pack

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
)

// AppendJSON appends the MessagePack form of a JSON value. Keys keep their order, and integers stay exact.
func AppendJSON(b, text []byte) ([]byte, error) {
	if !json.Valid(text) {
		return b, json.Unmarshal(text, new(any))
	}
	d := json.NewDecoder(bytes.NewReader(text))
	d.UseNumber()
	return appendTokens(b, d, 0)
}

func appendTokens(b []byte, d *json.Decoder, depth int) ([]byte, error) {
	token, err := d.Token()
	if err != nil {
		return b, err
	}
	switch t := token.(type) {
	case bool:
		return AppendBool(b, t), nil
	case string:
		return AppendString(b, t), nil
	case json.Number:
		if v, err := strconv.ParseInt(string(t), 10, 64); err == nil {
			return AppendInt(b, v), nil
		}
		if v, err := strconv.ParseUint(string(t), 10, 64); err == nil {
			return AppendUint(b, v), nil
		}
		v, err := t.Float64()
		return AppendFloat(b, v), err
	case json.Delim:
		if depth >= MaxDepth {
			return b, errDeep
		}
		var body []byte
		n := 0
		for ; d.More(); n++ {
			if body, err = appendTokens(body, d, depth+1); err != nil {
				return b, err
			}
		}
		if t == '{' {
			b = AppendMap(b, n/2)
		} else {
			b = AppendArray(b, n)
		}
		_, err = d.Token()
		return append(b, body...), err
	}
	return AppendNil(b), nil
}

// JSON reads the next value as JSON text.
func (r *Reader) JSON() []byte { return r.json(nil, 0) }

// json appends the next value as JSON text. Binary data becomes a base64 string, as in encoding/json.
func (r *Reader) json(b []byte, depth int) []byte {
	switch r.Peek() {
	case Array:
		b = append(b, '[')
		for i, n := 0, r.Array(); i < n && r.within(depth); i++ {
			if i > 0 {
				b = append(b, ',')
			}
			b = r.json(b, depth+1)
		}
		return append(b, ']')
	case Map:
		b = append(b, '{')
		for i, n := 0, r.Map(); i < n && r.within(depth); i++ {
			if i > 0 {
				b = append(b, ',')
			}
			if kind := r.Peek(); kind != String {
				r.Fail(fmt.Errorf("a key is %v, not a string", kind))
			}
			b = append(r.json(b, depth+1), ':')
			b = r.json(b, depth+1)
		}
		return append(b, '}')
	}
	text, err := json.Marshal(r.scalar())
	r.Fail(err)
	return append(b, text...)
}

func (r *Reader) scalar() any {
	switch r.Peek() {
	case Bool:
		return r.Bool()
	case Int:
		bits, negative := r.integer()
		if negative {
			return int64(bits)
		}
		return bits
	case Float:
		return r.Float()
	case String:
		return r.String()
	case Bytes:
		return r.Bytes()
	}
	r.skip(0)
	return nil
}
