package seawallprom_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/internal/series"
	"github.com/seawall-go/seawall/adapter/seawallprom"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/stream"
)

func succeed(context.Context) error { return nil }
func fail(context.Context) error    { return errors.New("down") }

// withEngine runs a test on virtual time.
func withEngine(t *testing.T, options *seawall.Options, test func(*testing.T, *seawall.Engine)) {
	synctest.Test(t, func(t *testing.T) {
		eng := seawall.New(options)
		defer eng.Close()
		test(t, eng)
	})
}

func get(h http.Handler, header ...string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/metrics", nil)
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	h.ServeHTTP(w, r)
	return w
}

// scrape parses the text format, and gives each value under its name and labels.
func scrape(t *testing.T, h http.Handler) map[string]float64 {
	decoder := expfmt.SampleDecoder{
		Dec: expfmt.NewDecoder(get(h).Body, expfmt.NewFormat(expfmt.TypeTextPlain)), Opts: &expfmt.DecodeOptions{},
	}
	values := map[string]float64{}
	for {
		var samples model.Vector
		err := decoder.Decode(&samples)
		if errors.Is(err, io.EOF) {
			return values
		}
		require.NoError(t, err)
		for _, s := range samples {
			require.NotContains(t, values, s.Metric.String())
			values[s.Metric.String()] = float64(s.Value)
		}
	}
}

func assertHas(t *testing.T, got, want map[string]float64) {
	t.Helper()
	for series, value := range want {
		if assert.Contains(t, got, series) {
			assert.Equal(t, value, got[series], series)
		}
	}
}

func TestEveryOutcomeStartsAtZero(t *testing.T) {
	withEngine(t, nil, func(t *testing.T, eng *seawall.Engine) {
		eng.MustDefine("pay", seawall.Config{})
		want := map[string]float64{
			`seawall_breaker_state{command="pay", state="closed"}`:  1,
			`seawall_breaker_state{command="pay", state="open"}`:    0,
			`seawall_command_duration_seconds_count{command="pay"}`: 0,
			`seawall_command_concurrency_limit{command="pay"}`:      1000,
			`seawall_events_dropped_total`:                          0,
		}
		for _, outcome := range strings.Fields("success failure timeout rejected short_circuited bad_request canceled") {
			want[fmt.Sprintf(`seawall_command_calls_total{command="pay", outcome=%q}`, outcome)] = 0
		}
		assertHas(t, scrape(t, seawallprom.Handler(eng)), want)
	})
}

func TestTheManualListsEverySeries(t *testing.T) {
	manual, err := os.ReadFile("../../docs/monitoring.md")
	require.NoError(t, err)
	withEngine(t, nil, func(t *testing.T, eng *seawall.Engine) {
		h := seawallprom.Handler(eng)
		without := len(scrape(t, h))
		eng.MustDefine("pay", seawall.Config{})
		assert.Contains(t, string(manual), fmt.Sprintf("makes %d series", len(scrape(t, h))-without))
		for _, family := range series.Of(eng) {
			assert.Regexp(t, "`"+strings.TrimPrefix(strings.TrimPrefix(family.Name, "seawall_"), "command_")+"[`{]", string(manual))
		}
	})
}

func TestTheSumOfLatenciesNeverFallsWhileItsBucketsExpire(t *testing.T) {
	withEngine(t, nil, func(t *testing.T, eng *seawall.Engine) {
		c, h, random := eng.MustDefine("c", seawall.Config{}), seawallprom.Handler(eng), rand.New(rand.NewPCG(1, 2))
		var before float64
		for step := range 100 {
			if step%20 < 10 {
				c.Record(stream.Record{Kind: stream.Success, Latency: time.Duration(random.Int64N(1e9))})
			}
			time.Sleep(7 * time.Second)
			sum := scrape(t, h)[`seawall_command_duration_seconds_sum{command="c"}`]
			require.GreaterOrEqual(t, sum, before)
			before = sum
		}
	})
}

func TestAnOutageBetweenScrapesIsCountedAndNoCounterFalls(t *testing.T) {
	withEngine(t, nil, func(t *testing.T, eng *seawall.Engine) {
		pay, h := eng.MustDefine("pay", seawall.Config{}), seawallprom.Handler(eng)
		require.NoError(t, pay.Run(t.Context(), succeed))
		before := scrape(t, h)

		for range 25 {
			_ = pay.Run(t.Context(), fail)
		}
		for _, probe := range []func(context.Context) error{fail, succeed} {
			time.Sleep(6 * time.Second)
			_ = pay.Run(t.Context(), probe)
		}
		time.Sleep(time.Hour)
		require.NoError(t, pay.Configure(seawall.Config{Window: time.Minute, LatencyWindow: seawall.Off}))

		after := scrape(t, h)
		assertHas(t, after, map[string]float64{
			`seawall_breaker_state{command="pay", state="closed"}`:                  1,
			`seawall_breaker_transitions_total{command="pay", to="open"}`:           2,
			`seawall_breaker_transitions_total{command="pay", to="closed"}`:         1,
			`seawall_breaker_probes_total{command="pay", result="failed"}`:          1,
			`seawall_breaker_probes_total{command="pay", result="passed"}`:          1,
			`seawall_command_calls_total{command="pay", outcome="failure"}`:         20,
			`seawall_command_calls_total{command="pay", outcome="short_circuited"}`: 6,
			`seawall_command_duration_seconds_count{command="pay"}`:                 22,
			`seawall_window_calls{command="pay"}`:                                   0,
		})
		for series, value := range before {
			if strings.Contains(series, "_total") || strings.Contains(series, "_seconds") {
				assert.GreaterOrEqual(t, after[series], value, series)
			}
		}
	})
}

func TestTheRestOfTheCommandModelIsExported(t *testing.T) {
	options := &seawall.Options{Bulkheads: map[string]seawall.BulkheadConfig{"db": {MaxConcurrent: 4}}}
	withEngine(t, options, func(t *testing.T, eng *seawall.Engine) {
		read := eng.MustDefine("read", seawall.Config{Bulkhead: "db", Attempts: 3})
		write := eng.MustDefine("write", seawall.Config{Bulkhead: "db", MaxConcurrent: seawall.Off})
		_, err := seawall.Do(t.Context(), read, func(ctx context.Context) (int, error) { return 0, fail(ctx) }, seawall.FallbackValue(1))
		require.NoError(t, err)
		ctx := seawall.WithRequestScope(t.Context())
		for range 2 {
			_, err = seawall.Cached(ctx, read, "key", func(context.Context) (int, error) { return 1, nil })
			require.NoError(t, err)
		}
		require.Error(t, eng.Reload(func() (seawall.Source, error) { return nil, errors.New("bad file") }))

		require.NoError(t, write.Run(t.Context(), func(context.Context) error {
			assertHas(t, scrape(t, seawallprom.Handler(eng)), map[string]float64{
				`seawall_command_retries_total{command="read"}`:                     2,
				`seawall_command_fallbacks_total{command="read", result="success"}`: 1,
				`seawall_command_cache_hits_total{command="read"}`:                  1,
				`seawall_window_errors{command="read"}`:                             3,
				`seawall_window_error_ratio{command="read"}`:                        0.75,
				`seawall_command_in_flight{command="write"}`:                        1,
				`seawall_command_concurrency_limit{command="write"}`:                math.Inf(1),
				`seawall_bulkhead_in_flight{bulkhead="db"}`:                         1,
				`seawall_bulkhead_concurrency_limit{bulkhead="db"}`:                 4,
				`seawall_config_reloads_total{result="refused"}`:                    1,
				`seawall_config_last_reload_successful`:                             0,
			})
			return nil
		}))
	})
}

func TestOddNamesStayApartAndIntact(t *testing.T) {
	withEngine(t, nil, func(t *testing.T, eng *seawall.Engine) {
		names := []string{`a"b`, `a\"b`, `a\b`, `a\nb`, "<b>a</b>", "GET /a/{id}", "GET_/a/_id_", "支付", "支出", `"} 1 #`}
		for i, name := range names {
			c := eng.MustDefine(name, seawall.Config{})
			for range i {
				require.NoError(t, c.Run(t.Context(), succeed))
			}
		}
		got := scrape(t, seawallprom.Handler(eng))
		for i, name := range names {
			assertHas(t, got, map[string]float64{fmt.Sprintf(`seawall_window_calls{command=%q}`, name): float64(i)})
		}
	})
}

func TestARemovedCommandLeavesNoSeries(t *testing.T) {
	withEngine(t, nil, func(t *testing.T, eng *seawall.Engine) {
		eng.MustDefine("gone", seawall.Config{})
		h := seawallprom.Handler(eng)
		require.Contains(t, get(h).Body.String(), "gone")
		eng.Remove("gone")
		assert.NotContains(t, get(h).Body.String(), "gone")
		assertHas(t, scrape(t, h), map[string]float64{"seawall_commands": 0})
	})
}

func TestARegistryAcceptsTheCollectorAndAgreesWithTheHandler(t *testing.T) {
	withEngine(t, nil, func(t *testing.T, eng *seawall.Engine) {
		populate(eng, 3)
		problems, err := testutil.CollectAndLint(seawallprom.NewCollector(eng))
		require.NoError(t, err)
		assert.Empty(t, problems)

		registry := prometheus.NewPedanticRegistry()
		registry.MustRegister(seawallprom.NewCollector(eng))
		assert.Equal(t, scrape(t, seawallprom.Handler(eng)), scrape(t, promhttp.HandlerFor(registry, promhttp.HandlerOpts{})))

		both := prometheus.NewPedanticRegistry()
		for _, name := range []string{"a", "b"} {
			prometheus.WrapRegistererWith(prometheus.Labels{"app": name}, both).MustRegister(seawallprom.NewCollector(eng))
		}
		assert.Len(t, scrape(t, promhttp.HandlerFor(both, promhttp.HandlerOpts{})), 2*len(scrape(t, seawallprom.Handler(eng))))
	})
}

func TestALatencyOnABoundIsNotAboveIt(t *testing.T) {
	withEngine(t, nil, func(t *testing.T, eng *seawall.Engine) {
		c := eng.MustDefine("c", seawall.Config{})
		for _, ms := range []time.Duration{5, 100, 103, 1000, 60_000} {
			c.Record(stream.Record{Kind: stream.Success, Latency: ms * time.Millisecond})
		}
		want := map[string]float64{}
		for le, count := range map[string]float64{"0.0025": 0, "0.005": 1, "0.1": 2, "0.25": 3, "1": 4, "30": 4, "+Inf": 5} {
			want[fmt.Sprintf(`seawall_command_duration_seconds_bucket{command="c", le=%q}`, le)] = count
		}
		assertHas(t, scrape(t, seawallprom.Handler(eng)), want)
	})
}

func TestNativeBucketsAreThoseOfPrometheusItself(t *testing.T) {
	for seed := range uint64(50) {
		withEngine(t, nil, func(t *testing.T, eng *seawall.Engine) {
			c, random := eng.MustDefine("c", seawall.Config{}), rand.New(rand.NewPCG(seed, 0))
			theirs := prometheus.NewHistogram(prometheus.HistogramOpts{
				Name: "h", NativeHistogramBucketFactor: 1.03, NativeHistogramZeroThreshold: 0x1p-20,
			})
			for range seed * seed {
				latency := time.Duration(math.Exp(5 + random.Float64()*20))
				c.Record(stream.Record{Kind: stream.Success, Latency: latency})
				theirs.Observe(latency.Seconds())
			}
			var want dto.Metric
			require.NoError(t, theirs.Write(&want))

			format := expfmt.NewFormat(expfmt.TypeProtoDelim)
			decoder := expfmt.NewDecoder(get(seawallprom.Handler(eng), "Accept", string(format)).Body, format)
			var family dto.MetricFamily
			for family.GetType() != dto.MetricType_HISTOGRAM {
				require.NoError(t, decoder.Decode(&family))
			}
			got := family.Metric[0].Histogram
			assert.Equal(t, want.Histogram.GetSchema(), got.GetSchema())
			assert.Equal(t, want.Histogram.GetZeroCount(), got.GetZeroCount())
			assert.Equal(t, nativeBuckets(want.Histogram), nativeBuckets(got))
		})
	}
}

func nativeBuckets(h *dto.Histogram) map[int32]int64 {
	buckets, deltas := map[int32]int64{}, h.PositiveDelta
	var index int32
	var count int64
	for _, span := range h.PositiveSpan {
		index += span.GetOffset()
		for range span.GetLength() {
			if count, deltas = count+deltas[0], deltas[1:]; count > 0 {
				buckets[index] = count
			}
			index++
		}
	}
	return buckets
}

type stalledSource chan struct{}

func (s stalledSource) Statuses() []seawall.Status { <-s; return nil }
func (stalledSource) Stats() seawall.Stats         { return seawall.Stats{} }
func (stalledSource) Done() <-chan struct{}        { return nil }

func TestScrapesPastTheLimitAreRefusedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := make(stalledSource)
		h := seawallprom.Handler(source)
		var wg sync.WaitGroup
		for range limit.Scrapes {
			wg.Go(func() { assert.Equal(t, http.StatusOK, get(h).Code) })
		}
		synctest.Wait()
		assert.Equal(t, http.StatusServiceUnavailable, get(h).Code)
		close(source)
		wg.Wait()
	})
}

// populate defines n commands that have each seen a spread of latencies.
func populate(eng *seawall.Engine, n int) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range n {
		c := eng.MustDefine(fmt.Sprintf("GET /service-%d/items/{id}", i), seawall.Config{})
		for range 100 {
			c.Record(stream.Record{Kind: stream.Success, Latency: time.Duration(1e7 * math.Exp(random.NormFloat64()/2))})
		}
	}
}

type discard struct{ http.ResponseWriter }

func (discard) Write(p []byte) (int, error) { return len(p), nil }

func scrapeAndDiscard(h http.Handler, header http.Header) {
	r := httptest.NewRequest(http.MethodGet, "/metrics", nil)
	r.Header = header
	h.ServeHTTP(discard{httptest.NewRecorder()}, r)
}

func BenchmarkScrape(b *testing.B) {
	for _, n := range []int{10, 1000, 10_000} {
		eng := seawall.New(nil)
		populate(eng, n)
		registry := prometheus.NewRegistry()
		registry.MustRegister(seawallprom.NewCollector(eng))
		run := func(name string, h http.Handler, header http.Header) {
			b.Run(fmt.Sprintf("%s/%d", name, n), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					scrapeAndDiscard(h, header)
				}
			})
		}
		run("text", seawallprom.Handler(eng), nil)
		run("gzip", seawallprom.Handler(eng), http.Header{"Accept-Encoding": {"gzip"}})
		run("protobuf", seawallprom.Handler(eng), http.Header{"Accept": {string(expfmt.NewFormat(expfmt.TypeProtoDelim))}})
		run("registry", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), nil)
		eng.Close()
	}
}
