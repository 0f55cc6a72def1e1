package server

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"github.com/tickhall/tickhall/rooms"
	"github.com/tickhall/tickhall/rooms/store"
	"github.com/tickhall/tickhall/sim"
)

// Config describes a [Server]. Only Games and Store are required.
type Config struct {
	// Games are what the server runs. Of several rules versions of one game, new rooms use the highest.
	Games []*sim.Game
	// Options holds, by game, a JSON object that is laid over the options of each of its rooms.
	Options map[string]json.RawMessage
	// Presets holds, by game and name, a JSON object of options: a new preset, or changes to one of the game's.
	Presets map[string]map[string]json.RawMessage
	// Queues holds, by game and name, a new queue or one that replaces the game's own.
	Queues map[string]map[string]sim.Queue
	// Store keeps logs and the room directory. The caller closes it after [Server.Shutdown].
	Store store.Store
	// NoResume leaves the store's unfinished rooms alone, for a game whose rules are being edited.
	// The games' modules are then built at the start, and not when a browser first asks for one.
	NoResume bool
	// CrashFile is where the process's fatal errors are noted, so that a room which keeps killing
	// it is set aside. The setting is process-wide: see [runtime/debug.SetCrashOutput].
	CrashFile string
	// PublicURL is where clients reach this node's WebSocket. A cluster needs it.
	PublicURL string

	// Authenticate replaces guest tokens and JWTs. The request is the one that opened the
	// WebSocket, for its headers and cookies; its RemoteAddr is the client's, behind trusted
	// proxies too. A [*rooms.Error] is sent to the client as it is.
	Authenticate func(ctx context.Context, r *http.Request, c rooms.Credentials) (rooms.Identity, error)
	// JWT admits players that the studio's own back end vouches for.
	JWT JWT
	// AdminToken guards [Server.Admin], and is good nowhere else. It must have at least 16 characters.
	// If it is empty, nobody is an admin.
	AdminToken string
	// Hooks connect rooms to the rest of a back end.
	Hooks rooms.Hooks

	// Static is served in place of the built-in pages.
	Static fs.FS
	// Origins are the pages that may connect, besides those on the server's own host name and on
	// localhost: "https://game.example", "*.example.com", "null" for local files and Electron, or "*" for all.
	Origins []string
	// TrustedProxies are the peers whose X-Forwarded-For header is believed.
	TrustedProxies []netip.Prefix
	// NoBots turns off the built-in "bots" request, with which a host fills a room, and the bots that fill a queue's match.
	NoBots bool
	// PortableReader reads sockets with a goroutine each on Linux too, as on other systems and under TLS.
	PortableReader bool

	// Limits are those of the front, and RoomLimits those of the lobby and the rooms.
	Limits     Limits
	RoomLimits rooms.Limits
	// Logger defaults to [slog.Default]. It is written to through a queue, so a slow one holds up no room.
	Logger *slog.Logger
}

func checkPublicURL(address string) error {
	u, err := url.Parse(address)
	if address != "" && (err != nil || u.Scheme != "ws" && u.Scheme != "wss" || u.Hostname() == "" || u.Path == "") {
		return fmt.Errorf("the public URL is %q: give this node's WebSocket address, such as wss://node1.game.example/ws", address)
	}
	return nil
}

// JWT says which tokens are good. A token must have a subject, which becomes the player's
// account, and an expiry. Public keys and a JWKS need an Issuer or an Audience.
type JWT struct {
	// Secret verifies HS256, HS384 and HS512. It must be at least 32 bytes long.
	Secret []byte
	// PublicKeys is one or more PEM blocks: RSA, ECDSA or Ed25519 keys, or certificates.
	PublicKeys []byte
	// ReadPublicKeys is for such keys that change, as in a file, and is used if PublicKeys is empty.
	// It is called at the start, and then at most once a second while tokens come.
	ReadPublicKeys func() ([]byte, error)
	// JWKS is the https address at which an identity provider publishes its keys. It takes the place of public keys.
	JWKS string
	// Issuer, if set, must be the token's.
	Issuer string
	// Audience, if set, must be among the token's "aud", or be the "client_id" of a token that has
	// none. If it is not set, a token that has an "aud" is refused.
	Audience string
	// NameClaim, if set, is the claim that gives the name which other players see.
	NameClaim string
	// Guests admits players without a JWT as well. With no secret, key or JWKS, everyone is a guest.
	Guests bool
}

// Limits bound connections. A zero field means its value in [DefaultLimits].
type Limits struct {
	MessageSize int           // bytes in a message from a client; a hello may hold 16 KiB more
	Backlog     int           // unsent bytes beyond which a client is closed at once
	Ping        time.Duration // of silence before a ping, and between pings
	Silence     time.Duration // before a drop
	Connections int
	PerAddress  int // connections from one address or IPv6 /64; loopback is exempt
	Bots        int // that run in this process
	RoomBots    int // that the "bots" request puts in one room
}

// DefaultLimits returns the limits that apply unless others are given.
func DefaultLimits() Limits {
	return Limits{
		MessageSize: 4 << 10, Backlog: 16 << 20,
		Ping: 3 * time.Second, Silence: 10 * time.Second,
		Connections: 10_000, PerAddress: 256,
		Bots: 256, RoomBots: 32,
	}
}

const (
	maxMessageSize = 16 << 20
	// maxToken is how many bytes a hello may hold beyond MessageSize. Providers put groups and roles into their tokens.
	maxToken = 16 << 10
)

func (l Limits) withDefaults() (Limits, error) {
	d := DefaultLimits()
	l = Limits{
		MessageSize: cmp.Or(l.MessageSize, d.MessageSize), Backlog: cmp.Or(l.Backlog, d.Backlog),
		Ping: cmp.Or(l.Ping, d.Ping), Silence: cmp.Or(l.Silence, d.Silence),
		Connections: cmp.Or(l.Connections, d.Connections), PerAddress: cmp.Or(l.PerAddress, d.PerAddress),
		Bots: cmp.Or(l.Bots, d.Bots), RoomBots: cmp.Or(l.RoomBots, d.RoomBots),
	}
	switch {
	case min(l.MessageSize, l.Backlog, l.Connections, l.PerAddress, l.Bots, l.RoomBots) < 0 || l.Ping < 0:
		return l, fmt.Errorf("a limit is negative in %+v: give a positive value, or 0 for the default", l)
	case l.MessageSize > maxMessageSize:
		return l, fmt.Errorf("the message size limit is %d bytes: it may be at most %d", l.MessageSize, maxMessageSize)
	case l.Silence <= l.Ping:
		return l, fmt.Errorf("the silence limit (%v) must be longer than the ping interval (%v), or no client has time to answer", l.Silence, l.Ping)
	}
	return l, nil
}
