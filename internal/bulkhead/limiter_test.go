package bulkhead

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/seawall-go/seawall/stream"
)

// A flow is calls of one kind, which arrive at random.
type flow struct {
	route, tenant string
	priority      stream.Priority
	rate          float64 // a second
	from, until   time.Duration
	work          func(call)

	mu                    sync.Mutex
	sent, refused, inTime int
	latencies             []time.Duration // of those in time
}

// A call is what a flow's work knows: when it came, and its own luck.
type call struct {
	at time.Duration
	// lag differs for each call. Those admitted at one instant would otherwise race, and a seed would not replay.
	lag time.Duration
	*rand.Rand
}

func (c call) around(median time.Duration, sigma float64) time.Duration {
	return time.Duration(float64(median) * math.Exp(sigma*c.NormFloat64()))
}

// A pool is workers that take calls in order.
type pool chan struct{}

func (p pool) work(d time.Duration) {
	p <- struct{}{}
	time.Sleep(d)
	<-p
}

const (
	surgeAt  = 3 * time.Second
	surgeEnd = 15 * time.Second
	inTime   = 500 * ms
)

// offer plays the flows through one limiter, and scores the calls that come from surgeAt on.
func offer(seed uint64, flows ...*flow) *Limiter {
	l, routes, start := new(Limiter), map[string]*Route{}, time.Now()
	var wg sync.WaitGroup
	var calls atomic.Int64
	for i, f := range flows {
		if routes[f.route] == nil {
			routes[f.route] = l.NewRoute(f.route, true)
		}
		route, random := routes[f.route], rand.New(rand.NewPCG(seed, uint64(i)))
		request := Request{Context: labeled(f.tenant, f.priority), Patience: 450 * ms}
		wg.Go(func() {
			for time.Sleep(f.from + time.Duration(i)); time.Since(start) < f.until; time.Sleep(seconds(random.ExpFloat64() / f.rate)) {
				c := call{time.Since(start), time.Duration(calls.Add(1)), rand.New(rand.NewPCG(random.Uint64(), 0))}
				wg.Go(func() { f.play(route, request, c) })
			}
		})
	}
	wg.Wait()
	return l
}

func (f *flow) play(route *Route, request Request, c call) {
	arrived := time.Now()
	p, err := route.Enter(request)
	if err == nil {
		began := time.Now()
		time.Sleep(c.lag)
		f.work(c)
		p.Finish(time.Since(began), true)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if c.at < surgeAt {
		return
	}
	if f.sent++; err != nil {
		f.refused++
	} else if latency := time.Since(arrived); latency < inTime {
		f.inTime, f.latencies = f.inTime+1, append(f.latencies, latency)
	}
}

func (f *flow) served() float64 { return float64(f.inTime) / float64(f.sent) }

func (f *flow) median() time.Duration {
	slices.Sort(f.latencies)
	return f.latencies[len(f.latencies)/2]
}

func TestLimiterServesWhatMattersAndKeepsTheWorkersBusy(t *testing.T) {
	for _, c := range []struct {
		workers      int
		work         time.Duration
		sigma, times float64
		cold         bool
	}{
		{workers: 8, work: 40 * ms, times: 4},
		{workers: 8, work: 40 * ms, times: 10, sigma: 0.3},
		{workers: 8, work: 20 * ms, times: 2, sigma: 0.8},
		{workers: 2, work: 5 * ms, times: 4, sigma: 0.1},
		{workers: 3, work: 10 * ms, times: 4, sigma: 0.3},
		{workers: 50, work: 80 * ms, times: 3, sigma: 0.3},
		{workers: 8, work: 40 * ms, times: 1.3, sigma: 0.3},
		{workers: 8, work: 40 * ms, times: 4, sigma: 0.3, cold: true},
	} {
		eachSeed(t, fmt.Sprintf("%v", c), func(t *testing.T, seed uint64) {
			workers := make(pool, c.workers)
			capacity := float64(c.workers) / c.work.Seconds() / math.Exp(c.sigma*c.sigma/2)
			work := func(k call) { workers.work(k.around(c.work, c.sigma)) }
			important := &flow{priority: stream.PriorityHigh, rate: capacity / 2, until: surgeEnd, work: work}
			rest := &flow{rate: capacity * (c.times - 0.5), from: surgeAt, until: surgeEnd, work: work}
			if c.cold {
				important.from = surgeAt
			}
			offer(seed, important, rest)
			used := float64(important.inTime+rest.inTime) / capacity / (surgeEnd - surgeAt).Seconds()
			assert.Greater(t, important.served(), 0.99)
			assert.Greater(t, used, 0.9)
			assert.Less(t, important.median(), c.work*27/10)
		})
	}
}

func TestLimiterFindsAQueueAmongCallsWithNoLabels(t *testing.T) {
	for _, times := range []float64{1.1, 2, 4, 10} {
		eachSeed(t, fmt.Sprint(times), func(t *testing.T, seed uint64) {
			workers := make(pool, 8)
			work := func(c call) { workers.work(c.around(40*ms, 0.2)) }
			before, during := &flow{rate: 100, until: surgeAt, work: work}, &flow{rate: 200 * times, from: surgeAt, until: surgeEnd, work: work}
			after := &flow{rate: 100, from: surgeEnd + time.Second, until: surgeEnd + 10*time.Second, work: work}
			l := offer(seed, before, during, after)
			assert.Greater(t, during.inTime, 2400*8/10)
			if times > 1.5 { // near the capacity, a longer queue loses fewer calls
				assert.Less(t, during.median(), 110*ms)
			}
			assert.Equal(t, after.sent, after.inTime)
			assert.Zero(t, l.NewRoute("", true).Limit())
		})
	}
}

// No queue is behind any of these, so no call may be refused.
func TestLimiterLeavesASlowDependencyAlone(t *testing.T) {
	for name, latency := range map[string]func(call) time.Duration{
		"a second slower":        func(c call) time.Duration { return time.Second + c.around(20*ms, 0.3) },
		"three times slower":     func(c call) time.Duration { return c.around(60*ms, 0.3) },
		"ten times, and varied":  func(c call) time.Duration { return c.around(200*ms, 0.8) },
		"half are a second late": func(c call) time.Duration { return time.Duration(c.IntN(2))*time.Second + 20*ms },
		"a hang":                 func(call) time.Duration { return time.Minute },
		"slower and slower":      func(c call) time.Duration { return c.around(20*ms+(c.at-surgeAt)/50, 0.3) },
	} {
		eachSeed(t, name, func(t *testing.T, seed uint64) {
			well := func(c call) { time.Sleep(c.around(20*ms, 0.3)) }
			slow := &flow{route: "slow", rate: 200, until: surgeEnd, work: func(c call) {
				if c.at < surgeAt {
					well(c)
				} else {
					time.Sleep(latency(c))
				}
			}}
			other := &flow{route: "other", rate: 50, until: surgeEnd, work: well}
			offer(seed, slow, other)
			assert.Zero(t, slow.refused)
			assert.Equal(t, other.sent, other.inTime)
			assert.Less(t, other.median(), 25*ms)
		})
	}
}

// When latencies vary, the fastest answers come first, so their mean climbs for a while as a queue's would.
func TestLimiterDoesNotTakeVariedLatenciesForAQueue(t *testing.T) {
	for _, c := range []struct {
		rate   float64
		median time.Duration
		sigma  float64
	}{{50, time.Second, 0.8}, {50, 400 * ms, 1.2}, {200, 200 * ms, 1.2}, {200, time.Second, 0.5}} {
		eachSeed(t, fmt.Sprint(c), func(t *testing.T, seed uint64) {
			well := func(k call) { time.Sleep(k.around(20*ms, 0.3)) }
			before := &flow{route: "slow", rate: c.rate, until: surgeAt, work: well}
			slow := &flow{route: "slow", rate: c.rate, from: surgeAt, until: surgeEnd, work: func(k call) { time.Sleep(k.around(c.median, c.sigma)) }}
			offer(seed, before, slow, &flow{route: "other", rate: 50, until: surgeEnd, work: well})
			assert.Zero(t, slow.refused)
		})
	}
}

func offerSharedDatabase(seed uint64) (checkout, export, cached *flow) {
	database := make(pool, 8)
	query := func(median time.Duration) func(call) { return func(c call) { database.work(c.around(median, 0.3)) } }
	checkout = &flow{route: "checkout", priority: stream.PriorityHigh, rate: 150, until: surgeEnd, work: query(20 * ms)}
	export = &flow{route: "export", rate: 300, from: surgeAt, until: surgeEnd, work: query(60 * ms)}
	cached = &flow{route: "cached", priority: stream.PriorityLow, rate: 300, until: surgeEnd, work: func(c call) { time.Sleep(c.around(10*ms, 0.3)) }}
	hung := &flow{route: "hung", rate: 50, from: 2 * surgeAt, until: surgeEnd, work: func(call) { time.Sleep(time.Minute) }}
	offer(seed, checkout, export, cached, hung)
	return checkout, export, cached
}

func TestLimiterShedsOnlyTheRoutesThatShareTheBottleneck(t *testing.T) {
	eachSeed(t, "", func(t *testing.T, seed uint64) {
		checkout, export, cached := offerSharedDatabase(seed)
		assert.Greater(t, checkout.served(), 0.98)
		assert.Greater(t, cached.served(), 0.995)
		assert.Greater(t, export.inTime, 12*77*8/10, "of what the checkouts leave")
	})
}

// The mix of routes makes the rounds' latency jump about. On the seeds given, it falls while the queue grows.
func TestLimiterFindsAQueueThroughNoisyRounds(t *testing.T) {
	eachSeed(t, "", func(t *testing.T, seed uint64) {
		checkout, _, _ := offerSharedDatabase(seed)
		assert.Greater(t, checkout.served(), 0.85)
	}, 48, 461, 615, 752)
}

// After a cut, only the important route may be served, though it had hardly any answers before.
func TestAProbeDoesNotTrustOneLuckyAnswer(t *testing.T) {
	for name, floodUsual := range map[string]float64{"known flood": 0.005, "flood first seen in the queue": 0.02} {
		l, now := new(Limiter), time.Now()
		important := &Route{limiter: l, usual: 0.005, sum: 0.02, answers: 1}
		flood := &Route{limiter: l, usual: floodUsual, sum: 2, answers: 20}
		l.routes = []*Route{important, flood}
		l.cut(measure{ratio: 0.1 / floodUsual, load: 20}, now)
		important.sum, important.answers, flood.sum, flood.answers = 0.2, 8, 0, 0
		l.probe(measure{ratio: 5, load: 5}, now)
		assert.Equal(t, probing, l.phase, name)
	}
}

func TestLimiterFollowsAChangeOfCapacity(t *testing.T) {
	for _, slowdown := range []float64{0.3, 0.5, 3} {
		eachSeed(t, fmt.Sprint(slowdown), func(t *testing.T, seed uint64) {
			workers, took := make(pool, 8), time.Duration(30*slowdown)*ms
			before := &flow{rate: 800, until: surgeAt, work: func(c call) { workers.work(c.around(30*ms, 0.1)) }}
			after := &flow{rate: 1500, from: surgeAt, until: surgeEnd, work: func(c call) { workers.work(c.around(took, 0.1)) }}
			offer(seed, before, after)
			assert.Greater(t, float64(after.inTime), 0.85*12*8/took.Seconds())
			assert.Less(t, after.median(), 3*took)
		})
	}
}
