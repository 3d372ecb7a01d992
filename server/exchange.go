package server

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/server/internal/store"
)

// read decodes the request's body into each of into. A field that the first lacks is refused: passing
// over a misspelt or newer one could give more than was meant.
func (c *call) read(into ...any) error {
	body, err := io.ReadAll(http.MaxBytesReader(c.w, c.r.Body, proto.MaxRequest))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return proto.Errorf(proto.CodeTooLarge, "the request is over the limit of %d KiB; send less at once", proto.MaxRequest>>10)
	}
	if err != nil {
		return proto.Errorf(proto.CodeInvalid, "the request was cut short; send it again")
	}
	for i, v := range into {
		decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, []byte("\ufeff"))))
		if i == 0 {
			decoder.DisallowUnknownFields()
		}
		if err = decoder.Decode(v); err == nil && decoder.More() {
			err = errors.New("more follows the object")
		}
		if err != nil {
			return proto.Errorf(proto.CodeInvalid, "the request is malformed (%s); send one JSON object, with the fields that this server's release knows", proto.Clean(err.Error(), 200))
		}
	}
	return nil
}

// readWithCaps is read for a body whose "caps" go to caps. By itself access.Caps skips names that it
// does not know, which here would do something other than was asked.
func (c *call) readWithCaps(v any, caps *access.Caps) (err error) {
	var names struct {
		Caps []string `json:"caps"`
	}
	if err := c.read(v, &names); err != nil || names.Caps == nil {
		return err
	}
	if *caps, err = access.ParseCaps(strings.Join(names.Caps, ",")); err != nil {
		return proto.Errorf(proto.CodeInvalid, "%v", err)
	}
	return nil
}

func (c *call) query(name string) string { return c.r.URL.Query().Get(name) }

// number reads a parameter that counts something; 0 if it is absent.
func (c *call) number(name string) (uint64, error) {
	n, err := strconv.ParseUint(cmp.Or(c.query(name), "0"), 10, 64)
	if err != nil {
		return 0, proto.Errorf(proto.CodeInvalid, "%s must be a whole number; give one like %[1]s=100", name)
	}
	return n, nil
}

// answer reports success, unless there is an error. It returns that, for a handler to return in turn.
func (c *call) answer(v any, err error) error {
	if err == nil {
		c.write(http.StatusOK, v)
	}
	return err
}

// stamp tells the caller the server's time.
func (c *call) stamp() {
	c.w.Header().Set(proto.HeaderNow, c.clock.Now().UTC().Format(time.RFC3339Nano))
}

func (c *call) fail(e *proto.Error) {
	if statusOf(e.Code) == http.StatusUnauthorized {
		c.w.Header().Set("WWW-Authenticate", "Bearer")
	}
	c.write(statusOf(e.Code), proto.Failure{Error: e})
}

func (c *call) write(status int, v any) {
	c.stamp()
	header := c.w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	c.w.WriteHeader(status)
	_ = json.NewEncoder(c.w).Encode(v) // fails only if the caller has gone
}

// explain returns what a caller is told of err. The details of a fault go to the log alone.
// A database that fails is as a server that is away, so that callers go on trying.
func (s *Server) explain(r route, err error) *proto.Error {
	if refusal, ok := errors.AsType[*proto.Error](err); ok {
		s.log.Debug("refused", "method", r.method, "route", r.path, "code", refusal.Code)
		return refusal
	}
	if s.life.Err() != nil {
		return errStopping()
	}
	s.log.Error("request failed", "method", r.method, "route", r.path, "error", err)
	if store.Full(err) {
		return proto.Errorf(proto.CodeFailed, "the disk of the server's database is full, so nothing was changed; ask its owner to free some space")
	}
	return proto.Errorf(proto.CodeUnreachable, "the server could not use its database; try again, or ask its owner to read its log")
}

func errStopping() *proto.Error {
	return proto.Errorf(proto.CodeUnreachable, "the server is stopping; try again when it is back")
}

func statusOf(code proto.Code) int {
	switch code {
	case proto.CodeInvalid:
		return http.StatusBadRequest
	case proto.CodeUnauthenticated, proto.CodeMalformedToken, proto.CodeForeignToken, proto.CodeAccessExpired:
		return http.StatusUnauthorized
	case proto.CodeDenied, proto.CodeAccessRevoked, proto.CodeClaimed:
		return http.StatusForbidden
	case proto.CodeNotFound:
		return http.StatusNotFound
	case codeUnsupported:
		return http.StatusUnsupportedMediaType
	case proto.CodeExists, proto.CodeRefused, proto.CodeBusy, proto.CodeSuspended:
		return http.StatusConflict
	case proto.CodeRemoved:
		return http.StatusGone
	case proto.CodeRateLimited:
		return http.StatusTooManyRequests
	case proto.CodeTooLarge:
		return http.StatusRequestEntityTooLarge
	case proto.CodeUnreachable:
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}
