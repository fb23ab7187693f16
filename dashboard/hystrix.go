package dashboard

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/stream"
)

// HystrixStream serves /hystrix.stream, as Hystrix's dashboard and Turbine read it. For a [feed.Fleet] that is
// also /turbine.stream.
func HystrixStream(source feed.Source) http.Handler {
	return newBroadcast(source, 500*time.Millisecond, encodeHystrix)
}

// A hystrixFrame is every record, whatever the client has had.
type hystrixFrame []byte

func (f hystrixFrame) after(*position) update { return update{slices.Values([][]byte{f}), len(f)} }

func encodeHystrix(_ string, r *feed.Report, old hystrixFrame) hystrixFrame {
	w := &hystrixWriter{out: append(make([]byte, 0, len(old)+len(old)/64), "ping: \n\n"...), time: r.Time}
	defaults, details, own := feed.Settings(seawall.Defaults()), r.Details, make([]feed.Bulkhead, 0, len(r.Commands))
	for i := range r.Commands {
		c, settings := &r.Commands[i], &defaults
		if len(details) > 0 && details[0].Name == c.Name {
			settings, details = &details[0].Settings, details[1:]
		}
		pool := inert(c.Bulkhead)
		if c.Bulkhead == "" {
			pool = ownPoolName(c.Name, r.Bulkheads)
			own = append(own, ownPool(pool, c, settings))
		}
		w.command(c, settings, pool)
	}
	for i := range r.Bulkheads {
		w.pool(inert(r.Bulkheads[i].Name), &r.Bulkheads[i])
	}
	for i := range own {
		w.pool(own[i].Name, &own[i])
	}
	for i := range r.Collapsers {
		w.collapser(&r.Collapsers[i])
	}
	return w.out
}

// ownPoolName is the command's, unless a shared bulkhead has that. No inert name holds "%20".
func ownPoolName(command string, shared []feed.Bulkhead) string {
	_, taken := slices.BinarySearchFunc(shared, command, func(b feed.Bulkhead, name string) int { return cmp.Compare(b.Name, name) })
	if taken {
		return inert(command) + "%20(own)"
	}
	return inert(command)
}

func ownPool(name string, c *feed.Command, s *feed.Settings) feed.Bulkhead {
	return feed.Bulkhead{
		Name: name, MaxConcurrent: c.MaxConcurrent, Queue: max(s.Queue, 0) * hostsOf(c), Window: c.Window, Hosts: hostsOf(c),
		InFlight: c.InFlight, MaxInFlight: c.MaxInFlight, Queued: c.Queued,
		Executed: c.Rolling.Of(stream.Executed), Rejected: c.Rolling.Of(stream.Rejected), TotalExecuted: c.Total.Of(stream.Executed),
	}
}

func hostsOf(c *feed.Command) int {
	if c.Hosts == nil {
		return 1
	}
	return c.Hosts.Reporting
}

// everywhere reports whether every host is in the state. The dashboard shows a forced mode in place of the
// state, so one forced host must not stand for all.
func everywhere(c *feed.Command, state breaker.State) bool {
	if c.Hosts == nil {
		return c.State == state
	}
	return int(c.Hosts.States[state]) == c.Hosts.Reporting
}

// command multiplies by the number of hosts whatever the dashboard will divide by it.
func (w *hystrixWriter) command(c *feed.Command, s *feed.Settings, pool string) {
	hosts, count := hostsOf(c), func(key string, kinds stream.Kind) { w.int(key, int64(c.Rolling.Of(kinds))) }
	strategy, semaphoreRejected, poolRejected := "SEMAPHORE", stream.Rejected, stream.Kind(0)
	if s.Isolation == seawall.Goroutine {
		strategy, semaphoreRejected, poolRejected = "THREAD", 0, stream.Rejected
	}

	w.begin("HystrixCommand", inert(c.Name))
	w.text("group", inert(cmp.Or(c.Group, c.Name)))
	w.int("currentTime", w.time)
	if c.Hosts != nil && c.Hosts.Open > 0 && c.Hosts.Open < hosts {
		w.tally("isCircuitBreakerOpen", c.Hosts.Open, hosts-c.Hosts.Open)
	} else {
		w.bool("isCircuitBreakerOpen", c.State.Refusing())
	}
	// Hystrix's dashboard takes its rate and its errors from these, so they have what the breaker excused too.
	calls, errors := c.Calls+int64(c.Excused), c.Errors+int64(c.Excused)
	if s.WindowCalls > 0 { // those counts cover no fixed time, so they would give a wrong rate
		errors = int64(c.Rolling.Of(stream.Failure | stream.Timeout | stream.Rejected))
		calls = errors + int64(c.Rolling.Of(stream.Success))
	}
	w.int("errorPercentage", int64(float64(100*errors)*float64(hosts)/float64(max(calls, 1))))
	w.int("errorCount", errors)
	w.int("requestCount", calls)
	count("rollingCountBadRequests", stream.BadRequest)
	w.int("rollingCountCollapsedRequests", int64(c.Collapsed))
	w.int("rollingCountEmit", 0)
	count("rollingCountExceptionsThrown", stream.ErrorReturned)
	count("rollingCountFailure", stream.Failure)
	w.int("rollingCountFallbackEmit", 0)
	count("rollingCountFallbackFailure", stream.FallbackFailure)
	count("rollingCountFallbackMissing", stream.FallbackMissing)
	count("rollingCountFallbackRejection", stream.FallbackRejected)
	count("rollingCountFallbackSuccess", stream.FallbackSuccess)
	count("rollingCountResponsesFromCache", stream.CacheHit)
	count("rollingCountSemaphoreRejected", semaphoreRejected)
	count("rollingCountShortCircuited", stream.ShortCircuited)
	count("rollingCountSuccess", stream.Success)
	count("rollingCountThreadPoolRejected", poolRejected)
	count("rollingCountTimeout", stream.Timeout)
	w.int("currentConcurrentExecutionCount", int64(c.InFlight))
	w.int("rollingMaxConcurrentExecutionCount", int64(c.MaxInFlight))
	w.distribution("latencyExecute", &c.Latency, 1000*float64(hosts), 0)
	w.distribution("latencyTotal", &c.Latency, 1000*float64(hosts), 0)
	w.properties(c, s, strategy)
	w.int("reportingHosts", int64(hosts))
	w.text("threadPool", pool)
	w.end()
}

func (w *hystrixWriter) properties(c *feed.Command, s *feed.Settings, strategy string) {
	threshold, timeout := int64(s.ErrorPercent), max(s.Timeout, 0).Milliseconds()
	if threshold == seawall.Off {
		threshold = 101 // which no share of errors meets
	}
	w.int("propertyValue_circuitBreakerRequestVolumeThreshold", int64(s.MinCalls))
	w.int("propertyValue_circuitBreakerSleepWindowInMilliseconds", s.Sleep.Milliseconds())
	w.int("propertyValue_circuitBreakerErrorThresholdPercentage", threshold)
	w.bool("propertyValue_circuitBreakerForceOpen", everywhere(c, breaker.ForcedOpen))
	w.bool("propertyValue_circuitBreakerForceClosed", everywhere(c, breaker.ForcedClosed))
	w.bool("propertyValue_circuitBreakerEnabled", !c.NoCircuit && !everywhere(c, breaker.Disabled))
	w.text("propertyValue_executionIsolationStrategy", strategy)
	w.int("propertyValue_executionIsolationThreadTimeoutInMilliseconds", timeout)
	w.int("propertyValue_executionTimeoutInMilliseconds", timeout)
	w.bool("propertyValue_executionIsolationThreadInterruptOnTimeout", true)
	w.null("propertyValue_executionIsolationThreadPoolKeyOverride")
	w.int("propertyValue_executionIsolationSemaphoreMaxConcurrentRequests", javaLimit(s.MaxConcurrent))
	w.int("propertyValue_fallbackIsolationSemaphoreMaxConcurrentRequests", javaLimit(s.MaxFallbacks))
	w.int("propertyValue_metricsRollingStatisticalWindowInMilliseconds", max(round(c.Window*1000), 1)) // the dashboard's rate is requestCount over this
	w.bool("propertyValue_requestCacheEnabled", s.Cache == seawall.On)
	w.bool("propertyValue_requestLogEnabled", false)
}

func (w *hystrixWriter) pool(name string, b *feed.Bulkhead) {
	hosts, size := max(b.Hosts, 1), javaLimit(b.MaxConcurrent)
	w.begin("HystrixThreadPool", name)
	w.int("currentTime", w.time)
	w.int("currentActiveCount", int64(b.InFlight))
	w.int("currentCompletedTaskCount", int64(b.TotalExecuted))
	w.int("currentCorePoolSize", size)
	w.int("currentLargestPoolSize", size)
	w.int("currentMaximumPoolSize", size)
	w.int("currentPoolSize", size)
	w.int("currentQueueSize", int64(b.Queued))
	w.int("currentTaskCount", int64(b.TotalExecuted)+int64(b.InFlight+b.Queued))
	w.int("rollingCountThreadsExecuted", int64(b.Executed))
	w.int("rollingMaxActiveThreads", int64(b.MaxInFlight))
	w.int("rollingCountCommandRejections", int64(b.Rejected))
	w.int("propertyValue_queueSizeRejectionThreshold", int64(max(b.Queue, 0))) // already a sum over hosts
	w.int("propertyValue_metricsRollingStatisticalWindowInMilliseconds", round(b.Window*1000)*int64(hosts))
	w.int("reportingHosts", int64(hosts))
	w.end()
}

func (w *hystrixWriter) collapser(c *feed.Collapser) {
	hosts := max(c.Hosts, 1)
	w.begin("HystrixCollapser", inert(c.Name))
	w.int("currentTime", w.time)
	w.int("rollingCountRequestsBatched", int64(c.Calls))
	w.int("rollingCountBatches", int64(c.Batches))
	w.int("rollingCountResponsesFromCache", int64(c.CacheHits))
	w.distribution("batchSize", &c.Sizes, float64(hosts), 25)
	w.bool("propertyValue_requestCacheEnabled", c.Cache)
	w.int("propertyValue_maxRequestsInBatch", javaLimit(c.BatchSize))
	w.int("propertyValue_timerDelayInMilliseconds", round(c.BatchDelay*1000))
	w.int("reportingHosts", int64(hosts))
	w.end()
}

// javaLimit spells no limit as Hystrix does.
func javaLimit(n int) int64 {
	if n == seawall.Off {
		return math.MaxInt32
	}
	return int64(n)
}

func round(v float64) int64 { return int64(math.Round(v)) }
