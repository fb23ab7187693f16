package outages

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/label"
)

const (
	runTime   = 120.0 // seconds, like every time in this package that is not a Duration
	faultFrom = 30.0
)

// A family is one kind of traffic and trouble, on which all the workloads run.
type family struct {
	rate         float64 // calls a second
	latency      float64 // the median of a good call
	failLatency  float64
	fault, blip  float64 // their lengths
	blipEvery    float64 // or 0 for 15
	brown, noise float64 // shares of calls that fail
	roughness    float64 // scales the pauses, slow spells and batches of the rough workloads
}

func (f family) String() string {
	ms := func(s float64) time.Duration { return duration(s).Round(10 * time.Microsecond) }
	return fmt.Sprintf("%g calls/s, %v, faults of %v, blips of %v, brownout %g%%, noise %g%%, roughness %g",
		f.rate, ms(f.latency), ms(f.fault), ms(f.blip), math.Round(100*f.brown), math.Round(100*f.noise), f.roughness)
}

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

// A call has its luck drawn in advance, so that every guard meets the same calls.
type call struct {
	at      float64
	latency float64 // if the dependency is well
	luck    float64 // from 0 to 1; it fails if this is below the share that is failing when it is sent

	method, path, tenant string // empty for a call with no labels
	immune               bool   // it is not among the calls that the trouble is about
}

func (c call) context() context.Context {
	ctx := context.Background()
	if c.path != "" {
		ctx = seawall.WithOperation(ctx, label.HTTP(c.method, c.path)...)
	}
	if c.tenant != "" {
		ctx = seawall.WithTenant(ctx, c.tenant)
	}
	return ctx
}

// conditions are how the dependency treats a call that is sent at some moment.
type conditions struct {
	failing  float64 // the share of calls
	hanging  bool    // failing calls get no answer
	slowdown float64
	stall    float64 // how long until it starts on the call
	capacity float64 // in calls a second, or 0 for no queue
}

type workload struct {
	family
	name       string
	healthy    bool // so every refusal of a good call is a mistake
	length     float64
	timeout    float64
	calls      func(*rand.Rand) []call // in order of arrival
	change     func(t float64, c *conditions)
	background float64 // the share of immune calls that fail, at all times
	mayRefuse  bool    // the immune calls, as a guard may the health check of a dead service
	workers    int     // if positive, callers in a closed loop make the calls
}

func (w *workload) at(t float64) conditions {
	c := conditions{slowdown: 1}
	if w.change != nil {
		w.change(t, &c)
	}
	return c
}

// meets is how the dependency treats c if it is sent at time t.
func (w *workload) meets(c call, t float64) conditions {
	if c.immune {
		return conditions{slowdown: 1, failing: w.background}
	}
	return w.at(t)
}

// concurrency is the usual number of calls in flight.
func (w *workload) concurrency() float64 {
	if w.workers > 0 {
		return float64(w.workers)
	}
	return w.rate * w.latency
}

func (f family) call(r *rand.Rand, at float64) call {
	return call{at: at, latency: f.latency * math.Exp(0.3*r.NormFloat64()), luck: r.Float64()}
}

// poisson makes calls at random times, at the given rate.
func (f family) poisson(r *rand.Rand, rate, from, to float64) (calls []call) {
	for t := from + r.ExpFloat64()/rate; t < to; t += r.ExpFloat64() / rate {
		calls = append(calls, f.call(r, t))
	}
	return calls
}

func (f family) steady(r *rand.Rand) []call { return f.poisson(r, f.rate, 0, runTime) }

func merge(a, b []call) []call {
	calls := slices.Concat(a, b)
	slices.SortFunc(calls, func(x, y call) int { return int(duration(x.at - y.at)) })
	return calls
}

func (f family) troubled(name string, change func(float64, *conditions)) workload {
	return workload{family: f, name: name, length: runTime, timeout: 1, calls: f.steady, change: change}
}

func (f family) healthy(name string, calls func(*rand.Rand) []call, change func(float64, *conditions)) workload {
	w := f.troubled(name, change)
	w.healthy, w.calls = true, calls
	return w
}

func during(length float64, change func(*conditions)) func(float64, *conditions) {
	return func(t float64, c *conditions) {
		if t >= faultFrom && t < faultFrom+length {
			change(c)
		}
	}
}

// smooth is six kinds of trouble and four healthy workloads, on Poisson arrivals with independent errors.
func (f family) smooth() []workload {
	return []workload{
		f.troubled("outage", during(f.fault, func(c *conditions) { c.failing = 1 })),
		f.troubled("hang", during(f.fault, func(c *conditions) { c.failing, c.hanging = 1, true })),
		f.troubled("blips", func(t float64, c *conditions) {
			if every := cmp.Or(f.blipEvery, 15); t >= every && math.Mod(t, every) < f.blip {
				c.failing = 1
			}
		}),
		f.troubled("brownout", during(f.fault, func(c *conditions) { c.failing = f.brown })),
		f.troubled("overload", func(t float64, c *conditions) {
			if c.capacity = 1.5 * f.rate; t >= faultFrom && t < faultFrom+f.fault {
				c.capacity = f.rate / 2
			}
		}),
		f.troubled("cold", func(t float64, c *conditions) {
			switch up := faultFrom + f.fault*12/32; {
			case t >= up:
				c.capacity = f.rate * (0.1 + 1.4*min((t-up)/20, 1))
			case t >= faultFrom:
				c.failing = 1
			}
		}),
		f.healthy("noise", f.steady, func(_ float64, c *conditions) { c.failing = f.noise }),
		f.healthy("slower", f.steady, during(runTime, func(c *conditions) { c.slowdown = 4 })),
		f.healthy("surge", func(r *rand.Rand) []call {
			return merge(f.steady(r), f.poisson(r, 9*f.rate, faultFrom, faultFrom+5))
		}, nil),
		f.healthy("two-speed", func(r *rand.Rand) []call {
			calls := f.steady(r)
			for i := range calls {
				if r.Float64() < 0.1 {
					calls[i].latency = min(10*calls[i].latency, 0.9)
				}
			}
			return calls
		}, nil),
	}
}

// closedLoop is the workloads in which only the dependency changes, with 50 workers as the callers.
func (f family) closedLoop() []workload {
	all := slices.DeleteFunc(append(f.smooth(), f.rough()...), func(w workload) bool { return w.change == nil })
	for i := range all {
		all[i].workers = 50
	}
	return all
}

func named(workloads []workload, name string) workload {
	return workloads[slices.IndexFunc(workloads, func(w workload) bool { return w.name == name })]
}
