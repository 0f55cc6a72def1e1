package storage

import "context"

// MaxIndexPart is the most bytes in a part of the index.
const MaxIndexPart = 512 << 10

// An IndexCache keeps the index of finished matches, so that a node need not read every log when it starts.
// The logs stay the truth, so it may lose anything, and any node may write it.
type IndexCache interface {
	// SaveIndex replaces the index. Each part must make sense alone.
	SaveIndex(ctx context.Context, parts [][]byte) error
	// LoadIndex gives parts end to end, perhaps from several saves. With none it gives nil.
	LoadIndex(ctx context.Context) ([]byte, error)
}
