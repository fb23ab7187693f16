package fleet

import (
	"cmp"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/stream"
)

// A hystrixRecord has the fields of all Hystrix's types of record.
type hystrixRecord struct {
	Type           string       `json:"type"`
	Name           string       `json:"name"`
	Group          string       `json:"group"`
	ThreadPool     string       `json:"threadPool"`
	CurrentTime    float64      `json:"currentTime"`
	ReportingHosts *int         `json:"reportingHosts"`
	TypeAndName    string       `json:"TypeAndName"` // only from Turbine 2.x
	Open           hystrixValue `json:"isCircuitBreakerOpen"`

	Calls             *int64 `json:"requestCount"`
	Errors            int64  `json:"errorCount"`
	BadRequests       uint64 `json:"rollingCountBadRequests"`
	Collapsed         uint64 `json:"rollingCountCollapsedRequests"`
	Thrown            uint64 `json:"rollingCountExceptionsThrown"`
	Failure           uint64 `json:"rollingCountFailure"`
	FallbackFailure   uint64 `json:"rollingCountFallbackFailure"`
	FallbackMissing   uint64 `json:"rollingCountFallbackMissing"`
	FallbackRejection uint64 `json:"rollingCountFallbackRejection"`
	FallbackSuccess   uint64 `json:"rollingCountFallbackSuccess"`
	FromCache         uint64 `json:"rollingCountResponsesFromCache"`
	SemaphoreRejected uint64 `json:"rollingCountSemaphoreRejected"`
	ShortCircuited    uint64 `json:"rollingCountShortCircuited"`
	Success           uint64 `json:"rollingCountSuccess"`
	PoolRejected      uint64 `json:"rollingCountThreadPoolRejected"`
	Timeout           uint64 `json:"rollingCountTimeout"`
	InFlight          int    `json:"currentConcurrentExecutionCount"`
	MaxInFlight       int    `json:"rollingMaxConcurrentExecutionCount"`

	LatencyMean float64            `json:"latencyExecute_mean"`
	Latency     hystrixPercentiles `json:"latencyExecute"`

	MinCalls     hystrixValue `json:"propertyValue_circuitBreakerRequestVolumeThreshold"`
	Sleep        hystrixValue `json:"propertyValue_circuitBreakerSleepWindowInMilliseconds"`
	ErrorPercent hystrixValue `json:"propertyValue_circuitBreakerErrorThresholdPercentage"`
	ForceOpen    hystrixValue `json:"propertyValue_circuitBreakerForceOpen"`
	ForceClosed  hystrixValue `json:"propertyValue_circuitBreakerForceClosed"`
	Enabled      hystrixValue `json:"propertyValue_circuitBreakerEnabled"`
	Strategy     hystrixValue `json:"propertyValue_executionIsolationStrategy"`
	PoolOverride hystrixValue `json:"propertyValue_executionIsolationThreadPoolKeyOverride"`
	TimeLimit    hystrixValue `json:"propertyValue_executionIsolationThreadTimeoutInMilliseconds"`
	Semaphore    hystrixValue `json:"propertyValue_executionIsolationSemaphoreMaxConcurrentRequests"`
	MaxFallbacks hystrixValue `json:"propertyValue_fallbackIsolationSemaphoreMaxConcurrentRequests"`
	Window       hystrixValue `json:"propertyValue_metricsRollingStatisticalWindowInMilliseconds"`
	Cache        hystrixValue `json:"propertyValue_requestCacheEnabled"`

	Active     int          `json:"currentActiveCount"`
	Completed  uint64       `json:"currentCompletedTaskCount"`
	PoolSize   float64      `json:"currentMaximumPoolSize"`
	Queued     int          `json:"currentQueueSize"`
	Executed   uint64       `json:"rollingCountThreadsExecuted"`
	MaxActive  int          `json:"rollingMaxActiveThreads"`
	Rejections uint64       `json:"rollingCountCommandRejections"`
	Queue      hystrixValue `json:"propertyValue_queueSizeRejectionThreshold"`

	Batched    uint64             `json:"rollingCountRequestsBatched"`
	Batches    uint64             `json:"rollingCountBatches"`
	SizeMean   float64            `json:"batchSize_mean"`
	Sizes      hystrixPercentiles `json:"batchSize"`
	BatchSize  hystrixValue       `json:"propertyValue_maxRequestsInBatch"`
	BatchDelay hystrixValue       `json:"propertyValue_timerDelayInMilliseconds"`
}

type hystrixPercentiles struct {
	P0   *float64 `json:"0"` // batch sizes have none
	P25  float64  `json:"25"`
	P50  float64  `json:"50"`
	P75  float64  `json:"75"`
	P90  float64  `json:"90"`
	P95  float64  `json:"95"`
	P99  float64  `json:"99"`
	P995 float64  `json:"99.5"`
	P100 float64  `json:"100"`
}

// update is nil for a record that holds no figures.
func (h *hystrixRecord) update() (*update, error) {
	u := &update{report: new(feed.Report), standing: h.isSparse()}
	switch r := u.report; {
	case h.Type == "":
		return nil, errors.New("a record has no type")
	case h.Type == "meta" || strings.EqualFold(h.Type, "ping"): // Turbine's, and Spring Cloud's
		return nil, nil
	case h.hosts() < 0:
		return nil, errors.New("reportingHosts is negative")
	case h.hosts() == 0: // Turbine has lost the last host that had it
		u.emptied = true
		u.removed = []feed.Removed{{Name: h.Name, Type: map[string]string{
			"HystrixCommand": "command", "HystrixThreadPool": "bulkhead", "HystrixCollapser": "collapser",
		}[h.Type]}}
	case h.Type == "HystrixCommand":
		if h.Calls == nil {
			return nil, errors.New("a command has no requestCount")
		}
		settings := h.settings()
		r.Commands, r.Details = []feed.Command{h.command(&settings)}, []feed.Detail{{Name: h.Name, Settings: settings}}
	case h.Type == "HystrixThreadPool":
		r.Bulkheads = []feed.Bulkhead{h.bulkhead()}
	case h.Type == "HystrixCollapser":
		r.Collapsers = []feed.Collapser{h.collapser()}
	default:
		return nil, errUnknown
	}
	return u, nil
}

func (h *hystrixRecord) hosts() int {
	if h.ReportingHosts == nil {
		return 1
	}
	return *h.ReportingHosts
}

// kind knows Turbine by the lack of a time in a command. The pools of hystrix-go have none either.
func (h *hystrixRecord) kind() string {
	if h.hosts() != 1 || h.CurrentTime == 0 && h.Type == "HystrixCommand" {
		return kindTurbine
	}
	return kindHystrix
}

// isHystrixGo knows a command from afex/hystrix-go, which names no pool and writes "" where Java writes null.
func (h *hystrixRecord) isHystrixGo() bool {
	return h.CurrentTime != 0 && h.ThreadPool == "" && h.PoolOverride.present && h.PoolOverride.text == ""
}

// isSparse reports whether the record may not come again although it still holds. Turbine 1.x leaves out
// a record that has not changed, and hystrix-go drops those that do not fit in its queue.
func (h *hystrixRecord) isSparse() bool {
	return h.CurrentTime == 0 && h.TypeAndName == "" || h.isHystrixGo()
}

func (h *hystrixRecord) command(s *feed.Settings) feed.Command {
	var rolling bucket.Counts
	rolling.Add(stream.Success, h.Success)
	rolling.Add(stream.Failure, h.Failure)
	rolling.Add(stream.Timeout, h.Timeout)
	rolling.Add(stream.Rejected, h.SemaphoreRejected+h.PoolRejected)
	rolling.Add(stream.ShortCircuited, h.ShortCircuited)
	rolling.Add(stream.BadRequest, h.BadRequests)
	rolling.Add(stream.CacheHit, h.FromCache)
	rolling.Add(stream.FallbackSuccess, h.FallbackSuccess)
	rolling.Add(stream.FallbackFailure, h.FallbackFailure)
	rolling.Add(stream.FallbackRejected, h.FallbackRejection)
	rolling.Add(stream.FallbackMissing, h.FallbackMissing)
	rolling.Add(stream.ErrorReturned, h.Thrown)

	window := s.Window.Seconds()
	if h.isHystrixGo() {
		window = hystrixGoWindow(h.CurrentTime, *h.Calls)
	}
	c := feed.Command{
		Name: h.Name, Group: h.Group, Bulkhead: s.Bulkhead, Window: window, Estimated: true,
		Calls: *h.Calls, Errors: h.Errors, ErrorThreshold: s.ErrorPercent, MinCalls: max(s.MinCalls, 0),
		Rolling: feed.Counts(rolling), Rate: float64(rolling.Of(stream.Outcomes)) / window,
		Latency:  h.Latency.distribution(h.LatencyMean, 1000*float64(h.hosts())),
		InFlight: h.InFlight, MaxInFlight: h.MaxInFlight, MaxConcurrent: max(s.MaxConcurrent*h.hosts(), seawall.Off),
		Collapsed: h.Collapsed, Hosts: &feed.Hosts{States: h.states()},
	}
	for state, n := range c.Hosts.States {
		if n > 0 && severity[state] > severity[c.State] {
			c.State = breaker.State(state)
		}
	}
	return c
}

// hystrixGoWindow is the seconds that hystrix-go's counts cover, although it says 10. They are nine whole
// seconds and the present one so far. A tenth whole one stays until the present one has a call, so it
// is added in as far as that is likely.
func hystrixGoWindow(nowMillis float64, calls int64) float64 {
	present := math.Mod(math.Abs(nowMillis), 1000) / 1000
	return feed.Brief(9 + present + math.Exp(-present*float64(calls)/10))
}

// states goes by the properties first, in the order in which Hystrix obeys them. In 1.5.18, the flag that
// says whether the circuit is open takes no notice of them.
func (h *hystrixRecord) states() (states feed.States) {
	hosts := uint64(h.hosts())
	rest := hosts
	take := func(state breaker.State, n uint64) {
		states[state] = min(n, rest)
		rest -= states[state]
	}
	take(breaker.Disabled, h.Enabled.count("false", hosts))
	take(breaker.ForcedOpen, h.ForceOpen.count("true", hosts))
	take(breaker.ForcedClosed, h.ForceClosed.count("true", hosts))
	open := h.Open.count("true", hosts)
	take(breaker.Open, open-min(states[breaker.ForcedOpen], open))
	take(breaker.Closed, rest)
	return states
}

// property is one host's value. Turbine 1.x adds up numbers, and is known by its lack of a time.
func (h *hystrixRecord) property(v hystrixValue, missing float64) float64 {
	if v.summed && h.CurrentTime == 0 {
		return math.Round(v.number(missing) / float64(h.hosts()))
	}
	return v.number(missing)
}

func (h *hystrixRecord) duration(v hystrixValue, missing float64) time.Duration {
	return time.Duration(min(h.property(v, missing), 1e12)) * time.Millisecond
}

func (h *hystrixRecord) settings() feed.Settings {
	s := feed.Settings(seawall.Defaults())
	s.Group, s.Window, s.Sleep = h.Group, h.duration(h.Window, 10_000), h.duration(h.Sleep, 5000)
	s.Timeout, s.CountLocal = cmp.Or(h.duration(h.TimeLimit, 1000), seawall.Off), seawall.On
	s.MinCalls, s.ErrorPercent = limitOf(h.property(h.MinCalls, 20)), limitOf(h.property(h.ErrorPercent, 50))
	s.MaxConcurrent, s.MaxFallbacks = limitOf(h.property(h.Semaphore, 10)), limitOf(h.property(h.MaxFallbacks, 10))
	if s.ErrorPercent > 100 {
		s.ErrorPercent = seawall.Off
	}
	if h.Strategy.text == "THREAD" {
		s.Isolation, s.MaxConcurrent, s.Bulkhead = seawall.Goroutine, seawall.Off, cmp.Or(h.ThreadPool, h.Group)
	}
	if h.Cache.text == "false" {
		s.Cache = seawall.Off
	}
	switch {
	case h.Enabled.text == "false":
		s.Mode = seawall.Disabled
	case h.ForceOpen.text == "true":
		s.Mode = seawall.ForcedOpen
	case h.ForceClosed.text == "true":
		s.Mode = seawall.ForcedClosed
	}
	return s
}

// bulkhead relies on a pool's numeric properties being sums in every merged feed.
func (h *hystrixRecord) bulkhead() feed.Bulkhead {
	hosts, window, queue := float64(h.hosts()), h.Window.number(10_000), h.Queue.number(0)
	if h.Window.summed {
		window /= hosts
	}
	if !h.Queue.summed {
		queue *= hosts
	}
	return feed.Bulkhead{
		Name: h.Name, MaxConcurrent: limitOf(h.PoolSize), Queue: limitOf(queue), Window: window / 1000, Hosts: h.hosts(),
		InFlight: h.Active, MaxInFlight: h.MaxActive, Queued: h.Queued,
		Executed: h.Executed, Rejected: h.Rejections, TotalExecuted: h.Completed,
	}
}

func (h *hystrixRecord) collapser() feed.Collapser {
	return feed.Collapser{
		Name: h.Name, Calls: h.Batched, Batches: h.Batches, CacheHits: h.FromCache, Hosts: h.hosts(),
		Sizes:     h.Sizes.distribution(h.SizeMean, float64(h.hosts())),
		BatchSize: limitOf(h.property(h.BatchSize, seawall.Off)), BatchDelay: h.duration(h.BatchDelay, 10).Seconds(), Cache: h.Cache.text != "false",
	}
}

// distribution divides by scale. Hystrix gives -1 when it keeps no percentiles.
func (p *hystrixPercentiles) distribution(mean, scale float64) feed.Distribution {
	d := feed.Distribution{
		Mean: max(mean, 0) / scale, Approximate: true,
		Min: *cmp.Or(p.P0, &p.P25), P25: p.P25, P50: p.P50, P75: p.P75, P90: p.P90, P95: p.P95, P99: p.P99, P995: p.P995, Max: p.P100,
	}
	for _, point := range d.Percentiles() {
		*point.Value = max(*point.Value, 0) / scale
	}
	return d
}

// limitOf reads Java's largest int, and anything negative, as no limit.
func limitOf(v float64) int {
	if v >= 0 && v < math.MaxInt32 {
		return int(v)
	}
	return seawall.Off
}
