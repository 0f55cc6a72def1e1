// Package assetfs makes a file system of a function that returns files' bytes. It does no I/O of its own.
package assetfs

import (
	"bytes"
	"errors"
	"io/fs"
	"path"
	"time"
)

// Func is a file system without folders, dates or modes, none of which a log could repeat.
type Func func(name string) ([]byte, error)

// Open implements [fs.FS].
func (read Func) Open(name string) (fs.File, error) {
	if !fs.ValidPath(name) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	data, err := read(name)
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return file{bytes.NewReader(data), path.Base(name)}, nil
}

// file is its own [fs.FileInfo].
type file struct {
	*bytes.Reader
	name string
}

func (f file) Stat() (fs.FileInfo, error) { return f, nil }
func (f file) Close() error               { return nil }
func (f file) Name() string               { return f.name }
func (f file) Mode() fs.FileMode          { return 0o444 }
func (f file) ModTime() time.Time         { return time.Time{} }
func (f file) IsDir() bool                { return false }
func (f file) Sys() any                   { return nil }
