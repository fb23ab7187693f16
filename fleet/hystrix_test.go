package fleet_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/dashboard"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/fleet"
	"github.com/seawall-go/seawall/stream"
)

const javaStream = "../dashboard/testdata/hystrix.txt"

func recording(t testing.TB, path string) func() string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return func() string { return string(data) }
}

func TestAnUnchangedJavaServiceIsShownAsItReports(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.replay("java", recording(t, javaStream))
		w.read("java/hystrix.stream")

		r := w.Report("")
		assert.Equal(t, []feed.Target{{Name: "java/hystrix.stream", Cluster: "default", Kind: "hystrix", State: "up", Since: r.Time}}, r.Targets)
		require.Len(t, r.Commands, 4)
		cache := w.command("ReadSessionCache")
		assert.Equal(t, []any{"Sessions", int64(557), int64(44), 50, 10, 58.0}, []any{cache.Group, cache.Calls, cache.Errors, cache.ErrorThreshold, cache.MaxConcurrent, cache.Rate})
		assert.EqualValues(t, 22, cache.Rolling.Of(stream.BadRequest))
		assert.Equal(t, feed.Distribution{
			Mean: .018, Min: .005, P25: .011, P50: .017, P75: .023, P90: .027, P95: .029, P99: .029, P995: .123, Max: .204, Approximate: true,
		}, w.command("GetUser").Latency)

		card := w.command("ChargeCard")
		assert.Equal(t, []any{breaker.Open, 1, int64(0), "Payments", 10}, []any{card.State, card.Hosts.Open, card.Since, card.Bulkhead, card.MaxConcurrent})
		assert.Equal(t, "2 of 2 calls failed", card.Reason.Text)
		settings := r.Details[0].Settings
		assert.Equal(t, []any{seawall.Goroutine, time.Second, 5 * time.Second, 20}, []any{settings.Isolation, settings.Timeout, settings.Sleep, settings.MinCalls})
		assert.Equal(t, feed.Bulkhead{
			Name: "Users", MaxConcurrent: 10, Queue: 5, MaxInFlight: 1, Window: 10, Executed: 254, TotalExecuted: 473, Hosts: 1,
		}, r.Bulkheads[2])
		prices := r.Collapsers[0]
		assert.Equal(t, []any{"PriceCollapser", uint64(370), uint64(90), 4.0, seawall.Off}, []any{prices.Name, prices.Calls, prices.Batches, prices.Sizes.P50, prices.BatchSize})
	})
}

func TestTurbinesSumsAreUndone(t *testing.T) {
	for _, path := range []string{"testdata/turbine1.txt", "testdata/turbine2.txt"} {
		inWorld(t, func(t *testing.T, w *world) {
			w.replay("turbine", recording(t, path))
			w.read("turbine/turbine.stream?cluster=a")
			assertTwoMixedHosts(t, w.Report(""))
			assert.Equal(t, "turbine", w.target("turbine/turbine.stream?cluster=a").Kind)

			// What a fleet writes for the stock dashboard reads back the same.
			w.serve("fleet", dashboard.HystrixStream(w.Fleet))
			top := w.newFleet()
			require.NoError(t, top.SetTargets("fleet"))
			w.wait(0)
			assertTwoMixedHosts(t, top.Report(""))
		})
	}
}

func assertTwoMixedHosts(t *testing.T, r *feed.Report) {
	c, s := r.Commands[0], r.Details[0].Settings
	assert.Zero(t, r.Targets[0].Skipped)
	assert.Equal(t, []int{2, 2, 1}, []int{r.Hosts, c.Hosts.Reporting, c.Hosts.Open})
	assert.Equal(t, []float64{1, 100, 10, 0.505}, []float64{c.ErrorPercent, c.Rate, c.Window, c.Latency.P50})
	assert.True(t, c.Latency.Approximate)
	assert.Equal(t, []any{50, 20, time.Second, 5 * time.Second}, []any{c.ErrorThreshold, s.MinCalls, s.Timeout, s.Sleep})
	assert.Equal(t, []feed.Bulkhead{{
		Name: "Users", MaxConcurrent: 20, Queue: 10, MaxInFlight: 2, Window: 10, Executed: 508, TotalExecuted: 946, Hosts: 2,
	}}, r.Bulkheads)
}

func TestTheStockDashboardsDivisionGivesTheTruth(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		a, _ := w.instance("a")
		b, _ := w.instance("b")
		count(a, 990, stream.Success, 10*time.Millisecond)
		count(b, 10, stream.Failure, time.Second)
		require.NoError(t, b.Force(seawall.ForcedOpen))
		w.read("a", "b")
		w.serve("fleet", dashboard.HystrixStream(w.Fleet))

		var record map[string]any
		require.NoError(t, json.Unmarshal([]byte(w.firstLine("http://fleet/?cluster=default", "HystrixCommand")[len("data:"):]), &record))
		assert.Subset(t, record, map[string]any{
			"reportingHosts": 2.0, "errorPercentage": 2.0, "requestCount": 1000.0, "latencyExecute_mean": 40.0,
			"isCircuitBreakerOpen": `{"false":1,"true":1}`, "propertyValue_circuitBreakerForceOpen": false,
			"propertyValue_metricsRollingStatisticalWindowInMilliseconds": 10000.0,
		})
		assert.Subset(t, record["latencyExecute"], map[string]any{"50": 20.0, "100": 2000.0})
	})
}

// javaRecord has calls spread evenly from low to high milliseconds.
func javaRecord(open any, calls int, low, high float64) string {
	var percentiles []string
	for _, p := range []float64{0, 25, 50, 75, 90, 95, 99, 99.5, 100} {
		percentiles = append(percentiles, fmt.Sprintf(`"%v":%v`, p, low+(high-low)*p/100))
	}
	return fmt.Sprintf(`data: {"type":"HystrixCommand","name":"pay","currentTime":1,"isCircuitBreakerOpen":%v,"requestCount":%d,"rollingCountSuccess":%d,`+
		`"latencyExecute":{%s}}`+"\n\n", open, calls, calls, strings.Join(percentiles, ","))
}

func TestJavaPercentilesAreWeightedByTraffic(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.replay("busy", func() string { return javaRecord(false, 300, 0, 100) })
		w.replay("quiet", func() string { return javaRecord(false, 100, 0, 200) })
		w.replay("idle", func() string { return javaRecord(false, 0, 5000, 5000) })
		w.read("busy", "quiet", "idle")
		latency := w.command("pay").Latency
		assert.InDeltaSlice(t, []float64{0, 0.2 / 3.5, 0.12, 0.192, 0.2}, []float64{latency.Min, latency.P50, latency.P90, latency.P99, latency.Max}, 1e-9)

		pay, _ := w.instance("go")
		count(pay, 600, stream.Success, time.Second)
		w.read("busy", "quiet", "go")
		latency = w.command("pay").Latency
		assert.InDeltaSlice(t, []float64{0.25 / 3.5, 1}, []float64{latency.P25, latency.P50}, 1e-9)
		assert.True(t, latency.Approximate)
	})
}

func TestJavaTotalsAndTransitionsAreWorkedOutByWatching(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var open atomic.Int32
		w.replay("java", func() string { return javaRecord(open.Load(), 200, 1, 2) })
		w.read("java")
		w.wait(time.Minute)
		assert.EqualValues(t, 200+20*60, w.counted("")[0].Total.Of(stream.Success))

		open.Store(1)
		w.wait(time.Second)
		pay := w.command("pay")
		assert.Equal(t, time.Now().Add(-500*time.Millisecond).UnixMilli(), pay.Trip.Time)
		open.Store(0)
		w.wait(time.Second)
		assert.Equal(t, feed.States{breaker.Closed: 1, breaker.Open: 1}, w.command("pay").Entered)
		assert.Len(t, w.Report("").Details[0].Transitions, 2)
	})
}

func TestABurstOnAJavaHostIsInTheTotalAtOnceAndOnlyOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var calls atomic.Int32
		w.replay("java", func() string { return javaRecord(false, int(calls.Load()), 1, 2) })
		w.read("java")
		calls.Store(100)
		for second := range 20 {
			if second == 10 {
				calls.Store(0)
			}
			w.wait(time.Second)
			assert.EqualValues(t, 100, w.counted("")[0].Total.Of(stream.Success), "after %d s", second+1)
		}
	})
}

func TestAFeedThatKeepsEndingStaysInViewUnderAShortExpiry(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.serve("java", http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) { fmt.Fprint(out, javaRecord(false, 7, 1, 2)) }))
		f := fleet.New(&fleet.Options{Expiry: time.Second, Transport: &http.Transport{DialContext: w.network.Dial}, Logger: slog.New(slog.DiscardHandler)})
		defer f.Close()
		require.NoError(t, f.SetTargets("java"))
		for range 100 {
			w.wait(200 * time.Millisecond)
			require.Len(t, f.Report("").Commands, 1)
		}
	})
}
