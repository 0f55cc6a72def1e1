package cli

import (
	"math"
	"reflect"

	"github.com/alecthomas/kong"

	"github.com/tickhall/tickhall/net/server"
	"github.com/tickhall/tickhall/rooms"
)

// serveCmd is the one table of serve's settings: each field is a flag, a variable and a key of
// the config file. The tag `path` makes a value in that file relative to it, and `secret` keeps
// a value out of all output.
type serveCmd struct {
	Addr            string   `default:"127.0.0.1:7360" help:"Where players connect. Use :7360 for every interface."`
	AdminAddr       string   `default:"127.0.0.1:7361" help:"Where the monitor, metrics and admin API listen, or \"off\"."`
	AdminToken      string   `secret:"" placeholder:"TOKEN" help:"The admin's token, of 16 characters or more. With none, one is generated into the data folder."`
	Data            string   `path:"" default:"./tickhall-data" help:"The folder for logs, rooms and keys."`
	Config          string   `placeholder:"FILE" help:"A TOML file with any of these settings, and games' options."`
	Check           bool     `help:"Check the settings, print them and exit."`
	Dev             bool     `help:"Resume no rooms at the start, for a game whose rules are being edited."`
	Static          string   `path:"" placeholder:"DIR" help:"Serve this folder in place of the built-in pages."`
	Bots            bool     `default:"true" negatable:"" help:"Let a room's host fill it with the game's bots."`
	PortableReader  bool     `help:"Read sockets with a goroutine each on Linux too."`
	ShutdownTimeout duration `default:"8s" help:"How long SIGTERM may take to save or move the rooms."`

	LogLevel  string `default:"info" enum:"debug,info,warn,error" help:"debug, info, warn or error."`
	LogFormat string `default:"text" enum:"text,json" help:"text or json."`

	TLSCert        string    `group:"Facing the internet" name:"tls-cert" path:"" placeholder:"FILE" help:"A PEM certificate chain. It is read again when it changes."`
	TLSKey         string    `group:"Facing the internet" name:"tls-key" path:"" placeholder:"FILE" help:"Its PEM private key."`
	Origins        []string  `group:"Facing the internet" placeholder:"ORIGIN" help:"Pages that may connect, besides this host's and localhost's: https://game.example, *.example.com or *."`
	TrustedProxies []network `group:"Facing the internet" placeholder:"CIDR" help:"Proxies whose X-Forwarded-For is believed."`

	JWTSecret    string `group:"Identity" name:"jwt-secret" secret:"" placeholder:"SECRET" help:"Admit players with a JWT signed by this secret, of 32 bytes or more."`
	JWTPublicKey string `group:"Identity" name:"jwt-public-key" path:"" placeholder:"FILE" help:"Admit players with a JWT that a key in this PEM file verifies. It is read again when it changes."`
	JWTJWKS      string `group:"Identity" name:"jwt-jwks" placeholder:"URL" help:"Admit players with a JWT that a key at this JWKS address verifies."`
	JWTIssuer    string `group:"Identity" name:"jwt-issuer" placeholder:"ISS" help:"The issuer that a JWT must name."`
	JWTAudience  string `group:"Identity" name:"jwt-audience" placeholder:"AUD" help:"The audience that a JWT must name. Without it, a JWT that names any is refused."`
	JWTNameClaim string `group:"Identity" name:"jwt-name-claim" placeholder:"CLAIM" help:"The claim that gives the name which other players see."`
	JWTGuests    bool   `group:"Identity" name:"jwt-guests" help:"Admit guests too, though JWTs are set up."`

	NATS         string `group:"Cluster" name:"nats" secret:"" placeholder:"URL" help:"Join the cluster on these NATS servers, separated by commas."`
	PublicURL    string `group:"Cluster" placeholder:"URL" help:"Where clients reach this node, such as wss://node1.game.example/ws."`
	NATSCreds    string `group:"Cluster" name:"nats-creds" path:"" placeholder:"FILE" help:"A NATS credentials file."`
	NATSCA       string `group:"Cluster" name:"nats-ca" path:"" placeholder:"FILE" help:"The PEM authority that signed the NATS servers' certificates."`
	NATSCert     string `group:"Cluster" name:"nats-cert" path:"" placeholder:"FILE" help:"A PEM client certificate for NATS."`
	NATSKey      string `group:"Cluster" name:"nats-key" path:"" placeholder:"FILE" help:"Its PEM private key."`
	NATSName     string `group:"Cluster" name:"nats-name" default:"tickhall" help:"The cluster's name, so that several can share NATS."`
	NATSReplicas int    `group:"Cluster" name:"nats-replicas" placeholder:"N" help:"Copies of each stream. By default 3, or 1 on a single server."`
	NATSStreams  int    `group:"Cluster" name:"nats-streams" placeholder:"N" help:"Streams to spread the logs over, when the cluster is first made."`

	Limits limitFlags `embed:"" prefix:"limits-" group:"Limits"`
}

// limitFlags has a field of the same name for each field of server.Limits and rooms.Limits, which hold the defaults.
type limitFlags struct {
	Connections     count    `default:"${Connections}" help:"Connections to this node."`
	PerAddress      count    `default:"${PerAddress}" help:"Connections from one address. Loopback is exempt."`
	MessageSize     size     `default:"${MessageSize}" help:"One message from a client. A hello may hold 16KiB more."`
	MessageRate     count    `default:"${MessageRate}" help:"Messages a second from one client."`
	MessageBurst    count    `default:"${MessageBurst}" help:"Messages from one client at once."`
	CommandAhead    count    `default:"${CommandAhead}" help:"Ticks by which a command may be early."`
	Requests        count    `default:"${Requests}" help:"Requests of one client that wait on a hook or the store."`
	AnswerRate      size     `default:"${AnswerRate}" help:"Lists, shapes, joins' snapshots and repeated assets a second for one client, in bursts of four times as much."`
	Name            count    `default:"${Name}" help:"Characters in a player's name."`
	RoomName        count    `default:"${RoomName}" help:"Characters in a room's name."`
	Chat            count    `default:"${Chat}" help:"Characters in a chat line."`
	ChatRate        count    `default:"${ChatRate}" help:"Chat lines a second from one client, in bursts of four times as many."`
	Hello           duration `default:"${Hello}" help:"From connecting to saying hello."`
	Hook            duration `default:"${Hook}" help:"Time for a hook or the store to answer."`
	Ping            duration `default:"${Ping}" help:"Silence before a ping, and between pings."`
	Silence         duration `default:"${Silence}" help:"Silence before a drop."`
	SeatKept        duration `default:"${SeatKept}" help:"From a drop to losing the seat."`
	Arrival         duration `default:"${Arrival}" help:"How long the players whom a queue has matched get to enter their room."`
	EmptyRoom       duration `default:"${EmptyRoom}" help:"How long a new room waits for its first player."`
	Unsent          size     `default:"${Unsent}" help:"Unsent to a client, beyond one snapshot, before its patches are skipped."`
	UnsentFor       duration `default:"${UnsentFor}" help:"Skipping before the client is closed."`
	Backlog         size     `default:"${Backlog}" help:"Unsent to a client before it is closed at once."`
	Rooms           count    `default:"${Rooms}" help:"Rooms on this node."`
	RoomsPerAddress count    `default:"${RoomsPerAddress}" help:"Rooms made from one address that still exist, or are under a minute old. Loopback is exempt."`
	Entities        count    `default:"${Entities}" help:"Entities in one room."`
	Spectators      count    `default:"${Spectators}" help:"Spectators in one room."`
	Party           count    `default:"${Party}" help:"Players in a party."`
	Roster          count    `default:"${Roster}" help:"Seats in a room that tells everyone of each join."`
	Bots            count    `default:"${Bots}" help:"Built-in bots on this node."`
	RoomBots        count    `default:"${RoomBots}" help:"Built-in bots in one room."`
	Logs            size     `default:"${Logs}" help:"Finished logs kept. The oldest go first."`
}

// pair calls f with each of l's fields and its namesake.
func (l *limitFlags) pair(front *server.Limits, inRooms *rooms.Limits, f func(name string, flag, limit reflect.Value)) {
	for field, flag := range reflect.ValueOf(l).Elem().Fields() {
		limit := reflect.ValueOf(front).Elem().FieldByName(field.Name)
		if !limit.IsValid() {
			limit = reflect.ValueOf(inRooms).Elem().FieldByName(field.Name)
		}
		f(field.Name, flag, limit)
	}
}

// limitDefaults gives the flags their defaults.
func limitDefaults() kong.Vars {
	vars, front, inRooms := kong.Vars{}, server.DefaultLimits(), rooms.DefaultLimits()
	new(limitFlags).pair(&front, &inRooms, func(name string, flag, limit reflect.Value) {
		flag.SetInt(limit.Int())
		vars[name] = flag.Interface().(interface{ written() string }).written()
	})
	return vars
}

func (l limitFlags) split() (front server.Limits, inRooms rooms.Limits) {
	l.pair(&front, &inRooms, func(_ string, flag, limit reflect.Value) {
		n := flag.Int()
		if limit.OverflowInt(n) { // a size, where an int has 32 bits
			n = math.MaxInt32
		}
		limit.SetInt(n)
	})
	return front, inRooms
}
