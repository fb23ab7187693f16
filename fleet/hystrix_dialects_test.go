package fleet_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/dashboard"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/stream"
)

type fields = map[string]any

const windowProperty = "propertyValue_metricsRollingStatisticalWindowInMilliseconds"

// hystrixEvent is a command "pay" with 200 successes and no time, as changed by more.
func hystrixEvent(more ...fields) string {
	record := fields{"type": "HystrixCommand", "name": "pay", "requestCount": 200, "rollingCountSuccess": 200}
	for _, m := range more {
		maps.Copy(record, m)
	}
	data, _ := json.Marshal(record)
	return fmt.Sprintf("data: %s\n\n", data)
}

// script serves a feed that pings each 3 s, and otherwise sends only what the test gives it.
func (w *world) script(host string) (send func(string), kill func()) {
	events := make(chan string, 16)
	kill = w.serve(host, http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		out.Header().Set("Content-Type", "text/event-stream")
		for text := ": ping\n"; ; {
			fmt.Fprint(out, text)
			out.(http.Flusher).Flush()
			select {
			case text = <-events:
			case <-time.After(3 * time.Second):
				text = ": ping\n"
			case <-r.Context().Done():
				return
			}
		}
	}))
	return func(text string) { events <- text; w.wait(0) }, kill
}

func (w *world) totalOf(kind stream.Kind) float64 { return float64(w.counted("")[0].Total.Of(kind)) }

func TestARecordThatIsNotRepeatedHoldsWhileItsStreamLives(t *testing.T) {
	for name, dialect := range map[string]fields{
		"turbine": {},
		"hystrix": {"currentTime": 1000, "propertyValue_executionIsolationThreadPoolKeyOverride": ""}, // hystrix-go
	} {
		inWorld(t, func(t *testing.T, w *world) {
			send, kill := w.script("host")
			w.read("host")
			send(hystrixEvent(dialect) + hystrixEvent(fields{"type": "HystrixThreadPool"}))
			for range 90 {
				w.wait(time.Second)
				r := w.Report("")
				require.Equal(t, []int{1, 1, 1}, []int{r.Hosts, len(r.Commands), len(r.Bulkheads)}, name)
			}
			assert.Equal(t, name, w.target("host").Kind)
			assert.InDelta(t, 200+20*90, w.totalOf(stream.Success), 1)
			assert.True(t, w.command("pay").Estimated)

			// The new counts apply from now on, and not to the time before.
			w.wait(2 * time.Second)
			send(hystrixEvent(dialect, fields{"rollingCountSuccess": 0}))
			w.wait(30 * time.Second)
			assert.InDelta(t, 200+20*92, w.totalOf(stream.Success), 1)

			kill()
			w.wait(10 * time.Second)
			assert.Empty(t, w.Report("").Commands)
		})
	}
}

func TestARecordExpiresInAFeedThatRepeatsEveryOne(t *testing.T) {
	for _, dialect := range []fields{{"currentTime": 1, "threadPool": "p"}, {"TypeAndName": "Turbine 2.x"}} {
		inWorld(t, func(t *testing.T, w *world) {
			send, _ := w.script("host")
			w.read("host")
			send(hystrixEvent(dialect))
			w.wait(10 * time.Second)
			assert.Empty(t, w.Report("").Commands)
		})
	}
}

func TestACommandGoesWhenTurbineLosesItsLastHostButItsFailureShows(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		send, _ := w.script("turbine")
		w.read("turbine")
		send(hystrixEvent(fields{"rollingCountSuccess": 0, "rollingCountFailure": 200}))
		send(hystrixEvent(fields{"reportingHosts": 0}))
		assert.Empty(t, w.Report("").Commands)
		assert.InDelta(t, 200, w.totalOf(stream.Failure), 0)
		lost := w.target("hosts of pay")
		assert.Equal(t, []any{"silent", "turbine", []string{"pay"}}, []any{lost.State, lost.Via, lost.Failing})

		send(hystrixEvent())
		assert.Len(t, w.Report("").Targets, 1)
	})
}

func TestAJavaHostsTotalKeepsUpFromItsFirstCallToItsLast(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		began := time.Now()
		made := func(at time.Time) float64 { return 100 * min(max(at.Sub(began).Seconds()-5, 0), 60) }
		w.replay("java", func() string {
			return javaRecord(false, int(made(time.Now())-made(time.Now().Add(-10*time.Second))), 1, 2)
		})
		w.read("java")
		for range 80 {
			w.wait(time.Second)
			require.InDelta(t, made(time.Now()), w.totalOf(stream.Success), 0.01*made(time.Now()))
		}
	})
}

func TestARiseThatHystrixGoDroppedIsStillCounted(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		dialect := fields{"currentTime": 1000, "propertyValue_executionIsolationThreadPoolKeyOverride": ""}
		send, _ := w.script("host")
		w.read("host")
		send(hystrixEvent(dialect, fields{"rollingCountSuccess": 0}))
		w.wait(11 * time.Second) // in which the rolling count rises steadily
		send(hystrixEvent(dialect))
		w.wait(30 * time.Second)
		send(hystrixEvent(dialect))
		assert.InDelta(t, 100+20*30, w.totalOf(stream.Success), 1)
	})
}

func TestHystrixGosWindowIsNineSecondsAndThePresentOne(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		record := hystrixEvent(fields{"currentTime": 7500, "rollingCountSuccess": 190, "propertyValue_executionIsolationThreadPoolKeyOverride": ""})
		w.replay("host", func() string { return record })
		w.read("host")
		w.wait(time.Minute)
		assert.InDelta(t, 20, w.command("pay").Rate, 1e-9)
		assert.InDelta(t, 190+20*60, w.totalOf(stream.Success), 1)
	})
}

func TestAJavaHostsModeIsReadFromItsProperties(t *testing.T) {
	const open, closed, enabled = "propertyValue_circuitBreakerForceOpen", "propertyValue_circuitBreakerForceClosed", "propertyValue_circuitBreakerEnabled"
	const isOpen, half = "isCircuitBreakerOpen", `{"false":1,"true":1}`
	for want, record := range map[feed.States]fields{
		{breaker.ForcedOpen: 1}:                    {isOpen: false, open: true, closed: true},
		{breaker.ForcedClosed: 1}:                  {isOpen: true, closed: true},
		{breaker.Disabled: 1}:                      {isOpen: false, open: true, enabled: false},
		{breaker.ForcedOpen: 1, breaker.Closed: 1}: {isOpen: false, open: half, "reportingHosts": 2},
		{breaker.ForcedOpen: 1, breaker.Open: 1}:   {isOpen: true, open: half, "reportingHosts": 2},
	} {
		inWorld(t, func(t *testing.T, w *world) {
			w.replay("java", func() string { return hystrixEvent(record) })
			w.read("java")
			assert.Equal(t, want, w.command("pay").Hosts.States)
		})
	}
}

func TestARestartedJVMsZerosAreNotLatencies(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.replay("warm", func() string { return javaRecord(false, 100, 17, 17) })
		w.replay("restarted", func() string { return javaRecord(false, 300, 0, 0) })
		w.read("warm", "restarted")
		assert.InDelta(t, 0.017, w.command("pay").Latency.P50, 1e-9)
	})
}

func TestTheHystrixFeedsRateIsRightWithWindowsOfSeveralLengths(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		rateOf := func(url, kind, count string) float64 {
			var record fields
			require.NoError(t, json.Unmarshal([]byte(w.firstLine(url, kind)[len("data:"):]), &record))
			window := record[windowProperty].(float64) / 1000
			if kind == "HystrixThreadPool" {
				window /= record["reportingHosts"].(float64)
			}
			return record[count].(float64) / window
		}
		for host, seconds := range map[string]int{"a": 10, "b": 30} {
			counts := fields{"currentTime": 1, windowProperty: 1000 * seconds, "requestCount": 20 * seconds, "rollingCountThreadsExecuted": 20 * seconds}
			w.replay(host, func() string { return hystrixEvent(counts) + hystrixEvent(counts, fields{"type": "HystrixThreadPool"}) })
		}
		w.read("a", "b")
		w.serve("fleet", dashboard.HystrixStream(w.Fleet))
		assert.InDelta(t, 40, rateOf("http://fleet/", "HystrixCommand", "requestCount"), 0.01)
		assert.InDelta(t, 40, rateOf("http://fleet/", "HystrixThreadPool", "rollingCountThreadsExecuted"), 0.01)

		eng := seawall.New(&seawall.Options{Bulkheads: map[string]seawall.BulkheadConfig{"db": {MaxConcurrent: 5}}})
		defer eng.Close()
		for _, seconds := range []int{10, 30} {
			count(eng.MustDefine(fmt.Sprint(seconds), seawall.Config{Bulkhead: "db", Window: time.Duration(seconds) * time.Second}), 20*seconds, stream.Success, 0)
		}
		w.serve("engine", dashboard.HystrixStream(eng))
		assert.InDelta(t, 40, rateOf("http://engine/", "HystrixThreadPool", "rollingCountThreadsExecuted"), 0.01)
	})
}
