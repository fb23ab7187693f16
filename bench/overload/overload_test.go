package overload

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallhttp"
	"github.com/seawall-go/seawall/bench/internal/measure"
	"github.com/seawall-go/seawall/bench/internal/sim"
)

const (
	workers  = 8
	work     = 40 * time.Millisecond
	deadline = time.Second

	calm, surge = 5 * time.Second, 20 * time.Second // only the surge is scored, from its first request
	seeds       = 3
)

type guard struct {
	name string
	wrap func(testing.TB, http.Handler) http.Handler
}

var (
	adaptive = guard{"Seawall, Adaptive", func(tb testing.TB, next http.Handler) http.Handler {
		return sim.Middleware(sim.Engine(tb), seawall.Config{Policy: seawall.Adaptive}).Wrap(next)
	}}
	guards = []guard{
		{"none", func(_ testing.TB, next http.Handler) http.Handler { return next }},
		{"failsafe-go, tuned", sim.Prioritized},
		adaptive,
	}
)

// A mix is two kinds of request. The favored fit, and the rest make up the overload.
type mix struct {
	share                        float64 // of the capacity, that the favored need
	priority, tenant, restTenant string
}

var (
	priorities = mix{share: 0.5, priority: "high"}
	tenants    = mix{share: 0.25, tenant: "light", restTenant: "heavy"}
)

// A score is what became of the requests of a surge.
type score struct {
	sync.Mutex
	sent, served     int             // the favored that were sent, and all that were served in time
	loaded, unloaded []time.Duration // of the favored that were served
	possible         float64
}

func (s *score) favored() float64 { return float64(len(s.loaded)) / float64(s.sent) }
func (s *score) used() float64    { return float64(s.served) / s.possible }

func (s *score) slowdown() float64 {
	slices.Sort(s.loaded)
	slices.Sort(s.unloaded)
	return float64(s.loaded[len(s.loaded)/2]) / float64(s.unloaded[len(s.unloaded)/2])
}

func (s *score) add(favored, inSurge, served bool, latency time.Duration) {
	s.Lock()
	defer s.Unlock()
	if inSurge && favored {
		s.sent++
	}
	if inSurge && served {
		s.served++
	}
	switch {
	case !served || !favored:
	case inSurge:
		s.loaded = append(s.loaded, latency)
	default:
		s.unloaded = append(s.unloaded, latency)
	}
}

// A load is a calm time at half the capacity, and then a surge.
type load struct {
	mix
	capacity, times float64
	calm, surge     time.Duration
}

// offer sends the load to a server's routes /favored and /rest. Each request says how much work it is.
func (l load) offer(wg *sync.WaitGroup, s *score, seed uint64, server http.RoundTripper, url string) {
	s.possible += l.capacity * l.surge.Seconds()
	send := func(route string, transport http.RoundTripper) func(time.Duration, float64) {
		return func(at time.Duration, luck float64) {
			ctx, cancel := context.WithTimeout(context.Background(), deadline)
			defer cancel()
			start := time.Now()
			served := sim.Get(ctx, transport, fmt.Sprintf("%s/%s?%f", url, route, luck))
			s.add(route == "favored", at >= l.calm, served, time.Since(start))
		}
	}
	sim.Arrive(wg, 2*seed, l.calm+l.surge, func(time.Duration) float64 { return l.share * l.capacity }, send("favored", sim.Labeled(server, l.priority, l.tenant)))
	sim.Arrive(wg, 2*seed+1, l.calm+l.surge, func(at time.Duration) float64 {
		if at < l.calm {
			return (0.5 - l.share) * l.capacity
		}
		return (l.times - l.share) * l.capacity
	}, send("rest", sim.Labeled(server, "", l.restTenant)))
	wg.Wait()
}

func routes(work func(luck float64)) http.Handler {
	mux := http.NewServeMux()
	for _, route := range []string{"/favored", "/rest"} {
		mux.HandleFunc(route, func(_ http.ResponseWriter, r *http.Request) {
			work(measure.Must(strconv.ParseFloat(r.URL.RawQuery, 64)))
		})
	}
	return mux
}

// simulate runs a server that, like most, works through requests whose clients have left.
func simulate(t *testing.T, g guard, m mix, times float64) *score {
	s := new(score)
	for seed := range uint64(seeds) {
		synctest.Test(t, func(t *testing.T) {
			var wg sync.WaitGroup
			pool := make(sim.Pool, workers)
			server := g.wrap(t, routes(func(luck float64) { pool.Work(sim.Times(work, luck)) }))
			load{m, workers / work.Seconds(), times, calm, surge}.offer(&wg, s, seed, sim.Wire(&wg, server), "http://server")
		})
	}
	return s
}

func TestWorkers(t *testing.T) {
	measure.Header("load", "guard", "important served", "light tenant served", "their median latency", "capacity used in time")
	for _, times := range []float64{2, 4, 10} {
		t.Run(fmt.Sprint(times), func(t *testing.T) {
			if testing.Short() && times > 2 {
				t.Skip("it takes half a minute")
			}
			for _, g := range guards {
				p, n := simulate(t, g, priorities, times), simulate(t, g, tenants, times)
				measure.Row(fmt.Sprint(times, "x"), g.name, percent(p.favored()), percent(n.favored()),
					fmt.Sprintf("%.1fx; %.1fx", p.slowdown(), n.slowdown()), percent(min(p.used(), n.used())))
				if g.name == adaptive.name {
					assert.GreaterOrEqual(t, p.favored(), 0.995)
					assert.GreaterOrEqual(t, n.favored(), 0.99)
					assert.LessOrEqual(t, max(p.slowdown(), n.slowdown()), 2.3)
					assert.GreaterOrEqual(t, min(p.used(), n.used()), 0.95)
				}
			}
		})
	}
}

// Each of three tiers makes three attempts at the next, and the last calls a leaf that fails.
func TestRetriesThroughTiers(t *testing.T) {
	measure.Header("tiers", "calls to the leaf for one request")
	for _, internal := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			var wg sync.WaitGroup
			var calls atomic.Int32
			var server http.Handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				calls.Add(1)
				w.WriteHeader(http.StatusServiceUnavailable)
			})
			for range 3 {
				eng := sim.Engine(t)
				client := measure.Must(seawallhttp.NewTransport(eng, &seawallhttp.TransportOptions{
					Base: sim.Wire(&wg, server), Internal: internal, Commands: seawall.KeyedConfig{Config: seawall.Config{Attempts: 3}},
				}))
				server = measure.Must(seawallhttp.NewMiddleware(eng, &seawallhttp.MiddlewareOptions{Internal: internal})).Wrap(
					http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
						if !sim.Get(r.Context(), client, "http://next/") {
							w.WriteHeader(http.StatusBadGateway)
						}
					}))
			}
			assert.False(t, sim.Get(t.Context(), sim.Wire(&wg, server), "http://first/"))
			measure.Row(fmt.Sprint("Internal: ", internal), fmt.Sprint(calls.Load()))
			assert.Equal(t, internal, calls.Load() == 3)
		})
	}
}

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }
