package seawallotel

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"
	"sync"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/internal/series"
	"github.com/seawall-go/seawall/feed"
)

const scope = "github.com/seawall-go/seawall/adapter/seawallotel"

// ExportMetrics exports the metrics of an engine or a fleet through provider, until stop is called. A nil
// provider means the global one.
//
// Latency is recorded as each attempt ends, with the caller's context, so it can have exemplars. A fleet
// sees no attempts, so it has no latency here. The rest is read from the source when it is collected.
func ExportMetrics(source feed.Source, provider metric.MeterProvider) (stop func() error, err error) {
	meter := cmp.Or(provider, otel.GetMeterProvider()).Meter(scope)
	var (
		observed    []*observedFamily
		instruments []metric.Observable
		latencies   durations
	)
	for _, f := range series.Of(source) {
		name, help, unit := otelName(f.Name), metric.WithDescription(f.Help), metric.WithUnit(string(f.Unit))
		var instrument metric.Observable
		switch f.Kind {
		case series.Counter:
			instrument, err = meter.Int64ObservableCounter(name, help, unit)
		case series.Sum:
			instrument, err = meter.Int64ObservableUpDownCounter(name, help, unit)
		case series.Gauge:
			instrument, err = meter.Float64ObservableGauge(name, help, unit)
		case series.Histogram:
			latencies.histogram, err = meter.Float64Histogram(name, help, unit, metric.WithExplicitBucketBoundaries(series.Bounds()...))
		}
		if err != nil {
			return nil, fmt.Errorf("seawallotel: %w", err)
		}
		if instrument != nil {
			observed, instruments = append(observed, &observedFamily{Family: f, instrument: instrument}), append(instruments, instrument)
		}
	}

	registration, err := meter.RegisterCallback(func(_ context.Context, observer metric.Observer) error {
		report := feed.Sample(source)
		for _, f := range observed {
			f.observe(observer, report)
		}
		return nil
	}, instruments...)
	if err != nil {
		return nil, fmt.Errorf("seawallotel: %w", err)
	}
	eng, ok := source.(*seawall.Engine)
	if !ok {
		return registration.Unregister, nil
	}
	unhook := eng.Hook(latencies.record)
	return func() error {
		unhook()
		return registration.Unregister()
	}, nil
}

// otelName turns "seawall_command_cache_hits_total" into "seawall.command.cache_hits".
func otelName(name string) string {
	return strings.Replace(strings.TrimSuffix(strings.TrimSuffix(name, "_total"), "_seconds"), "_", ".", 2)
}

// An observedFamily is a family that is read on collection.
//
// Most series of a family that is split by a second label stay at zero, and the SDK merges an instrument's series
// beyond a limit. So such a series is left out until it is first above zero.
type observedFamily struct {
	series.Family
	instrument metric.Observable

	mu    sync.Mutex                             // readers can collect at the same time
	shown map[labelValues][]metric.ObserveOption // the attributes of each series in the last collection
}

type labelValues [series.MaxLabels]string

func (f *observedFamily) observe(observer metric.Observer, report *feed.Report) {
	f.mu.Lock()
	defer f.mu.Unlock()
	shown := make(map[labelValues][]metric.ObserveOption, len(f.shown))
	for p := range f.Points(report) {
		var key labelValues
		copy(key[:], p.Labels)
		options, known := f.shown[key]
		unused := !known && p.Value == 0 && f.Split && len(f.Labels) > 1
		if unused || math.IsInf(p.Value, 0) { // an exporter to JSON fails on infinity
			continue
		}
		if !known {
			options = f.attributes(p)
		}
		shown[key] = options
		switch instrument := f.instrument.(type) {
		case metric.Int64Observable:
			observer.ObserveInt64(instrument, int64(p.Value), options...)
		case metric.Float64Observable:
			observer.ObserveFloat64(instrument, p.Value, options...)
		}
	}
	f.shown = shown
}

func (f *observedFamily) attributes(p *series.Point) []metric.ObserveOption {
	attributes := make([]attribute.KeyValue, len(f.Labels))
	for i, name := range f.Labels {
		attributes[i] = attribute.String(name, p.Labels[i])
	}
	return []metric.ObserveOption{metric.WithAttributes(attributes...)}
}
