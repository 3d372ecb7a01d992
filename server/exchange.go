package server

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/purserhq/purser/proto"
)

// read decodes the request's body into v.
func (c *call) read(v any) error {
	body, err := io.ReadAll(http.MaxBytesReader(c.w, c.r.Body, proto.MaxRequest))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return proto.Errorf(proto.CodeTooLarge, "the request is over the limit of %d KiB; send less at once", proto.MaxRequest>>10)
	}
	if err != nil {
		return proto.Errorf(proto.CodeInvalid, "the request was cut short; send it again")
	}
	if err := json.Unmarshal(body, v); err != nil {
		return proto.Errorf(proto.CodeInvalid, "the request is malformed (%s); send one JSON object", proto.Clean(err.Error(), 200))
	}
	return nil
}

// answer reports success. It returns nil, for a handler to return in turn.
func (c *call) answer(v any) error {
	c.write(http.StatusOK, v)
	return nil
}

func (c *call) fail(e *proto.Error) {
	if e.Code == proto.CodeUnauthenticated {
		c.w.Header().Set("WWW-Authenticate", "Bearer")
	}
	c.write(statusOf(e.Code), proto.Failure{Error: e})
}

func (c *call) write(status int, v any) {
	header := c.w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	c.w.WriteHeader(status)
	_ = json.NewEncoder(c.w).Encode(v) // fails only if the caller has gone
}

// explain returns what a caller is told of err. The details of a fault go to the log alone.
func (s *Server) explain(r route, err error) *proto.Error {
	if refusal, ok := errors.AsType[*proto.Error](err); ok {
		s.log.Debug("refused", "method", r.method, "route", r.path, "code", refusal.Code)
		return refusal
	}
	if s.life.Err() != nil {
		return errStopping()
	}
	s.log.Error("request failed", "method", r.method, "route", r.path, "error", err)
	return proto.Errorf(proto.CodeFailed, "the server could not use its database; try again, or ask its owner to read its log")
}

func errStopping() *proto.Error {
	return proto.Errorf(proto.CodeUnreachable, "the server is stopping; try again when it is back")
}

func statusOf(code proto.Code) int {
	switch code {
	case proto.CodeInvalid:
		return http.StatusBadRequest
	case proto.CodeUnauthenticated:
		return http.StatusUnauthorized
	case proto.CodeDenied:
		return http.StatusForbidden
	case proto.CodeNotFound:
		return http.StatusNotFound
	case proto.CodeExists:
		return http.StatusConflict
	case proto.CodeTooLarge:
		return http.StatusRequestEntityTooLarge
	case proto.CodeUnreachable:
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}
