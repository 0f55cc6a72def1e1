package client

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/coder/websocket"

	"github.com/tickhall/tickhall/internal/wire"
)

// An Error is the server's refusal of a request or a command, or its reason for putting the client out of a room.
// To errors.Is, two are the same if their codes are. docs/protocol.md lists the codes.
type Error struct {
	Code    string
	Message string

	redirect *wire.Redirect
}

func (e *Error) Error() string {
	if e.Message == "" {
		return e.Code
	}
	return e.Message + " (" + e.Code + ")"
}

// Is reports whether target is an Error with the same code.
func (e *Error) Is(target error) bool {
	t, ok := target.(*Error)
	return ok && t.Code == e.Code
}

// The server's errors that programs most often act on.
var (
	ErrUnauthorized  error = &Error{Code: wire.CodeUnauthorized}
	ErrNotFound      error = &Error{Code: wire.CodeNotFound}
	ErrFull          error = &Error{Code: wire.CodeFull}
	ErrLocked        error = &Error{Code: wire.CodeLocked}
	ErrUnavailable   error = &Error{Code: wire.CodeUnavailable}
	ErrResumeRefused error = &Error{Code: wire.CodeResumeRefused}
	// ErrTooLarge is for a request or a command that is more than the server takes in one message. It was not sent.
	ErrTooLarge   error = &Error{Code: wire.CodeTooLarge}
	ErrKicked     error = &Error{Code: wire.LeftKicked}
	ErrRoomClosed error = &Error{Code: wire.LeftClosed}
	ErrNotLeader  error = &Error{Code: wire.CodeNotLeader}
	// ErrCancelled and ErrPartyChanged end a search: another member cancelled it, or someone joined or left the party.
	ErrCancelled    error = &Error{Code: wire.EndedCancelled}
	ErrPartyChanged error = &Error{Code: wire.EndedPartyChanged}
)

// The client's own errors.
var (
	// ErrClosed follows [Client.Close], and ErrLeft follows [Room.Leave].
	ErrClosed = errors.New("the client is closed")
	ErrLeft   = errors.New("the client has left the room")
	// ErrLinkLost means that a connection ended, so that a request may or may not have taken effect.
	ErrLinkLost = errors.New("the link was lost")
	// ErrBacklog means that too many commands are unacknowledged, or that too much was received and never read.
	ErrBacklog = errors.New("the backlog is full")
)

var (
	errMoved    = errors.New("the client has moved to another node")
	errSilent   = errors.New("the server is silent")
	errNoJWT    = errors.New("getting a JWT")
	errProtocol = errors.New("the server broke the protocol")
)

// A CloseError is the close code and reason with which a server ended a connection.
type CloseError struct {
	Code   int
	Reason string
}

func (e *CloseError) Error() string {
	return fmt.Sprintf("the server closed the connection with code %d %q", e.Code, e.Reason)
}

// passing reports whether trying again may help.
func passing(err error) bool {
	if errors.Is(err, errNoJWT) {
		return true
	}
	if closed, ok := errors.AsType[*CloseError](err); ok {
		switch websocket.StatusCode(closed.Code) {
		case wire.CloseLeft, wire.CloseRefused, websocket.StatusProtocolError, websocket.StatusUnsupportedData:
			return false
		case wire.CloseError:
			// A hello that a stalled network made late, for one, is no fault of the client's.
			code, _, _ := strings.Cut(closed.Reason, ":")
			return slices.Contains([]string{wire.CodeTimeout, wire.CodeLimit, wire.CodeRateLimit, wire.CodeTooSlow}, code)
		}
	}
	if refusal, ok := errors.AsType[*Error](err); ok {
		switch refusal.Code {
		case wire.CodeUnavailable, wire.CodeTimeout, wire.CodeLimit, wire.CodeRateLimit, wire.CodeTooSlow, wire.CodeInternal:
			return true
		}
		return false
	}
	return !errors.Is(err, errProtocol) && !errors.Is(err, ErrBacklog)
}
