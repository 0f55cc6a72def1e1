package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tickhall/tickhall/internal/storage"
)

const (
	// attemptWait is how long one request may take. A request to a server that
	// has died is never answered, so waiting longer only delays the next try.
	attemptWait = time.Second
	// operationWait is how long one of the store's methods keeps trying.
	operationWait = 5 * time.Second
)

var (
	// errUnreachable marks an operation that ran out of time. A write that
	// ends so may or may not have happened.
	errUnreachable = errors.New("NATS is unavailable")
	// errAgain marks an answer that is likely to be different in a moment.
	errAgain = errors.New("not ready")
	// errFull marks a write that NATS has no space for, until logs are pruned.
	errFull = errors.New("NATS is full")

	// validToken is what may stand between two dots of a subject.
	validToken = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	userInfo   = regexp.MustCompile(`[^/,]*@`)
)

// A connection is a service's connection to NATS.
type connection struct {
	name string // of the service
	conn *nats.Conn
	js   jetstream.JetStream
	log  *slog.Logger

	// drops counts the times that the connection was lost.
	drops atomic.Uint64
	// A node listens on these. In a program that only reads logs they are nil.
	needsRepair chan struct{} // a stream or the settings may be missing
	needsSpace  chan string   // this stream is full, or with "" NATS as a whole
}

// signal leaves a value for a channel's listener, unless one is waiting already.
func signal[T any](c chan<- T, value T) {
	select {
	case c <- value:
	default:
	}
}

func (c *connection) askForRepair() { signal(c.needsRepair, struct{}{}) }

func (c Config) check() error {
	switch {
	case strings.Trim(c.URL, ", ") == "":
		return errors.New("no NATS URL: give one such as nats://127.0.0.1:4222")
	case c.Name != "" && !validToken.MatchString(c.Name):
		return fmt.Errorf("the service name %q must be 1 to 64 ASCII letters, digits, hyphens and underscores", c.Name)
	case c.Replicas < 0 || c.Replicas > 5:
		return fmt.Errorf("NATS keeps 1 to 5 replicas, not %d", c.Replicas)
	case c.Streams < 0 || c.Streams > maxStreams:
		return fmt.Errorf("a service has 1 to %d streams, not %d", maxStreams, c.Streams)
	case (c.Cert == "") != (c.Key == ""):
		return errors.New("a NATS client certificate and its key go together: give both")
	}
	return nil
}

func connect(cfg Config) (*connection, error) {
	if err := cfg.check(); err != nil {
		return nil, err
	}
	c := &connection{name: cmp.Or(cfg.Name, "tickhall"), log: cmp.Or(cfg.Logger, slog.Default())}
	options := []nats.Option{
		nats.Name(c.name),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		// All of these are short, to be on another server before the lease ends.
		nats.ReconnectWait(100 * time.Millisecond),
		nats.ReconnectJitter(100*time.Millisecond, 100*time.Millisecond),
		nats.PingInterval(500 * time.Millisecond),
		nats.MaxPingsOutstanding(2),
		nats.FlusherTimeout(attemptWait),
		// Callers retry, so a buffer would only hold requests that nobody awaits.
		nats.ReconnectBufSize(-1),
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			c.drops.Add(1)
			if err != nil {
				c.log.Warn("disconnected from NATS", "error", err)
			}
		}),
		nats.ReconnectHandler(func(conn *nats.Conn) {
			c.log.Info("reconnected to NATS", "server", conn.ConnectedAddr())
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			c.log.Warn("NATS reports an error", "error", err)
		}),
	}
	if cfg.Credentials != "" {
		options = append(options, nats.UserCredentials(cfg.Credentials))
	}
	if cfg.CA != "" {
		options = append(options, nats.RootCAs(cfg.CA))
	}
	if cfg.Cert != "" {
		options = append(options, nats.ClientCert(cfg.Cert, cfg.Key))
	}

	where := userInfo.ReplaceAllString(cfg.URL, "")
	var err error
	if c.conn, err = nats.Connect(cfg.URL, options...); err != nil {
		// The error for a malformed URL quotes it, password and all.
		if _, malformed := errors.AsType[*url.Error](err); malformed {
			return nil, errors.New("the NATS URL is malformed: write nats://HOST:PORT, and percent-encode any password")
		}
		return nil, fmt.Errorf("connect to NATS at %s: %w", where, err)
	}
	var major, minor int
	version := c.conn.ConnectedServerVersion()
	if n, _ := fmt.Sscanf(version, "%d.%d", &major, &minor); n == 2 && major == 2 && minor < 11 {
		err = fmt.Errorf("NATS at %s is version %s: 2.11 or later is needed", where, version)
	} else if on, _ := c.conn.ConnectedServerJetStream(); !on && c.conn.ConnectedClusterName() == "" {
		err = fmt.Errorf("NATS at %s runs without JetStream: start it with --jetstream", where)
	} else {
		c.js, err = jetstream.New(c.conn)
	}
	if err != nil {
		c.conn.Close()
		return nil, err
	}
	return c, nil
}

// JetStream error codes that the client library does not name.
const (
	codeAccountFull      jetstream.ErrorCode = 10002
	codeNoPeers          jetstream.ErrorCode = 10005
	codeServerFull       jetstream.ErrorCode = 10023
	codeCannotReserve    jetstream.ErrorCode = 10047
	codeNotClustered     jetstream.ErrorCode = 10074
	codeStoreFailed      jetstream.ErrorCode = 10077
	codeMaxBytesRequired jetstream.ErrorCode = 10113
)

func hasCode(err error, codes ...jetstream.ErrorCode) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, api.ErrorCode)
}

// transient reports whether err passes by itself, as after an election or a lost connection.
func transient(err error) bool {
	for _, kind := range []error{
		errAgain, errFull, context.DeadlineExceeded, nats.ErrTimeout, nats.ErrNoResponders, nats.ErrDisconnected,
		nats.ErrReconnectBufExceeded, nats.ErrConnectionReconnecting, jetstream.ErrNoStreamResponse,
	} {
		if errors.Is(err, kind) {
			return true
		}
	}
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		return api.Code == http.StatusTooManyRequests ||
			api.Code >= http.StatusInternalServerError && !hasCode(err, codeNotClustered,
				jetstream.JSErrCodeJetStreamNotEnabledForAccount)
	}
	_, network := errors.AsType[*net.OpError](err)
	return network
}

// retry calls attempt until it gives something other than a transient error,
// for at most operationWait.
func retry(ctx context.Context, attempt func(context.Context) error) error {
	deadline := time.Now().Add(operationWait)
	wait := attemptWait
	for pause := time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		if err := ctx.Err(); err != nil {
			return err
		}
		limited, cancel := context.WithTimeout(ctx, wait)
		err := attempt(limited)
		if limited.Err() != nil {
			wait = 2 * attemptWait // NATS may only be slow, and haste would add to its load.
		}
		cancel()
		if err == nil || !transient(err) {
			return err
		}
		if errors.Is(err, nats.ErrReconnectBufExceeded) {
			err = nats.ErrDisconnected // That is what it means when there is no buffer.
		}
		if !sleep(ctx, pause) {
			return fmt.Errorf("%w: %w (%w)", errUnreachable, err, ctx.Err())
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%w: %w", errUnreachable, err)
		}
	}
}

// persist repeats an operation for as long as NATS is unavailable and ctx lasts.
func persist(ctx context.Context, operation func(context.Context) error) error {
	for {
		if err := operation(ctx); !errors.Is(err, errUnreachable) || ctx.Err() != nil {
			return err
		}
	}
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// A stored is a message in a stream.
type stored struct {
	Seq    uint64    `json:"seq"`
	Header []byte    `json:"hdrs"`
	Data   []byte    `json:"data"`
	Time   time.Time `json:"time"`
}

// A query selects the last message on a subject, those on it from Seq on, or
// with no subject the message at Seq.
type query struct {
	Last     string `json:"last_by_subj,omitempty"`
	Next     string `json:"next_by_subj,omitempty"`
	Seq      uint64 `json:"seq,omitempty"`
	Batch    int    `json:"batch,omitempty"`
	MaxBytes int    `json:"max_bytes,omitempty"`
}

// askLeader reads one message from a stream's leader, or gives
// storage.ErrNotFound. The client library's own reads go to any replica, which
// may not yet hold a write that was acknowledged.
func (c *connection) askLeader(ctx context.Context, stream string, q query) (stored, error) {
	request, err := json.Marshal(q)
	if err != nil {
		return stored{}, err
	}
	reply, err := c.conn.RequestWithContext(ctx, jetstream.DefaultAPIPrefix+"STREAM.MSG.GET."+stream, request)
	if err != nil {
		return stored{}, err
	}
	var answer struct {
		Error   *jetstream.APIError `json:"error"`
		Message stored              `json:"message"`
	}
	switch err := json.Unmarshal(reply.Data, &answer); {
	case err != nil:
		return stored{}, fmt.Errorf("read from the stream %s: %w", stream, err)
	case answer.Error == nil:
		return answer.Message, nil
	case answer.Error.ErrorCode == jetstream.JSErrCodeMessageNotFound:
		return stored{}, storage.ErrNotFound
	case answer.Error.ErrorCode == jetstream.JSErrCodeStreamNotFound && c.needsRepair != nil:
		c.askForRepair()
		return stored{}, fmt.Errorf("%w: %w", errAgain, answer.Error)
	}
	return stored{}, answer.Error
}

// errRefused says that a subject did not end where publishAfter expected. That
// includes a retry of a message that was in fact stored.
var errRefused = errors.New("the subject has another last message")

// publishAfter stores m only if the last message on its subject is number seq,
// or if there is none and seq is 0.
func (c *connection) publishAfter(ctx context.Context, m *nats.Msg, seq uint64) (uint64, error) {
	seq, err := c.publish(ctx, m, jetstream.WithExpectLastSequencePerSubject(seq))
	if hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence, jetstream.JSErrCodeStreamWrongLastSequenceConstant) {
		return 0, errRefused
	}
	return seq, err
}

// publish makes one attempt to store m, and returns its sequence in its stream.
func (c *connection) publish(ctx context.Context, m *nats.Msg, options ...jetstream.PublishOpt) (uint64, error) {
	ack, err := c.js.PublishMsg(ctx, m, append(options, jetstream.WithRetryAttempts(0))...)
	switch {
	case err == nil:
		return ack.Sequence, nil
	case hasCode(err, codeAccountFull, codeServerFull):
		signal(c.needsSpace, "")
		return 0, fmt.Errorf("%w: %w", errFull, err)
	}
	return 0, err
}

// partSize is the most data that one message carries.
func (c *connection) partSize() int {
	const most, headers = 256 << 10, 512
	return max(headers, min(most, int(c.conn.MaxPayload())-headers))
}

// askForMany sends a request, and passes on the replies while more wants them.
func (c *connection) askForMany(ctx context.Context, subject string, request []byte, more func(*nats.Msg) bool) error {
	inbox, err := c.conn.SubscribeSync(c.conn.NewInbox())
	if err != nil {
		return err
	}
	defer inbox.Unsubscribe() //nolint:errcheck // It fails only on a closed connection.
	if err := c.conn.PublishRequest(subject, inbox.Subject, request); err != nil {
		return err
	}
	for {
		if m, err := inbox.NextMsgWithContext(ctx); err != nil || !more(m) {
			return err
		}
	}
}
