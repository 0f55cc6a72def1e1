package directory

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/tickhall/tickhall/internal/storage"
)

// A Promise is the value of a matchmaking key. It names one room, and counts the
// seats in it that no joiner has been sent to yet.
type Promise struct {
	Room string `json:"room"`
	Node string `json:"node"` // where to create the room if it is not there yet; "" if it must be
	Left int    `json:"left"`
	At   int64  `json:"at"` // Unix milliseconds

	// New says that the room's ID has just been picked, so the directory need not be asked for it.
	New bool `json:"-"`

	// placed marks one that only counts the room to its node, and promises no seat.
	placed bool
}

// PromiseLasts is how long a promised seat is kept from other joiners.
const PromiseLasts = 3 * time.Second

// Fresh reports whether the promise is younger than d.
func (p Promise) Fresh(d time.Duration) bool { return since(p.At) < d }

// NameKey is the key for the room of a game that has that name. Keyboards
// differ in how they compose accents, so the name is normalised.
func NameKey(game, name string) string { return "name/" + game + "/" + norm.NFC.String(name) }

// KindKey is the key for the room of a kind that is being filled.
func KindKey(kind string) string { return "kind/" + kind }

// keyOf is the one key that may name a room.
func keyOf(e storage.Room) string {
	if e.Name != "" {
		return NameKey(e.Rules.Game, e.Name)
	}
	return KindKey(ReadCard(e).Kind)
}

// ReadKey gives the zero Promise, at revision 0, for a key that is not there.
func (d *Directory) ReadKey(ctx context.Context, key string) (p Promise, revision uint64, err error) {
	value, revision, err := d.store.Key(ctx, key)
	if errors.Is(err, storage.ErrNotFound) {
		return p, 0, nil
	}
	if err == nil && json.Unmarshal([]byte(value), &p) != nil {
		p = Promise{} // it names no room, and the next one replaces it
	}
	return p, revision, err
}

// WriteKey replaces a key at a revision, or gives storage.ErrConflict.
func (d *Directory) WriteKey(ctx context.Context, key string, p Promise, revision uint64) error {
	_, err := d.store.PutKey(ctx, key, string(encode(p)), revision)
	return err
}

// dropKey deletes a room's key if it still names the room. One left behind
// misleads nobody, since a key counts only while its room does.
func (d *Directory) dropKey(ctx context.Context, e storage.Room) {
	for key := keyOf(e); ; {
		p, revision, err := d.ReadKey(ctx, key)
		if err != nil || p.Room != e.ID || !errors.Is(d.store.DeleteKey(ctx, key, revision), storage.ErrConflict) {
			return
		}
	}
}

// restoreName gives a room its name back in a store that has lost it, unless another room has it by now.
func (d *Directory) restoreName(ctx context.Context, e storage.Room) error {
	if e.Name == "" {
		return nil
	}
	if err := d.WriteKey(ctx, keyOf(e), Promise{Room: e.ID}, 0); !errors.Is(err, storage.ErrConflict) {
		return err
	}
	return nil
}
