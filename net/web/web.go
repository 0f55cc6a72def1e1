// Package web serves the browser side of Tickhall from an embedded bundle: the
// play pages, the monitor, the replay viewer and the client library.
//
// The handlers serve files and nothing else. Every page finds its WebSocket at
// "ws" beside its own address and loads nothing from other hosts, so a handler
// works under any prefix that ends in a slash (see [http.StripPrefix]).
package web

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/tickhall/tickhall/internal/httpcoding"
)

// LibraryPath is where every handler serves the client library, as an ES module.
const LibraryPath = "/tickhall.js"

// Play serves the pages on which people play. If static is not nil, its files
// are served in their place; the library stays at [LibraryPath].
func Play(static fs.FS) http.Handler {
	builtIn := site("play")
	if static == nil {
		return builtIn
	}
	own := http.FileServerFS(static)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if cleanPath(r) == LibraryPath {
			builtIn.ServeHTTP(w, r)
			return
		}
		own.ServeHTTP(w, r)
	})
}

// Monitor serves the operator's page. It expects the admin API under "api/" beside it.
func Monitor() http.Handler { return site("monitor") }

// Viewer serves the page on which a recorded match is watched.
func Viewer() http.Handler { return site("viewer") }

//go:embed dist
var dist embed.FS

// Windows takes media types from its registry, where .js is often text/plain,
// and browsers refuse such a module.
var mediaTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Should a player's text ever be taken for markup, it still could not run.
// Sockets and requests for a game's module may go anywhere, because a cluster sends clients on to other nodes.
const contentPolicy = "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; connect-src 'self' ws: wss: http: https:; base-uri 'none'; object-src 'none'"

type file struct {
	plain, gzipped []byte
	sum            string
}

func newFile(plain []byte) file {
	var packed bytes.Buffer
	zw := gzip.NewWriter(&packed)
	_, _ = zw.Write(plain) // writing to memory cannot fail
	_ = zw.Close()
	sum := sha256.Sum256(plain)
	return file{plain, packed.Bytes(), fmt.Sprintf("%x", sum[:8])}
}

// bundle holds the files by path, and the pages by names that no path can reach.
var bundle = sync.OnceValue(func() map[string]file {
	files := map[string]file{}
	entries, _ := dist.ReadDir("dist") // reading embedded files cannot fail
	for _, e := range entries {
		content, _ := dist.ReadFile("dist/" + e.Name())
		if e.Name() != "page.html" {
			files["/"+e.Name()] = newFile(content)
			continue
		}
		for name, title := range map[string]string{"play": "Tickhall", "monitor": "Tickhall monitor", "viewer": "Tickhall replay"} {
			page := strings.NewReplacer("%TITLE%", title, "%SCRIPT%", name+".js").Replace(string(content))
			files[name+".html"] = newFile([]byte(page))
		}
	}
	return files
})

// site serves the bundle with the page of this name at its root.
type site string

func (s site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name := cleanPath(r)
	if name == "/" {
		name = string(s) + ".html"
	}
	f, ok := bundle()[name]
	if !ok {
		http.NotFound(w, r)
		return
	}
	h := w.Header()
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		h.Set("Allow", "GET, HEAD")
		http.Error(w, "only GET and HEAD are allowed here", http.StatusMethodNotAllowed)
		return
	}
	h.Set("Content-Type", mediaTypes[path.Ext(name)])
	h.Set("Content-Security-Policy", contentPolicy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cache-Control", "no-cache") // revalidate, so that a deploy shows at once
	h.Add("Vary", "Accept-Encoding")
	if name == LibraryPath {
		h.Set("Access-Control-Allow-Origin", "*") // a game's dev server imports it from another port
	}
	body, tag := f.plain, f.sum
	if httpcoding.Accepted(r, "gzip") {
		body, tag = f.gzipped, f.sum+"-gzip"
		h.Set("Content-Encoding", "gzip")
	}
	h.Set("ETag", `"`+tag+`"`)
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(body))
}

// cleanPath is rooted even if a stripped prefix took the leading slash with it.
func cleanPath(r *http.Request) string { return path.Clean("/" + r.URL.Path) }
