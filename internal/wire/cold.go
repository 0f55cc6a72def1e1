package wire

import (
	"fmt"
	"strings"

	"github.com/tickhall/tickhall/internal/pack"
)

// A Request asks for one result or one error, which carries the same ID.
type Request struct {
	ID     uint64
	Method string
	Params pack.Raw // never empty; decode it with pack.Unmarshal
}

// AppendRequest appends a request. The parameters may be nil.
func AppendRequest(b []byte, id uint64, method string, params any) ([]byte, error) {
	return pack.Append(appendText(pack.AppendUint(Begin(b, OpRequest, 3), id), method), params)
}

// ReadRequest reads a request.
func (m *Message) ReadRequest() (Request, error) {
	m.Expect(3, 3)
	r := Request{ID: m.Count(), Method: m.String(), Params: m.Raw()}
	return r, m.Done()
}

// AppendResult appends the answer to a request. The value may be nil.
func AppendResult(b []byte, id uint64, value any) ([]byte, error) {
	return pack.Append(pack.AppendUint(Begin(b, OpResult, 2), id), value)
}

// ReadResult reads the answer to a request.
func (m *Message) ReadResult() (id uint64, value pack.Raw, err error) {
	m.Expect(2, 2)
	id, value = m.Count(), m.Raw()
	return id, value, m.Done()
}

// An Error is the refusal of a request.
type Error struct {
	Code     string
	Message  string
	Redirect *Redirect // with CodeRedirect
}

// Errorf makes an Error.
func Errorf(code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// AppendError appends the refusal of a request.
func AppendError(b []byte, id uint64, e *Error) []byte {
	n := 3
	if e.Redirect != nil {
		n++
	}
	b = appendText(appendText(pack.AppendUint(Begin(b, OpError, n), id), e.Code), e.Message)
	if e.Redirect != nil {
		b, _ = pack.Append(b, e.Redirect) // a struct of strings always encodes
	}
	return b
}

// ReadError reads the refusal of a request.
func (m *Message) ReadError() (id uint64, refusal *Error, err error) {
	m.Expect(3, 4)
	id = m.Count()
	refusal = &Error{Code: m.String(), Message: m.String()}
	if m.N == 4 {
		if data := m.Raw(); refusal.Code == CodeRedirect {
			m.Fail(pack.Unmarshal(data, &refusal.Redirect))
		}
	}
	return id, refusal, m.Done()
}

// AppendNotice appends a message that answers no request.
func AppendNotice(b []byte, name string, value any) ([]byte, error) {
	return pack.Append(appendText(Begin(b, OpNotice, 2), name), value)
}

// ReadNotice reads a notice.
func (m *Message) ReadNotice() (name string, value pack.Raw, err error) {
	m.Expect(2, 2)
	name, value = m.String(), m.Raw()
	return name, value, m.Done()
}

// appendText is for text from hooks and games, which a client must be able to read whatever it holds.
func appendText(b []byte, s string) []byte {
	return pack.AppendString(b, strings.ToValidUTF8(s, "\uFFFD"))
}

// The codes of errors, of commands' refusals and at the start of close reasons. Hooks may add their own.
const (
	CodeBadRequest    = "bad_request"    // parameters of the wrong shape, or not allowed in this state
	CodeMalformed     = "malformed"      // not a message of this protocol
	CodeProtocol      = "protocol"       // a protocol version that the server does not speak
	CodeRules         = "rules"          // a rules version that the room does not run
	CodeUnknownMethod = "unknown_method" // also an unknown call
	CodeUnauthorized  = "unauthorized"   // credentials missing, wrong or expired
	CodeForbidden     = "forbidden"      // not this client's right, or refused by a hook
	CodeNotFound      = "not_found"      // game, preset, room, player or asset
	CodeBadName       = "bad_name"       // a name or a room's name
	CodeBadChat       = "bad_chat"
	CodeBadOptions    = "bad_options"
	CodeBadParams     = "bad_params" // of a join
	CodeNameTaken     = "name_taken" // of a room
	CodeFull          = "full"
	CodeLocked        = "locked"
	CodeNotLeader     = "not_leader"  // of the party
	CodeInRoom        = "in_room"     // leave it first
	CodeNotInRoom     = "not_in_room" // join one first
	CodeNotHost       = "not_host"
	CodeNotReady      = "not_ready" // too few players, or some not ready
	CodeWrongPhase    = "wrong_phase"
	CodeResumeRefused = "resume_refused" // the seat is gone for good
	CodeRedirect      = "redirect"
	CodeUnavailable   = "unavailable" // for now: try again
	CodeLimit         = "limit"       // too many rooms, connections or open requests
	CodeRateLimit     = "rate_limit"
	CodeTooLarge      = "too_large"
	CodeTooSlow       = "too_slow" // the client did not read
	CodeTimeout       = "timeout"
	CodeInternal      = "internal"

	CodeBadCommand = "bad_command" // unknown type, or a value of the wrong type or out of range
	CodeTooEarly   = "too_early"   // a command's tick is too far ahead
	CodeRefused    = "refused"     // by the game's handler
)
