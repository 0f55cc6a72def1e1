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
	"strings"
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

	// validToken is what may stand between two dots of a subject.
	validToken = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	userInfo   = regexp.MustCompile(`[^/,]*@`)
)

// A link is the connection to NATS.
type link struct {
	name string // of the service
	conn *nats.Conn
	js   jetstream.JetStream
	log  *slog.Logger
}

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

func connect(cfg Config) (*link, error) {
	if err := cfg.check(); err != nil {
		return nil, err
	}
	l := &link{name: cmp.Or(cfg.Name, "tickhall"), log: cmp.Or(cfg.Logger, slog.Default())}
	options := []nats.Option{
		nats.Name(l.name),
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
			if err != nil {
				l.log.Warn("disconnected from NATS", "error", err)
			}
		}),
		nats.ReconnectHandler(func(c *nats.Conn) {
			l.log.Info("reconnected to NATS", "server", c.ConnectedAddr())
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			l.log.Warn("NATS reports an error", "error", err)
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
	if l.conn, err = nats.Connect(cfg.URL, options...); err != nil {
		// The error for a malformed URL quotes it, password and all.
		if _, malformed := errors.AsType[*url.Error](err); malformed {
			return nil, errors.New("the NATS URL is malformed: write nats://HOST:PORT, and percent-encode any password")
		}
		return nil, fmt.Errorf("connect to NATS at %s: %w", where, err)
	}
	var major, minor int
	version := l.conn.ConnectedServerVersion()
	if n, _ := fmt.Sscanf(version, "%d.%d", &major, &minor); n == 2 && major == 2 && minor < 11 {
		err = fmt.Errorf("NATS at %s is version %s: 2.11 or later is needed", where, version)
	} else if on, _ := l.conn.ConnectedServerJetStream(); !on && l.conn.ConnectedClusterName() == "" {
		err = fmt.Errorf("NATS at %s runs without JetStream: start it with --jetstream", where)
	} else {
		l.js, err = jetstream.New(l.conn)
	}
	if err != nil {
		l.conn.Close()
		return nil, err
	}
	return l, nil
}

// transient reports whether err is what an election or a lost connection causes.
func transient(err error) bool {
	for _, kind := range []error{
		errAgain, context.DeadlineExceeded, nats.ErrTimeout, nats.ErrNoResponders, nats.ErrDisconnected,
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

// A query selects the last message on a subject, or those on it from Seq on.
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
func (l *link) askLeader(ctx context.Context, stream string, q query) (stored, error) {
	request, err := json.Marshal(q)
	if err != nil {
		return stored{}, err
	}
	reply, err := l.conn.RequestWithContext(ctx, jetstream.DefaultAPIPrefix+"STREAM.MSG.GET."+stream, request)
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
	}
	return stored{}, answer.Error
}

// errRefused says that a subject did not end where publishAfter expected. That
// includes a retry of a message that was in fact stored.
var errRefused = errors.New("the subject has another last message")

// publishAfter stores m only if the last message on its subject is number seq,
// or if there is none and seq is 0.
func (l *link) publishAfter(ctx context.Context, m *nats.Msg, seq uint64) (uint64, error) {
	ack, err := l.js.PublishMsg(ctx, m, jetstream.WithExpectLastSequencePerSubject(seq), jetstream.WithRetryAttempts(0))
	if hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence, jetstream.JSErrCodeStreamWrongLastSequenceConstant) {
		return 0, errRefused
	} else if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}

// partSize is the most data that one message carries.
func (l *link) partSize() int {
	const most, headers = 256 << 10, 512
	return max(headers, min(most, int(l.conn.MaxPayload())-headers))
}

// askForMany sends a request, and passes on the replies while more wants them.
func (l *link) askForMany(ctx context.Context, subject string, request []byte, more func(*nats.Msg) bool) error {
	inbox, err := l.conn.SubscribeSync(l.conn.NewInbox())
	if err != nil {
		return err
	}
	defer inbox.Unsubscribe() //nolint:errcheck // It fails only on a closed connection.
	if err := l.conn.PublishRequest(subject, inbox.Subject, request); err != nil {
		return err
	}
	for {
		if m, err := inbox.NextMsgWithContext(ctx); err != nil || !more(m) {
			return err
		}
	}
}
