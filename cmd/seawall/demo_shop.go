package main

import (
	"context"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallhttp"
	"github.com/seawall-go/seawall/collapse"
	"github.com/seawall-go/seawall/lastgood"
	"github.com/seawall-go/seawall/replica"
)

// demoLoop is how often the demo's troubles repeat. That is seldom enough for each to be a new incident.
const demoLoop = time.Minute

// A service is one of the demo's dependencies: how it behaves, and how it is called.
type service struct {
	name   string
	config seawall.Config
	rate   float64 // calls a second, on average
	usual  behavior
	spells []spell
	// fallback has the last good answer stand in for one that failed.
	fallback bool
	// replicas is how many servers it has, if more than one.
	replicas int
	// routes are the paths that it is called on, if its spells strike only the first.
	routes []string
}

type behavior struct {
	latency time.Duration // the median
	// These are shares of requests. A straggler takes 20 times as long.
	failing, unavailable, notFound, stragglers float64
	// surge adds this many times the usual rate of calls, at a low priority.
	surge float64
	// stream is how long an answer goes on for, as server-sent events, and breaking the share that end in an error.
	stream   time.Duration
	breaking float64
	// drill has an operator inject errors into this percentage of calls.
	drill int
}

// A spell is the part of each loop, in seconds, in which a service behaves otherwise. Each of a
// service's spells strikes the next of its replicas.
type spell struct {
	from, to float64
	behavior
}

func demoBulkheads() map[string]seawall.BulkheadConfig {
	return map[string]seawall.BulkheadConfig{"database": {MaxConcurrent: 12, Queue: 4}}
}

func demoServices() []service {
	const ms = time.Millisecond
	return []service{
		{
			name: "payments", rate: 40, usual: behavior{latency: 45 * ms},
			config: seawall.Config{Group: "checkout", Window: 5 * time.Second, Sleep: 3 * time.Second},
			spells: []spell{{1.5, 8.5, behavior{latency: 15 * ms, failing: 1}}},
		},
		{
			name: "inventory", rate: 45, usual: behavior{latency: 12 * ms}, fallback: true,
			config: seawall.Config{Group: "checkout", Bulkhead: "database", Timeout: 300 * ms, Window: 5 * time.Second},
			spells: []spell{{13, 20, behavior{latency: 900 * ms}}},
		},
		{
			name: "orders", rate: 25, usual: behavior{latency: 20 * ms},
			config: seawall.Config{Group: "checkout", Bulkhead: "database"},
			spells: []spell{{51, 57, behavior{latency: 20 * ms, drill: 30}}},
		},
		{
			name: "shipping", rate: 20, usual: behavior{latency: 80 * ms, failing: 0.03},
			config: seawall.Config{Group: "checkout", Attempts: 3},
		},
		{
			name: "search", rate: 60, usual: behavior{latency: 25 * ms}, fallback: true,
			config: seawall.Config{Group: "catalog", Policy: seawall.Adaptive},
			spells: []spell{{21, 25, behavior{latency: 160 * ms}}, {25, 27.5, behavior{latency: 40 * ms, unavailable: 1}}},
		},
		{
			name: "recommendations", rate: 35, usual: behavior{latency: 60 * ms}, fallback: true,
			config: seawall.Config{Group: "catalog", Timeout: 250 * ms},
			spells: []spell{{4, 12, behavior{latency: 190 * ms}}},
		},
		{
			name: "sessions", rate: 80, usual: behavior{notFound: 0.04},
			config: seawall.Config{Group: "accounts", Timeout: 200 * ms},
		},
		{
			name: "profiles", rate: 150, usual: behavior{latency: 6 * ms},
			config: seawall.Config{Group: "accounts", BatchSize: 20, BatchDelay: 40 * ms},
		},
		{
			name: "prices", rate: 60, usual: behavior{latency: 15 * ms}, replicas: 3,
			config: seawall.Config{Group: "catalog", Timeout: 500 * ms, Attempts: 2},
			spells: []spell{{3, 9, behavior{failing: 1}}, {13, 19, behavior{latency: time.Minute}}, {23, 28, behavior{latency: 200 * ms}}},
		},
		{
			name: "reviews", rate: 40, usual: behavior{latency: 15 * ms, stragglers: 0.03},
			config: seawall.Config{Group: "catalog", HedgePercentile: 95},
		},
		{
			name: "email", rate: 8, usual: behavior{latency: 30 * ms},
			config: seawall.Config{Group: "accounts", Rate: 20, Burst: 10},
			spells: []spell{{38, 44, behavior{latency: 30 * ms, surge: 3}}},
		},
		{
			name: "fraud", rate: 25, usual: behavior{latency: 35 * ms},
			config: seawall.Config{Group: "checkout", Mode: seawall.ForcedClosed, Window: 3 * time.Second, Sleep: 2 * time.Second},
			spells: []spell{{9, 12.5, behavior{latency: 35 * ms, failing: 0.2, unavailable: 0.65}}},
		},
		{
			name: "billing", rate: 40, usual: behavior{latency: 30 * ms},
			routes: []string{"/invoices/1042/pdf", "/invoices/1042/pdf", "/invoices/1042", "/cards"},
			config: seawall.Config{Group: "accounts", Window: 3 * time.Second, Sleep: 2 * time.Second, ErrorPercent: 30},
			spells: []spell{{30, 39, behavior{latency: 30 * ms, failing: 1}}},
		},
		{
			name: "assistant", rate: 6, usual: behavior{latency: 150 * ms, stream: 3 * time.Second},
			config: seawall.Config{Group: "catalog", MaxStreams: 50, Timeout: 10 * time.Second},
			spells: []spell{{43, 49, behavior{latency: 150 * ms, stream: time.Second, breaking: 0.6}}},
		},
	}
}

// behaviorAt is how one of the service's servers behaves that long after the demo began.
func (s *service) behaviorAt(elapsed time.Duration, server int) behavior {
	at := (elapsed % demoLoop).Seconds()
	for i, spell := range s.spells {
		if i%s.servers() == server && spell.from <= at && at < spell.to {
			return spell.behavior
		}
	}
	return s.usual
}

func (s *service) servers() int { return max(s.replicas, 1) }

// backend is one of the service's servers.
func (s *service) backend(start time.Time, server int) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		b := s.behaviorAt(time.Since(start), server)
		if len(s.routes) > 0 && r.URL.Path != s.routes[0] {
			b = s.usual
		}
		if rand.Float64() < b.stragglers {
			b.latency *= 20
		}
		takeAbout(r.Context(), b.latency)
		switch luck := rand.Float64(); {
		case luck < b.failing:
			w.WriteHeader(http.StatusInternalServerError)
		case luck < b.failing+b.unavailable:
			w.WriteHeader(http.StatusServiceUnavailable)
		case luck < b.failing+b.unavailable+b.notFound:
			w.WriteHeader(http.StatusNotFound)
		case b.stream > 0:
			b.sendEvents(w, r)
		}
	})
}

func takeAbout(ctx context.Context, median time.Duration) {
	select {
	case <-time.After(time.Duration(float64(median) * math.Exp(0.35*rand.NormFloat64()))):
	case <-ctx.Done():
	}
}

// sendEvents ignores errors, which only say that the client has left.
func (b behavior) sendEvents(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = io.WriteString(w, "data: Hello\n\n")
	_ = http.NewResponseController(w).Flush()
	if takeAbout(r.Context(), b.stream); rand.Float64() < b.breaking {
		_, _ = io.WriteString(w, "event: error\ndata: overloaded\n\n")
	}
}

// caller defines the service's command, and returns a function that makes one call through it. The
// engine counts how the call ends, and nothing else here cares.
func (s *service) caller(eng *seawall.Engine, base http.RoundTripper, addresses []string) (func(context.Context), error) {
	url := "http://" + addresses[0]
	cmd, err := eng.Define(s.name, s.config)
	if err != nil {
		return nil, err
	}
	if s.config.BatchSize > 0 {
		batches := collapse.New(cmd, func(ctx context.Context, ids []int) (map[int]bool, error) {
			found := map[int]bool{}
			for _, id := range ids {
				found[id] = true
			}
			return found, demoGet(ctx, base, url)
		}, nil)
		return func(ctx context.Context) { _, _ = batches.Get(ctx, rand.N(1000)) }, nil
	}

	options := &seawallhttp.TransportOptions{Base: base, Command: cmd}
	if len(addresses) > 1 {
		set, err := replica.New(cmd, addresses...)
		if err != nil {
			return nil, err
		}
		options.Command, options.Replicas = nil, map[string]*replica.Set{addresses[0]: set}
	}
	guarded, err := seawallhttp.NewTransport(eng, options)
	if !s.fallback {
		return func(ctx context.Context) { _ = demoGet(ctx, guarded, url+s.anyRoute()) }, err
	}
	answers := lastgood.New[string, bool](cmd, nil)
	return func(ctx context.Context) {
		route := s.anyRoute()
		_, _ = answers.DoGuarded(ctx, route, func(ctx context.Context) (bool, error) { return true, demoGet(ctx, guarded, url+route) })
	}, err
}

func (s *service) anyRoute() string {
	routes := s.routes
	if routes == nil {
		routes = []string{"/list", "/find", "/count", "/details", "/history", "/summary"}
	}
	return routes[rand.N(len(routes))]
}

func demoGet(ctx context.Context, transport http.RoundTripper, url string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}

// load makes calls until ctx ends. As with real users, they come at random, in slow waves, and do not
// wait for each other.
func (s *service) load(ctx context.Context, start time.Time, call func(context.Context)) {
	var calls sync.WaitGroup
	defer calls.Wait()
	for {
		surge := s.behaviorAt(time.Since(start), 0).surge
		rate := s.rate * (1 + 0.2*math.Sin(time.Since(start).Seconds()/7+s.rate)) * (1 + surge)
		select {
		case <-time.After(time.Duration(rand.ExpFloat64() / rate * float64(time.Second))):
			priority := seawall.PriorityNormal
			if rand.Float64()*(1+surge) > 1 {
				priority = seawall.PriorityLow
			}
			calls.Go(func() { call(seawall.WithPriority(ctx, priority)) })
		case <-ctx.Done():
			return
		}
	}
}

// runDrills sets an override for each of the service's drills as it comes, until ctx ends.
func (s *service) runDrills(ctx context.Context, eng *seawall.Engine, start time.Time) error {
	at := func(loop time.Time, second float64) time.Time {
		return loop.Add(time.Duration(second * float64(time.Second)))
	}
	drills := slices.DeleteFunc(slices.Clone(s.spells), func(spell spell) bool { return spell.drill == 0 })
	for loop := start; len(drills) > 0; loop = loop.Add(demoLoop) {
		for _, d := range drills {
			select {
			case <-time.After(time.Until(at(loop, d.from))):
			case <-ctx.Done():
				return nil
			}
			err := eng.SetOverride(seawall.Override{
				Command: s.name, Config: seawall.Config{InjectErrors: d.drill}, Note: "the demo's drill", Expires: at(time.Now(), d.to-d.from),
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}
