package proto

import (
	"errors"
	"fmt"
)

// Code names a kind of failure, or the reason that a stream ended.
type Code string

// Why a request failed.
const (
	CodeFailed          Code = "failed"
	CodeInvalid         Code = "invalid"         // the request is malformed
	CodeNotFound        Code = "not_found"       // missing, or hidden from the caller
	CodeExists          Code = "exists"          // the name is taken
	CodeDenied          Code = "denied"          // the caller lacks a capability
	CodeUnauthenticated Code = "unauthenticated" // a bad credential or code
	CodeTooLarge        Code = "too_large"       // past a stated limit
	CodeRefused         Code = "refused"         // stopped by a guard
	CodeUnreachable     Code = "unreachable"     // the daemon, server or machine does not answer
	CodeTimeout         Code = "timeout"
	CodeProtocol        Code = "protocol"     // the two sides share no protocol level
	CodeNoTeam          Code = "no_team"      // the command needs a team, and there is none
	CodeSuspended       Code = "suspended"    // the pane refuses remote input
	CodeChanged         Code = "changed"      // what was being answered is no longer what the pane asks
	CodeDraft           Code = "draft"        // the input would join a half-typed line
	CodeBusy            Code = "busy"         // the pane is not at a shell's prompt
	CodeRateLimited     Code = "rate_limited" // too many bad credentials came from this address
	CodeRemoved         Code = "removed"      // the machine was removed from its team
	CodeUnverified      Code = "unverified"   // a signature, a pinned key or an audit log does not check out
	CodeNotTrusted      Code = "not_trusted"  // the request holds a field that only the daemon sets, such as an author
	CodeNotShared       Code = "not_shared"   // the chat no longer shows the conversation that was shared
)

// Why a stream ended.
const (
	CodeDetached      Code = "detached" // the caller asked
	CodeExited        Code = "exited"   // the pane's program ended
	CodeClosed        Code = "closed"   // the pane was closed
	CodeStopped       Code = "stopped"  // the daemon was stopped on purpose
	CodeAccessRevoked Code = "access_revoked"
	CodeAccessExpired Code = "access_expired"
)

// Error is a failure that travels. Its message is one line that says what happened and what to do.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an Error.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// AsError returns err in the form that travels: the code of the Error inside it, or CodeFailed.
func AsError(err error) *Error {
	if err == nil {
		return nil
	}
	return &Error{Code: CodeOf(err), Message: err.Error()}
}

// CodeOf returns the code of the Error inside err, CodeFailed for any other error, and "" for nil.
func CodeOf(err error) Code {
	if err == nil {
		return ""
	}
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return CodeFailed
}
