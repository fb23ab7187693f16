package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/afex/hystrix-go/hystrix"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/fleet"
	"github.com/seawall-go/seawall/stream"
)

// readFleet is a fleet of one host, whose expiry is shorter than the gaps between some of its records.
func readFleet(t *testing.T, host http.Handler) *fleet.Fleet {
	server := httptest.NewServer(host)
	t.Cleanup(server.Close)
	hosts := fleet.New(&fleet.Options{Expiry: 5 * time.Second})
	t.Cleanup(hosts.Close)
	require.NoError(t, hosts.SetTargets(server.URL+"/hystrix.stream"))
	return hosts
}

// watch looks at the fleet until done. No command that it has seen may go missing.
func watch(t *testing.T, hosts *fleet.Fleet, done func([]feed.Command) bool) {
	seen := 0
	for deadline := time.Now().Add(2 * patience); time.Now().Before(deadline); time.Sleep(poll) {
		commands := hosts.Report("").Commands
		require.GreaterOrEqual(t, len(commands), seen, "a live command went missing")
		if seen = len(commands); done(commands) {
			return
		}
	}
	require.Fail(t, "the fleet never settled")
}

// growth measures how many successes a second the totals gain, over 25 s. Totals move when the stream does,
// so it measures from one move to another.
func growth(t *testing.T, hosts *fleet.Fleet) float64 {
	nextMove := func(after time.Time) (total uint64, at time.Time) {
		watch(t, hosts, func(commands []feed.Command) bool {
			before := total
			total = 0
			for i := range commands {
				total += commands[i].Total.Of(stream.Success)
			}
			return before > 0 && total > before && time.Now().After(after)
		})
		return total, time.Now()
	}
	first, began := nextMove(time.Now())
	last, ended := nextMove(began.Add(25 * time.Second))
	return float64(last-first) / ended.Sub(began).Seconds()
}

func TestTheRealHystrixGoLosesNoCommandAndNoCalls(t *testing.T) {
	t.Parallel()
	const commands, rate = 12, 50 // their 24 records a second do not fit in its queue of 10
	var callers sync.WaitGroup
	t.Cleanup(callers.Wait)
	began := time.Now()
	for i := range commands {
		name := fmt.Sprint("command", i)
		hystrix.ConfigureCommand(name, hystrix.CommandConfig{MaxConcurrentRequests: 1000, Timeout: int(patience.Milliseconds())})
		callers.Go(func() {
			for due := began; t.Context().Err() == nil; due = due.Add(time.Second / rate) {
				time.Sleep(time.Until(due))
				assert.NoError(t, hystrix.Do(name, func() error { return nil }, nil))
			}
		})
	}
	host := hystrix.NewStreamHandler()
	host.Start()
	t.Cleanup(host.Stop)
	hosts := readFleet(t, host)
	watch(t, hosts, func(seen []feed.Command) bool { // until every window is full
		return len(seen) == commands && !slices.ContainsFunc(seen, func(c feed.Command) bool { return c.Rate < 0.99*rate })
	})
	settled := time.Now().Add(6 * time.Second) // dropped records make the totals uneven while the calls rise
	watch(t, hosts, func([]feed.Command) bool { return time.Now().After(settled) })
	assert.Equal(t, "hystrix", hosts.Report("").Targets[0].Kind)
	got := growth(t, hosts)
	t.Logf("%.1f of %d calls a second were counted", got, commands*rate)
	assert.InEpsilon(t, commands*rate, got, 0.02)
}

func TestATurbineThatLeavesOutUnchangedRecordsLosesNoCommandAndNoCalls(t *testing.T) {
	t.Parallel()
	const rate = 50
	hosts := readFleet(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		last := map[string]string{}
		for tick := 0; r.Context().Err() == nil; tick++ {
			fmt.Fprint(w, ": ping\n")
			for name, calls := range map[string]int{"steady": 10 * rate, "idle": 0, "changing": 10*rate + tick/3%2} {
				record := fmt.Sprintf(`{"type":"HystrixCommand","name":%q,"reportingHosts":2,"requestCount":%d,"rollingCountSuccess":%[2]d,`+
					`"propertyValue_metricsRollingStatisticalWindowInMilliseconds":20000}`, name, calls)
				if record != last[name] {
					fmt.Fprintf(w, "data: %s\n\n", record)
				}
				last[name] = record
			}
			w.(http.Flusher).Flush()
			time.Sleep(time.Second)
		}
	}))
	watch(t, hosts, func(seen []feed.Command) bool { return len(seen) == 3 })
	got := growth(t, hosts)
	t.Logf("%.1f of %d calls a second were counted", got, 2*rate)
	assert.InEpsilon(t, 2*rate, got, 0.02)
}
