package seawallotel

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/stream"
)

// notes are the kinds that say more about an outcome.
const notes = stream.Slow | stream.Shed | stream.Retry | stream.Hedge | stream.Limited | stream.Local | stream.Overrun |
	stream.Broken | stream.Late

// MarkSpans adds an event to the span in the caller's context for each attempt, fallback and cache hit in
// eng, until stop is called. They are events, not attributes, because one span can make many calls.
//
// It starts no spans and leaves a span's status alone, since the caller may have an answer to the error.
func MarkSpans(eng *seawall.Engine) (stop func()) { return eng.Hook(mark) }

func mark(ctx context.Context, e stream.Event) {
	span := trace.SpanFromContext(ctx)
	if !span.IsRecording() {
		return
	}
	command := attribute.String("seawall.command", e.Command)
	if e.Kind.Has(stream.Outcomes) {
		span.AddEvent("seawall.attempt", trace.WithAttributes(attemptAttributes(command, &e)...))
	}
	if kind := e.Kind & (stream.FallbackSuccess | stream.FallbackFailure | stream.FallbackRejected); kind != 0 {
		result := strings.TrimPrefix(kind.String(), "fallback_")
		span.AddEvent("seawall.fallback", trace.WithAttributes(command, attribute.String("seawall.fallback.result", result)))
	}
	if e.Kind.Has(stream.CacheHit) {
		span.AddEvent("seawall.cache_hit", trace.WithAttributes(command))
	}
}

func attemptAttributes(command attribute.KeyValue, e *stream.Event) []attribute.KeyValue {
	attributes := append(make([]attribute.KeyValue, 0, 5), command,
		attribute.String("seawall.outcome", (e.Kind&stream.Outcomes).String()), attribute.Int("seawall.attempt", int(e.Attempt)))
	if e.Latency > 0 {
		attributes = append(attributes, attribute.Float64("seawall.duration", e.Latency.Seconds()))
	}
	if e.Cause != "" {
		attributes = append(attributes, attribute.String("seawall.cause", e.Cause))
	}
	if e.Kind.Has(stream.Rejected | stream.Shed) {
		attributes = append(attributes, attribute.String("seawall.priority", e.Priority.String()))
	}
	if e.Streamed {
		attributes = append(attributes, attribute.Bool("seawall.stream", true))
	}
	if e.Kind.Has(stream.Injected) {
		attributes = append(attributes, attribute.Bool("seawall.drill", true))
	}
	for note := range (e.Kind & notes).Each() {
		attributes = append(attributes, attribute.Bool("seawall."+note.String(), true))
	}
	return attributes
}
