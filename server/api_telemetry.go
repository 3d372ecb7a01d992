package server

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"mime"
	"net/http"
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/server/internal/otlp"
)

const (
	protobufType = "application/x-protobuf"
	// maxReports bounds the bodies of telemetry that are unpacked at once.
	maxReports = 2
)

// codeUnsupported is for a type or an encoding that OTLP does not have.
const codeUnsupported proto.Code = "unsupported"

func (c *call) mediaType() string {
	kind, _, _ := mime.ParseMediaType(c.r.Header.Get("Content-Type")) // what cannot be read is neither of the two
	return kind
}

func (s *Server) telemetry(signal string) func(*call) error {
	return func(c *call) error {
		kind, encoding := c.mediaType(), strings.ToLower(c.r.Header.Get("Content-Encoding"))
		if kind != protobufType && kind != "application/json" || encoding != "" && encoding != "identity" && encoding != "gzip" {
			return proto.Errorf(codeUnsupported, "OTLP/HTTP is application/x-protobuf or application/json, with gzip or without; set the exporter's protocol to http/protobuf or http/json")
		} else if c.r.ContentLength > proto.MaxTelemetry {
			return errTelemetryTooLarge
		}
		body, err := readTelemetry(c.r.Body)
		if err != nil {
			return err
		}
		select {
		case s.reports <- struct{}{}:
			defer func() { <-s.reports }()
		case <-c.r.Context().Done():
			return errStopping()
		}
		if encoding == "gzip" {
			unpacked, err := gzip.NewReader(bytes.NewReader(body))
			if err != nil {
				return proto.Errorf(proto.CodeInvalid, "the body is not gzip, as its Content-Encoding says; check the exporter's compression")
			} else if body, err = readTelemetry(unpacked); err != nil {
				return err
			}
		}
		report, err := otlp.Read(signal, body, kind != protobufType)
		if errors.Is(err, otlp.ErrTooMany) {
			return proto.Errorf(proto.CodeTooLarge, "the request is refused, since %v; make the exporter's batches smaller", err)
		} else if err != nil {
			return proto.Errorf(proto.CodeInvalid, "the body is not OTLP %s in %s (%s); check the exporter's endpoint and protocol", signal, kind, proto.Clean(err.Error(), 200))
		} else if err := s.catalog.Report(c.ctx, c.ingest, report); err != nil {
			s.log.Error("cannot store telemetry", "error", err)
			return proto.Errorf(proto.CodeUnreachable, "the server could not use its database; send it again") // which an exporter does, on this status
		}
		c.writeTelemetry(http.StatusOK, nil, struct{}{})
		return nil
	}
}

var errTelemetryTooLarge = proto.Errorf(proto.CodeTooLarge, "the body is over the limit of %d MiB; make the exporter's batches smaller", proto.MaxTelemetry>>20)

func readTelemetry(r io.Reader) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(r, proto.MaxTelemetry+1))
	if len(body) > proto.MaxTelemetry {
		return nil, errTelemetryTooLarge
	} else if err != nil {
		return nil, proto.Errorf(proto.CodeInvalid, "the body is cut short, or its gzip is damaged; send it again")
	}
	return body, nil
}

// writeTelemetry answers in the encoding of the request.
func (c *call) writeTelemetry(status int, protobuf []byte, asJSON any) {
	if c.mediaType() != protobufType {
		c.write(status, asJSON)
		return
	}
	c.w.Header().Set("Content-Type", protobufType)
	c.w.WriteHeader(status)
	_, _ = c.w.Write(protobuf) // fails only if the caller has gone
}

// failTelemetry answers with the google.rpc.Status that OTLP asks for.
func (c *call) failTelemetry(e *proto.Error) {
	const invalidArgument, resourceExhausted, unavailable, unauthenticated = 3, 8, 14, 16
	status, code := statusOf(e.Code), invalidArgument
	switch status {
	case http.StatusInternalServerError, http.StatusServiceUnavailable:
		status, code = http.StatusServiceUnavailable, unavailable
	case http.StatusRequestEntityTooLarge, http.StatusTooManyRequests:
		code = resourceExhausted
	case http.StatusUnauthorized, http.StatusForbidden:
		code = unauthenticated
		c.w.Header().Set("WWW-Authenticate", "Bearer")
	}
	c.writeTelemetry(status, otlp.Status(code, e.Message), struct {
		Code    int    `json:"code"`
		Message string `json:"message"`
	}{code, e.Message})
}
