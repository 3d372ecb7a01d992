package server

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploghttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	otellog "go.opentelemetry.io/otel/log"
	"go.opentelemetry.io/otel/metric"
	sdklog "go.opentelemetry.io/otel/sdk/log"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/purserhq/purser/proto"
)

func (p person) ingestToken(team bool) proto.IngestToken {
	return must(ask[proto.IngestToken](p.api(), http.MethodPost, proto.RouteIngestTokens, proto.IngestRequest{Name: fmt.Sprint("team-", team), Team: team}))
}

func (f *fixture) report(route, token, kind, encoding, body string) page {
	request := must(http.NewRequest(http.MethodPost, f.http.URL+route, strings.NewReader(body)))
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {kind}, "Content-Encoding": {encoding}}
	response, err := http.DefaultClient.Do(request)
	check(f.t, err)
	defer response.Body.Close()
	return page{status: response.StatusCode, header: response.Header, body: string(must(io.ReadAll(response.Body)))}
}

func zipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	must(io.WriteString(w, text))
	must(0, w.Close())
	return b.String()
}

// apiRequest is Claude Code's event for one call, as its documentation has it.
func apiRequest(session, who string, sequence int) string {
	text := func(key, value string) string {
		return fmt.Sprintf(`{"key":%q,"value":{"stringValue":%q}},`, key, value)
	}
	return `{"resourceLogs":[{"resource":{"attributes":[` + text("host.name", "ci") + text("purser.member", who) + `{"key":"service.name","value":{"stringValue":"claude-code"}}]},
		"scopeLogs":[{"logRecords":[{"timeUnixNano":"0","body":{"stringValue":"claude_code.api_request"},"attributes":[` + text("session.id", session) + text("model", "big") + text("prompt", "hush-hush") +
		text("input_tokens", "10") + `{"key":"output_tokens","value":{"intValue":"3"}},{"key":"cost_usd","value":{"doubleValue":0.25}},{"key":"later","value":{"arrayValue":{}}},
		{"key":"event.sequence","value":{"intValue":` + fmt.Sprint(sequence) + `}}]},{"body":{"stringValue":"hush-hush"}}]}]}]}`
}

func totals(rows []proto.UsageRow) string {
	return names(rows, func(r proto.UsageRow) string {
		return fmt.Sprintf("%s%s%s:%d/%d/%d/%g", r.Person, r.Machine, r.Model, r.InputTokens, r.OutputTokens, r.CacheReadTokens, r.CostUSD)
	})
}

func TestTelemetryJoinsByIDAndCountsNothingTwice(t *testing.T) {
	f := newStillFixture(t)
	cam := f.keeper("cam", "lab")
	own, anns, team := cam.ingestToken(false).Token, f.ann.ingestToken(false).Token, f.ann.ingestToken(true).Token
	send := func(token, body string) {
		t.Helper()
		for encoding, body := range map[string]string{"": body, "gzip": zipped(body)} {
			got := f.report(proto.RouteLogs, token, "application/json; charset=utf-8", encoding, body)
			same(t, fmt.Sprint(got.status, got.body), "200{}\n")
		}
	}
	part := f.session("joined", "x")
	send(own, apiRequest(part.Session.NativeID, "ann", 1))
	early := cam.sessions("machine=ci").Sessions[0]
	same(t, fmt.Sprint(early.Harness, early.Holds, early.Resumable, early.Person, totals(cam.usage("by=model"))), "claudetelemetryfalsecambig:10/3/0/0.25")
	refused(t, failure(dial(t, cam.api(), ofSession(proto.RouteSessionNative, early.ID))), proto.CodeRefused, "only from telemetry")

	cam.host().shelf().add(part)
	send(own, apiRequest(part.Session.NativeID, "", 1))
	send(team, apiRequest(part.Session.NativeID, "", 2))
	send(anns, apiRequest(part.Session.NativeID, "cam", 3)) // which is not hers to add to
	same(t, cam.titles("")+totals(cam.usage("by=machine")), "joinedlab:100/0/0/0.5")

	send(team, apiRequest("s2", "CAM", 1))
	send(team, apiRequest("s3", "zoe@example.com", 1))
	same(t, cam.sessions("").Total, 2)
	same(t, totals(f.ann.usage("by=person")), "ann:10/3/0/0.25 zoe@example.com:10/3/0/0.25")
	same(t, f.ann.sessions("person=Zoe@example.com").Total+len(f.ann.usage("person=Zoe@example.com&machine=ci")), 2)
	refused(t, failure(ask[proto.SessionPage](f.as(team), http.MethodGet, proto.RouteSessions, nil)), proto.CodeUnauthenticated)
	must(f.ann.setActive("cam", false))
	same(t, f.report(proto.RouteLogs, own, "application/json", "", "{}").status, http.StatusUnauthorized)
	f.stop()
	stored := []byte(f.stored())
	if bytes.Contains(stored, []byte("hush")) || strings.Contains(f.log.String(), "hush") || !bytes.Contains(stored, []byte("zoe@")) {
		t.Error("an attribute that is not on the list was kept, or one that is was not")
	}
	f.start()
}

func TestABadTelemetryBodyGetsOTLPsStatus(t *testing.T) {
	f := newFixture(t)
	const asJSON = "application/json"
	token, vast := f.ann.ingestToken(false).Token, strings.Repeat(" ", proto.MaxTelemetry+1)
	for _, c := range []struct {
		kind, encoding, body string
		want                 int
	}{
		{asJSON, "", "\ufeff{}\r\n", 200}, {protobufType, "", "", 200}, {protobufType, "gzip", zipped("\x12\x01x"), 200},
		{asJSON, "", "", 400}, {asJSON, "", `{"resourceLogs":`, 400}, {asJSON, "", `[]`, 400}, {asJSON, "", `{"resourceLogs":7}`, 400}, {asJSON, "gzip", "{}", 400},
		{asJSON, "gzip", zipped("{}")[:15], 400}, {protobufType, "", "{}", 400}, {protobufType, "", "\x0a\xff\xff\xff\xff\x0f", 400}, {protobufType, "", "\x08\x01", 400},
		{asJSON, "", vast, 413}, {asJSON, "gzip", zipped(vast), 413}, {protobufType, "", strings.Repeat("\x0a\x00", 600_000), 413},
		{asJSON, "", `{"resourceLogs":[` + strings.Repeat("{},", 1_100_000) + `{}]}`, 413}, {"text/plain", "", "{}", 415}, {asJSON, "br", "{}", 415},
	} {
		got, kind := f.report(proto.RouteLogs, token, c.kind, c.encoding, c.body), strings.Replace(c.kind, "text/plain", asJSON, 1)
		if got.status != c.want || got.header.Get("Content-Type") != kind || c.want != 200 && !strings.Contains(got.body, "; ") {
			t.Errorf("%s %s %.30q: %d, as %s: %q", c.kind, c.encoding, c.body, got.status, got.header.Get("Content-Type"), got.body)
		}
	}
	same(t, f.report(proto.RouteLogs, "wrong", protobufType, "", "").body[:3], "\x08\x10\x12")
}

func TestTheOpenTelemetrySDKsExporters(t *testing.T) {
	f := newFixture(t)
	ctx, headers := t.Context(), map[string]string{"Authorization": "Bearer " + f.ann.ingestToken(false).Token}
	// Each request is delivered twice, as after an answer that was lost.
	twice := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := must(io.ReadAll(r.Body))
		for _, to := range []http.ResponseWriter{httptest.NewRecorder(), w} {
			r.Body = io.NopCloser(bytes.NewReader(body))
			f.server.ServeHTTP(to, r)
		}
	}))
	defer twice.Close()
	res := resource.NewSchemaless(attribute.String("service.name", "claude-code"), attribute.String("host.name", "ci"))

	logs := sdklog.NewLoggerProvider(sdklog.WithResource(res), sdklog.WithProcessor(sdklog.NewBatchProcessor(must(otlploghttp.New(ctx,
		otlploghttp.WithEndpointURL(twice.URL+proto.RouteLogs), otlploghttp.WithHeaders(headers), otlploghttp.WithCompression(otlploghttp.GzipCompression))))))
	for i := range 2 {
		var r otellog.Record
		r.SetTimestamp(time.Now().Add(time.Duration(i)))
		r.AddAttributes(attribute.String("session.id", "one"), attribute.String("model", "logged"), attribute.Int("input_tokens", 7), attribute.Float64("cost_usd", 0.5))
		logs.Logger("test").Emit(ctx, r)
	}
	check(t, logs.Shutdown(ctx))

	for session, kind := range map[string]metricdata.Temporality{"delta": metricdata.DeltaTemporality, "running": metricdata.CumulativeTemporality, "one": metricdata.DeltaTemporality} {
		meters := sdkmetric.NewMeterProvider(sdkmetric.WithResource(res), sdkmetric.WithReader(sdkmetric.NewPeriodicReader(must(otlpmetrichttp.New(ctx,
			otlpmetrichttp.WithEndpointURL(twice.URL+proto.RouteMetrics), otlpmetrichttp.WithHeaders(headers),
			otlpmetrichttp.WithTemporalitySelector(func(sdkmetric.InstrumentKind) metricdata.Temporality { return kind }))))))
		of := metric.WithAttributes(attribute.String("session.id", session), attribute.String("model", session), attribute.String("type", "output"))
		for range 3 {
			must(meters.Meter("test").Int64Counter("claude_code.token.usage")).Add(ctx, 5, of)
			must(meters.Meter("test").Float64Counter("claude_code.cost.usage")).Add(ctx, 0.125, of)
			check(t, meters.ForceFlush(ctx))
		}
		check(t, meters.Shutdown(ctx))
	}

	traces := sdktrace.NewTracerProvider(sdktrace.WithResource(res), sdktrace.WithBatcher(must(otlptracehttp.New(ctx,
		otlptracehttp.WithEndpointURL(twice.URL+proto.RouteTraces), otlptracehttp.WithHeaders(headers)))))
	for _, operation := range []string{"invoke_agent", "chat"} {
		_, span := traces.Tracer("test").Start(ctx, operation, trace.WithAttributes(attribute.String("gen_ai.conversation.id", "two"), attribute.String("gen_ai.operation.name", operation),
			attribute.String("gen_ai.request.model", "traced"), attribute.Int("gen_ai.usage.input_tokens", 30), attribute.Int("gen_ai.usage.cache_read.input_tokens", 20)))
		span.End()
	}
	check(t, errors.Join(traces.ForceFlush(ctx), traces.Shutdown(ctx)))
	same(t, totals(f.ann.usage("by=model")), "delta:0/15/0/0.375 logged:14/0/0/1 running:0/15/0/0.375 traced:10/0/20/0")
}
