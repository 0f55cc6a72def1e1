//go:build !tickhall_module

package pack

import (
	"bytes"

	"github.com/vmihailenco/msgpack/v5"
)

func libraryEncode(v any) ([]byte, error) {
	var plain bytes.Buffer
	e := msgpack.GetEncoder()
	defer msgpack.PutEncoder(e)
	e.Reset(&plain)
	e.SetCustomStructTag("json")
	e.SetSortMapKeys(true)
	e.UseCompactInts(true)
	err := e.Encode(v)
	return plain.Bytes(), err
}

func libraryDecode(b []byte, v any) error {
	d := msgpack.GetDecoder()
	defer msgpack.PutDecoder(d)
	d.Reset(bytes.NewReader(b))
	d.SetCustomStructTag("json")
	d.UseLooseInterfaceDecoding(true)
	return d.Decode(v)
}
