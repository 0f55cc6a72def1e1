//go:build tickhall_module

package pack

import "errors"

// A game's WebAssembly module reads only messages that are coded by hand. Importing the library would
// add 130 kB to what each player downloads.
var errNoLibrary = errors.New("pack.Marshal and pack.Unmarshal are not part of a game's module")

func libraryEncode(any) ([]byte, error) { return nil, errNoLibrary }

func libraryDecode([]byte, any) error { return errNoLibrary }
