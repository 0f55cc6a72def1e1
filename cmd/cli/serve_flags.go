package cli

import (
	"time"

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
	ShutdownTimeout duration `default:"4s" help:"How long SIGTERM may take to save or move the rooms."`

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

type limitFlags struct {
	Connections     count    `default:"10000" help:"Connections to this node."`
	PerAddress      count    `default:"256" help:"Connections from one address. Loopback is exempt."`
	MessageSize     size     `default:"4KiB" help:"One message from a client."`
	MessageRate     count    `default:"120" help:"Messages a second from one client."`
	MessageBurst    count    `default:"240" help:"Messages from one client at once."`
	CommandAhead    count    `default:"60" help:"Ticks by which a command may be early."`
	Requests        count    `default:"16" help:"Requests of one client that wait on a hook or the store."`
	AnswerRate      size     `default:"1MiB" help:"Lists, shapes, joins' snapshots and repeated assets a second for one client, in bursts of four times as much."`
	Name            count    `default:"32" help:"Characters in a player's name."`
	RoomName        count    `default:"64" help:"Characters in a room's name."`
	Chat            count    `default:"500" help:"Characters in a chat line."`
	ChatRate        count    `default:"5" help:"Chat lines a second from one client, in bursts of four times as many."`
	Hello           duration `default:"5s" help:"From connecting to saying hello."`
	Hook            duration `default:"10s" help:"Time for a hook or the store to answer."`
	Ping            duration `default:"3s" help:"Silence before a ping, and between pings."`
	Silence         duration `default:"10s" help:"Silence before a drop."`
	SeatKept        duration `default:"30s" help:"From a drop to losing the seat."`
	EmptyRoom       duration `default:"15s" help:"How long a new room waits for its first player."`
	Unsent          size     `default:"256KiB" help:"Unsent to a client, beyond one snapshot, before its patches are skipped."`
	UnsentFor       duration `default:"30s" help:"Skipping before the client is closed."`
	Backlog         size     `default:"16MiB" help:"Unsent to a client before it is closed at once."`
	Rooms           count    `default:"2000" help:"Rooms on this node."`
	RoomsPerAddress count    `default:"100" help:"Rooms made from one address that still exist, or are under a minute old. Loopback is exempt."`
	Entities        count    `default:"250000" help:"Entities in one room."`
	Spectators      count    `default:"256" help:"Spectators in one room."`
	Roster          count    `default:"100" help:"Seats in a room that tells everyone of each join."`
	Bots            count    `default:"256" help:"Built-in bots on this node."`
	RoomBots        count    `default:"32" help:"Built-in bots in one room."`
	Logs            size     `default:"10GiB" help:"Finished logs kept. The oldest go first."`
}

func (l limitFlags) split() (server.Limits, rooms.Limits) {
	front := server.Limits{
		MessageSize: l.MessageSize.int(), Backlog: l.Backlog.int(),
		Ping: time.Duration(l.Ping), Silence: time.Duration(l.Silence),
		Connections: int(l.Connections), PerAddress: int(l.PerAddress),
		Bots: int(l.Bots), RoomBots: int(l.RoomBots),
	}
	return front, rooms.Limits{
		MessageRate: int(l.MessageRate), MessageBurst: int(l.MessageBurst),
		CommandAhead: int(l.CommandAhead), Requests: int(l.Requests), AnswerRate: l.AnswerRate.int(),
		Name: int(l.Name), RoomName: int(l.RoomName), Chat: int(l.Chat), ChatRate: int(l.ChatRate),
		Hello: time.Duration(l.Hello), Hook: time.Duration(l.Hook),
		SeatKept: time.Duration(l.SeatKept), EmptyRoom: time.Duration(l.EmptyRoom),
		Unsent: l.Unsent.int(), UnsentFor: time.Duration(l.UnsentFor),
		Rooms: int(l.Rooms), Entities: int(l.Entities), Spectators: int(l.Spectators),
		RoomsPerAddress: int(l.RoomsPerAddress), Roster: int(l.Roster), Logs: int64(l.Logs),
	}
}
