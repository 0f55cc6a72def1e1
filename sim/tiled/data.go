package tiled

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"compress/zlib"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/klauspost/compress/zstd"

	"github.com/tickhall/tickhall/entity/fixed"
)

// strip is one row of a chunk. A layer keeps its strips in reading order, so that the gaps of an
// infinite map cost nothing.
type strip struct {
	x, y int32
	gids []uint32
}

// minStrip is the number of cells that take as much memory as a strip itself.
const minStrip = 8

// countCells refuses a map that claims too many cells, before any are decoded.
func (p *parser) countCells(layers []fileLayer) error {
	for _, f := range layers {
		if err := p.countCells(f.layers); err != nil {
			return err
		}
		for _, c := range f.chunks {
			if f.Type != "tilelayer" || f.noData {
				break
			}
			if c.Width < 0 || c.Height < 0 {
				return fmt.Errorf("layer %q: its size of %d by %d cells is negative", f.Name, c.Width, c.Height)
			}
			cells := int64(max(c.Width, minStrip)) * int64(c.Height)
			if cells > int64(maxCells-p.cells) {
				return fmt.Errorf("layer %q: its %d by %d cells take the map past the limit of %d in all layers", f.Name, c.Width, c.Height, maxCells)
			}
			p.cells += int(cells)
		}
	}
	return nil
}

func (p *parser) readTiles(l *Layer, f *fileLayer) error {
	switch {
	case f.noData:
		l.unread = l.error(errors.New(`it has no "data"`))
	case !slices.Contains([]string{"", "csv", "base64"}, f.Encoding):
		l.unread = l.error(fmt.Errorf("the encoding %q is not supported: choose CSV or Base64 in the map's properties", f.Encoding))
	case f.Encoding == "base64" && !slices.Contains([]string{"", "zlib", "gzip", "zstd"}, f.Compression):
		l.unread = l.error(fmt.Errorf("the compression %q is not supported: choose zlib, gzip or Zstandard in the map's properties", f.Compression))
	}
	if l.Err = l.unread; l.unread != nil {
		return nil
	}
	for _, c := range f.chunks {
		gids, err := p.decodeChunk(l, f, &c)
		if err != nil {
			return err
		}
		for y := c.Y; len(gids) > 0; y, gids = y+1, gids[c.Width:] {
			l.strips = append(l.strips, strip{c.X, y, gids[:c.Width]})
		}
	}
	slices.SortFunc(l.strips, func(a, b strip) int { return cmp.Or(cmp.Compare(a.y, b.y), cmp.Compare(a.x, b.x)) })
	var last uint32
	for i, s := range l.strips {
		if i > 0 && l.strips[i-1].y == s.y && l.strips[i-1].end() > int(s.x) {
			return l.cellError(int(s.x), int(s.y), errors.New("two chunks hold this cell"))
		}
		for j, gid := range s.gids {
			if gid&^flips == 0 {
				s.gids[j] = 0
				continue
			}
			if l.TileCount++; gid == last {
				continue
			}
			last = gid
			t, _ := p.tilesets.tile(gid)
			if t == nil {
				return l.cellError(int(s.x)+j, int(s.y), errNoTileset)
			}
			if l.Err == nil && t.err != nil {
				l.Err = l.cellError(int(s.x)+j, int(s.y), t.err)
			}
		}
	}
	return nil
}

func (s *strip) end() int { return int(s.x) + len(s.gids) }

// decodeChunk returns the GIDs of exactly as many cells as a chunk claims.
func (p *parser) decodeChunk(l *Layer, f *fileLayer, c *fileChunk) (gids []uint32, err error) {
	corner := fixed.V(c.X, c.Y)
	for _, cell := range []fixed.Vec{corner, corner.Add(fixed.V(c.Width, c.Height))} {
		if err := checkRange(l.offset, l.offset.Add(times(cell, p.space.cell())), cell); err != nil {
			return nil, l.error(err)
		}
	}
	want := int(c.Width) * int(c.Height)
	switch f.Encoding {
	case "":
		gids = c.gids
	case "csv":
		gids, err = decodeCSV(c.text, want)
	default:
		gids, err = p.decodeBase64(c.text, f.Compression, want)
	}
	switch {
	case err == nil && len(gids) == want:
		return gids, nil
	case len(gids) > want || errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return nil, l.cellError(int(c.X), int(c.Y), fmt.Errorf("the data that starts here has more than its %d by %d cells", c.Width, c.Height))
	case err == nil:
		err = fmt.Errorf("the data ends here, after %d of its %d by %d cells", len(gids), c.Width, c.Height)
	}
	width := max(int(c.Width), 1)
	return nil, l.cellError(int(c.X)+len(gids)%width, int(c.Y)+len(gids)/width, err)
}

// decodeCSV stops at one more cell than is wanted. With an error it returns the cells before it.
func decodeCSV(text []byte, want int) ([]uint32, error) {
	text = bytes.TrimSpace(text)
	gids := make([]uint32, 0, min(want, len(text)/2+1))
	for len(text) > 0 && len(gids) <= want {
		var field []byte
		field, text, _ = bytes.Cut(text, []byte(","))
		field = bytes.TrimSpace(field)
		gid, err := strconv.ParseUint(string(field), 10, 32)
		if err != nil {
			return gids, fmt.Errorf("%.20q is not the number of a tile", field)
		}
		gids = append(gids, uint32(gid))
	}
	return gids, nil
}

func (p *parser) decodeBase64(text []byte, compression string, want int) ([]uint32, error) {
	data, err := base64.StdEncoding.AppendDecode(nil, bytes.Join(bytes.Fields(text), nil))
	if err != nil {
		return nil, fmt.Errorf("the data that starts here is damaged: %w", err)
	}
	if compression != "" {
		if data, err = p.inflater.inflate(data, compression, 4*(want+1)); err != nil {
			return nil, fmt.Errorf("the %s data that starts here is damaged: %w", compression, err)
		}
	}
	if len(data)%4 != 0 {
		return nil, errors.New("the data that starts here is damaged: it does not have four bytes for each cell")
	}
	gids := make([]uint32, len(data)/4)
	for i := range gids {
		gids[i] = binary.LittleEndian.Uint32(data[4*i:])
	}
	return gids, nil
}

// inflater keeps its decoders from one chunk to the next, since each is far larger than a chunk.
type inflater struct {
	zlib io.ReadCloser
	gzip gzip.Reader
	zstd *zstd.Decoder
}

// inflate gives no more than limit bytes, whatever the data holds.
func (f *inflater) inflate(data []byte, compression string, limit int) (out []byte, err error) {
	out = make([]byte, 0, limit)
	var r io.Reader
	switch src := bytes.NewReader(data); {
	case compression == "zstd":
		if f.zstd == nil {
			// With these options the decoder starts no goroutine, and writes only within out.
			if f.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true)); err != nil {
				return nil, err
			}
		}
		return f.zstd.DecodeAll(data, out)
	case compression == "gzip":
		r, err = &f.gzip, f.gzip.Reset(src)
	case f.zlib == nil:
		f.zlib, err = zlib.NewReader(src)
		r = f.zlib
	default:
		r, err = f.zlib, f.zlib.(zlib.Resetter).Reset(src, nil)
	}
	for err == nil && len(out) < limit {
		var n int
		n, err = r.Read(out[len(out):limit])
		out = out[:len(out)+n]
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return out, err
}

func (f *inflater) close() {
	if f.zstd != nil {
		f.zstd.Close()
	}
}
