package matches

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"

	"github.com/tickhall/tickhall/internal/storage"
)

const (
	// The cache is written whole, so that waits for minUnsaved new logs, and for one in unsavedShare of all.
	// A restart reads those again.
	minUnsaved   = 100
	unsavedShare = 50
)

// load takes as much of the cache as can be read. Each part is a gzip member of JSON lines.
func (x *Index) load(ctx context.Context) {
	known := map[string]*description{}
	defer func() {
		x.mu.Lock()
		defer x.mu.Unlock()
		x.known = known
	}()
	cache, ok := x.store.(storage.IndexCache)
	if !ok || ctx.Err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	data, err := cache.LoadIndex(ctx)
	if err != nil {
		x.log.Warn("cannot load the list of matches, so their logs will be read again", "error", err)
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return
	}
	for lines := json.NewDecoder(unzipped); ; {
		d := new(description)
		if lines.Decode(d) != nil || d.Result != "" && !json.Valid([]byte(d.Result)) {
			return
		}
		known[d.Room] = d.fold()
	}
}

func (x *Index) save(ctx context.Context) {
	cache, ok := x.store.(storage.IndexCache)
	if !ok || x.unsaved < max(minUnsaved, len(x.logs)/unsavedShare) || ctx.Err() != nil {
		return
	}
	var parts [][]byte
	var lines []byte
	seal := func() {
		var part bytes.Buffer
		w, _ := gzip.NewWriterLevel(&part, gzip.BestSpeed) // The level is valid, and memory takes every write.
		_, _ = w.Write(lines)
		_ = w.Close()
		parts, lines = append(parts, part.Bytes()), lines[:0]
	}
	for _, d := range x.known {
		// A match with too many players for one part is read again after a restart.
		if line, err := json.Marshal(d); err == nil && len(line) < storage.MaxIndexPart/2 {
			if lines = append(append(lines, line...), '\n'); len(lines) >= storage.MaxIndexPart/2 {
				seal()
			}
		}
	}
	seal()
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	x.unsaved = 0
	if err := cache.SaveIndex(ctx, parts); err != nil {
		x.log.Warn("cannot save the list of matches, so a restart will read their logs again", "error", err)
	}
}
