package seawallotel

import (
	"context"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/stream"
)

// durations records each attempt's latency, since OpenTelemetry has no histogram that is read on collection.
type durations struct {
	histogram metric.Float64Histogram
	options   sync.Map     // of []metric.RecordOption, by command, so that recording allocates nothing
	stored    atomic.Int64 // commands come and go, so options is emptied now and then
}

func (d *durations) record(ctx context.Context, e stream.Event) {
	// A stream's outcome has the latency of its beginning, which counts however the stream ended.
	if answered := e.Kind.Has(stream.Executed) || e.Streamed; !answered || e.Latency == 0 {
		return
	}
	options, ok := d.options.Load(e.Command)
	if !ok {
		if d.stored.Add(1)%(2*limit.Commands) == 0 {
			d.options.Clear()
		}
		options = []metric.RecordOption{metric.WithAttributes(attribute.String("command", e.Command))}
		d.options.Store(e.Command, options)
	}
	d.histogram.Record(ctx, e.Latency.Seconds(), options.([]metric.RecordOption)...)
}
