package seawallotel_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallhttp"
	"github.com/seawall-go/seawall/adapter/seawallotel"
	"github.com/seawall-go/seawall/adapter/seawallprom"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/fleet"
	"github.com/seawall-go/seawall/lastgood"
)

// A rig is an engine that reports to the real SDK.
type rig struct {
	t      testing.TB
	eng    *seawall.Engine
	reader *sdkmetric.ManualReader
	stop   func() error
}

func newRig(t testing.TB) *rig {
	r := &rig{t: t, reader: sdkmetric.NewManualReader(), eng: seawall.New(&seawall.Options{
		Bulkheads: map[string]seawall.BulkheadConfig{"db": {MaxConcurrent: 5}}, Logger: slog.New(slog.DiscardHandler),
	})}
	t.Cleanup(r.eng.Close)
	t.Cleanup(seawallotel.MarkSpans(r.eng))
	var err error
	r.stop, err = seawallotel.ExportMetrics(r.eng, sdkmetric.NewMeterProvider(sdkmetric.WithReader(r.reader)))
	require.NoError(t, err)
	return r
}

// trace runs work under a span, and returns that span's events, each as its name and attributes.
func (r *rig) trace(work func(context.Context)) (events []map[string]any) {
	spans := tracetest.NewSpanRecorder()
	ctx, span := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)).Tracer("test").Start(r.t.Context(), "request")
	work(ctx)
	span.End()
	for _, event := range spans.Ended()[0].Events() {
		found := map[string]any{"name": event.Name}
		for _, a := range event.Attributes {
			found[strings.TrimPrefix(string(a.Key), "seawall.")] = a.Value.AsInterface()
		}
		events = append(events, found)
	}
	return events
}

func (r *rig) scopes() []metricdata.ScopeMetrics {
	var collected metricdata.ResourceMetrics
	require.NoError(r.t, r.reader.Collect(r.t.Context(), &collected))
	return collected.ScopeMetrics
}

// collect returns each series under the name that Prometheus would give it. A histogram's value is its count.
func (r *rig) collect() map[string]float64 {
	found := map[string]float64{}
	for _, scope := range r.scopes() {
		for _, m := range scope.Metrics {
			put := func(suffix string, attributes attribute.Set, value float64) {
				found[strings.ReplaceAll(m.Name, ".", "_")+suffix+"{"+attributes.Encoded(attribute.DefaultEncoder())+"}"] = value
			}
			switch data := m.Data.(type) {
			case metricdata.Sum[int64]:
				suffix := map[bool]string{true: "_total"}[data.IsMonotonic]
				for _, p := range data.DataPoints {
					put(suffix, p.Attributes, float64(p.Value))
				}
			case metricdata.Gauge[float64]:
				for _, p := range data.DataPoints {
					put("", p.Attributes, p.Value)
				}
			case metricdata.Histogram[float64]:
				for _, p := range data.DataPoints {
					put("_seconds", p.Attributes, float64(p.Count))
				}
			}
		}
	}
	return found
}

func taking(took time.Duration, err error) func(context.Context) (int, error) {
	return func(context.Context) (int, error) {
		time.Sleep(took)
		return 1, err
	}
}

// streams makes three that answer after 250 ms. One ends well, one breaks, and the caller of the last leaves.
func (r *rig) streams(ctx context.Context) {
	chat := r.eng.MustDefine("chat", seawall.Config{MaxStreams: 5})
	for _, end := range []error{nil, io.ErrUnexpectedEOF, context.Canceled} {
		ctx, leave := context.WithCancel(ctx)
		call, err := chat.Begin(ctx)
		require.NoError(r.t, err)
		time.Sleep(250 * time.Millisecond)
		require.NoError(r.t, call.Answer(nil))
		time.Sleep(time.Minute)
		if errors.Is(end, context.Canceled) {
			leave()
		}
		_ = call.End(end)
		leave()
	}
}

// lateStaleAndShed makes a call that is answered late, one that a drill makes stale, and one that is shed, all under ctx.
func (r *rig) lateStaleAndShed(ctx context.Context) {
	model := r.eng.MustDefine("model", seawall.Config{Role: seawall.Client})
	for range 100 {
		_, _ = seawall.Do(r.t.Context(), model, taking(time.Millisecond, nil))
	}
	_, err := seawall.Do(ctx, model, taking(20*time.Second, nil))
	require.NoError(r.t, err)

	prices := r.eng.MustDefine("prices", seawall.Config{})
	answers := lastgood.New[string, int](prices, nil)
	_, _ = answers.Do(r.t.Context(), "tea", taking(time.Millisecond, nil))
	require.NoError(r.t, prices.Configure(seawall.Config{InjectErrors: 100, InjectDelay: time.Millisecond}))
	_, _ = answers.Do(ctx, "tea", taking(0, nil))

	mail := r.eng.MustDefine("mail", seawall.Config{MaxConcurrent: 1})
	_ = mail.Run(r.t.Context(), func(context.Context) error {
		_, _ = seawall.Do(seawall.WithPriority(ctx, seawall.PriorityLow), mail, taking(0, nil))
		time.Sleep(time.Millisecond)
		return nil
	})
}

func TestInstrumentsHaveUnitsAndOnlyWhatCannotBeAddedIsAGauge(t *testing.T) {
	r := newRig(t)
	_, _ = seawall.Do(t.Context(), r.eng.MustDefine("a", seawall.Config{Bulkhead: "db"}), taking(time.Millisecond, nil))
	var gauges []string
	for _, m := range r.scopes()[0].Metrics {
		// An exporter to Prometheus would add any other unit to the name.
		assert.Regexp(t, `(ratio 1|duration s| \{[a-z]+\})$`, m.Name+" "+m.Unit)
		if _, ok := m.Data.(metricdata.Gauge[float64]); ok {
			gauges = append(gauges, m.Name)
		}
	}
	assert.ElementsMatch(t, []string{
		"seawall.window.lost_ratio", "seawall.window.error_ratio", "seawall.command.drill", "seawall.breaker.partly_open",
		"seawall.config.last_reload_successful",
	}, gauges)
}

func TestAFleetIsExportedToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, hosts := newRig(t), fleet.New(nil)
		defer hosts.Close()
		inbox, err := hosts.Inbox("nats")
		require.NoError(t, err)
		r.streams(t.Context())
		for _, name := range []string{"a", "b"} {
			message, err := json.Marshal(fleet.Message{Version: 1, Instance: name, Host: name, Report: *feed.Sample(r.eng)})
			require.NoError(t, err)
			inbox.Receive(message)
		}
		synctest.Wait()

		r.reader = sdkmetric.NewManualReader()
		stop, err := seawallotel.ExportMetrics(hosts, sdkmetric.NewMeterProvider(sdkmetric.WithReader(r.reader)))
		require.NoError(t, err)
		assert.Subset(t, r.collect(), map[string]float64{
			"seawall_fleet_hosts{}": 2, "seawall_command_broken_streams_total{command=chat}": 2, "seawall_command_stream_limit{command=chat}": 10,
		})
		require.NoError(t, stop())
		assert.Empty(t, r.collect())
	})
}

func TestMetricsAreThoseOfPrometheus(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		good := r.eng.MustDefine("good", seawall.Config{Bulkhead: "db"})
		bad := r.eng.MustDefine("bad", seawall.Config{Attempts: 2, MaxConcurrent: seawall.Off})
		for range 30 {
			_, _ = seawall.Do(t.Context(), good, taking(time.Millisecond, nil))
			_, _ = seawall.Do(t.Context(), bad, taking(time.Millisecond, errors.New("down")), seawall.FallbackValue(0))
		}

		r.streams(t.Context())
		r.lateStaleAndShed(t.Context())

		got, registry := r.collect(), prometheus.NewRegistry()
		assert.EqualValues(t, 30, got["seawall_command_duration_seconds{command=good}"])
		assert.EqualValues(t, 1, got["seawall_breaker_state{command=bad,state=open}"])
		assert.Subset(t, got, map[string]float64{
			"seawall_command_streams_total{command=chat}": 3, "seawall_command_broken_streams_total{command=chat}": 1,
			"seawall_command_duration_seconds{command=chat}": 3, "seawall_command_stream_limit{command=chat}": 5,
			"seawall_command_late_answers_total{command=model}": 1, "seawall_command_duration_seconds{command=model}": 101,
			"seawall_command_stale_answers_total{command=prices}": 1, "seawall_command_drill{command=prices}": 1,
			"seawall_command_drill_calls_total{command=prices}":                 1,
			"seawall_command_shed_by_priority_total{command=mail,priority=low}": 1,
		})
		registry.MustRegister(seawallprom.NewCollector(r.eng))
		families, err := registry.Gather()
		require.NoError(t, err)
		for _, family := range families {
			for _, m := range family.GetMetric() {
				var labels []string
				for _, label := range m.GetLabel() {
					labels = append(labels, label.GetName()+"="+label.GetValue())
				}
				name := family.GetName() + "{" + strings.Join(labels, ",") + "}"
				want := m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())
				if !math.IsInf(want, 1) {
					assert.Equal(t, want, got[name], name)
					delete(got, name)
				}
			}
		}
		assert.Empty(t, got, "Prometheus does not have these")
	})
}

func TestASeriesStaysUntilItsCommandOrTheExportEnds(t *testing.T) {
	r := newRig(t)
	const closed, forced = "seawall_breaker_state{command=a,state=closed}", "seawall_breaker_state{command=a,state=forced_open}"
	cmd := r.eng.MustDefine("a", seawall.Config{})
	assert.NotContains(t, r.collect(), forced)
	require.NoError(t, r.eng.Override(cmd.Name(), seawall.Config{Mode: seawall.ForcedOpen}))
	assert.Subset(t, r.collect(), map[string]float64{closed: 0, forced: 1})
	r.eng.Remove("a")
	assert.NotContains(t, r.collect(), closed)
	require.NoError(t, r.stop())
	assert.Empty(t, r.collect())
}

func TestAThousandCommandsFitTheSDKsDefaultLimit(t *testing.T) {
	r := newRig(t)
	for i := range 1000 {
		_, _ = seawall.Do(t.Context(), r.eng.MustDefine(fmt.Sprint(i), seawall.Config{Timeout: time.Minute}), taking(0, nil))
	}
	assert.NotContains(t, fmt.Sprint(r.collect()), "overflow")
}

func TestASpanShowsEachAttemptAndWhatAnswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		cmd := r.eng.MustDefine("a", seawall.Config{Attempts: 2, Streak: 2})
		refused := taking(250*time.Millisecond, &seawallhttp.StatusError{Code: 503})
		events := r.trace(func(ctx context.Context) {
			ctx = seawall.WithRequestScope(ctx)
			_, _ = seawall.Cached(ctx, cmd, "key", taking(0, nil))
			_, _ = seawall.Cached(ctx, cmd, "key", taking(0, nil))
			_, _ = seawall.Do(ctx, cmd, refused, seawall.FallbackValue(0))
			_, _ = seawall.Do(ctx, cmd, refused)
		})
		require.Len(t, events, 6)
		assert.Contains(t, events[5]["cause"], "circuit open")
		delete(events[5], "cause")
		assert.Equal(t, []map[string]any{
			{"name": "seawall.attempt", "command": "a", "outcome": "success", "attempt": int64(1)},
			{"name": "seawall.cache_hit", "command": "a"},
			{"name": "seawall.attempt", "command": "a", "outcome": "failure", "attempt": int64(1), "duration": 0.25, "cause": "HTTP 503"},
			{"name": "seawall.attempt", "command": "a", "outcome": "failure", "attempt": int64(2), "duration": 0.25, "cause": "HTTP 503", "retry": true},
			{"name": "seawall.fallback", "command": "a", "fallback.result": "success"},
			{"name": "seawall.attempt", "command": "a", "outcome": "short_circuited", "attempt": int64(1)},
		}, events)
	})
}

func TestASpanShowsStreamsLateAnswersDrillsAndPriorities(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		events := r.trace(func(ctx context.Context) {
			r.streams(ctx)
			r.lateStaleAndShed(ctx)
		})
		want := []map[string]any{
			{"command": "chat", "outcome": "success", "stream": true, "duration": 0.25},
			{"command": "chat", "outcome": "failure", "stream": true, "duration": 0.25, "broken": true},
			{"command": "chat", "outcome": "canceled", "stream": true, "duration": 0.25},
			{"command": "model", "outcome": "success", "duration": 20.0, "late": true},
			{"command": "prices", "outcome": "failure", "drill": true},
			{"command": "prices", "fallback.result": "success"},
			{"command": "mail", "outcome": "rejected", "priority": "low"},
		}
		require.Len(t, events, len(want))
		for i, event := range events {
			assert.Subset(t, event, want[i])
		}
	})
}

func TestASecretInErrorsAndURLsIsNotExported(t *testing.T) {
	const secret = "hunter2"
	r := newRig(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	listener.Close()
	transport, err := seawallhttp.NewTransport(r.eng, nil)
	require.NoError(t, err)
	client, outer := &http.Client{Transport: transport}, r.eng.MustDefine("outer", seawall.Config{Timeout: time.Minute})
	plain := r.eng.MustDefine("plain", seawall.Config{})

	events := r.trace(func(ctx context.Context) {
		for range 25 { // enough to open the circuits, whose refusals name their causes
			_ = outer.Run(ctx, func(ctx context.Context) error {
				req, _ := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("http://me:%s@%s/%[1]s?key=%[1]s", secret, listener.Addr()), nil)
				_, err := client.Do(req)
				require.ErrorContains(t, err, secret)
				return err
			})
			_, _ = seawall.Do(ctx, plain, taking(0, errors.New(secret)), seawall.Fallback(func(context.Context, error) (int, error) {
				return 0, fmt.Errorf("no copy of %s", secret)
			}))
		}
	})
	exported := fmt.Sprint(events, r.collect())
	assert.Contains(t, exported, "connection refused")
	assert.Contains(t, exported, "short_circuited")
	assert.NotContains(t, exported, secret)
}

func BenchmarkCall(b *testing.B) {
	for _, sampled := range []bool{false, true} {
		b.Run(fmt.Sprint("sampled=", sampled), func(b *testing.B) {
			cmd, ctx := newRig(b).eng.MustDefine("a", seawall.Config{}), b.Context()
			if sampled {
				ctx, _ = sdktrace.NewTracerProvider().Tracer("test").Start(ctx, "request")
			}
			b.ReportAllocs()
			for b.Loop() {
				_ = cmd.Run(ctx, func(context.Context) error { return nil })
			}
		})
	}
}
