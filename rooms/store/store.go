// Package store keeps a single server's rooms in a data folder, so that they
// outlive its process. Package cluster does the same for several servers.
package store

import "github.com/tickhall/tickhall/internal/storage"

// A Store holds a server's input logs and its directory of rooms. Open one with
// [OpenDisk] or with package cluster, give it to the server, and call its Close
// method once the server has shut down. Its other methods are for Tickhall's own
// packages, and may change with any release.
type Store = storage.Store
