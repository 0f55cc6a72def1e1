package store

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

func (d *diskLogs) indexPath() string { return filepath.Join(d.folder.dir, "matches.index") }

// SaveIndex implements storage.IndexCache.
func (d *diskLogs) SaveIndex(_ context.Context, parts [][]byte) error {
	return writeWhole(d.indexPath(), bytes.Join(parts, nil), false)
}

// LoadIndex implements storage.IndexCache.
func (d *diskLogs) LoadIndex(context.Context) ([]byte, error) {
	data, err := os.ReadFile(d.indexPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}
