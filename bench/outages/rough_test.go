package outages

import (
	"math"
	"math/rand/v2"
)

// together is the time between calls that come at once. It gives them an order, so that runs repeat.
const together = 1e-6

// rough is healthy workloads with the bursts, pauses and partial failures of production.
func (f family) rough() []workload {
	// Batches grow with the traffic.
	size := func(at200 float64) int { return int(math.Ceil(at200 * f.roughness * f.rate / 200)) }
	last := func(length, period float64, change func(*conditions)) func(float64, *conditions) {
		return func(t float64, c *conditions) {
			if math.Mod(t, period) >= period-length {
				change(c)
			}
		}
	}
	heavyTail := f.healthy("heavy tail", func(r *rand.Rand) []call {
		calls := f.steady(r)
		for i := range calls {
			calls[i].latency = min(f.latency*math.Exp(1.4*r.NormFloat64()), 1.8)
		}
		return calls
	}, nil)
	heavyTail.timeout = 2

	return []workload{
		f.healthy("pauses", f.steady, func(t float64, c *conditions) {
			if left := 8 - math.Mod(t, 8); left < 0.35*f.roughness {
				c.stall = left
			}
		}),
		f.healthy("reports", func(r *rand.Rand) []call {
			return merge(f.steady(r), f.batches(r, 6, size(66), func(c *call) { c.latency = 0.45 * f.roughness }))
		}, nil),
		f.healthy("cache flush", f.steady, last(10, 30, func(c *conditions) { c.slowdown = 0.3 * f.roughness / f.latency })),
		f.healthy("poison batch", func(r *rand.Rand) []call {
			return merge(f.steady(r), f.batches(r, 2, size(12), func(c *call) { c.luck = -1 }))
		}, nil),
		f.healthy("bad replica", f.steady, last(15, 40, func(c *conditions) { c.failing = 1.0 / 3 })),
		f.healthy("hung replica", f.steady, last(15, 40, func(c *conditions) { c.failing, c.hanging = 1.0/3, true })),
		f.healthy("fan-out", f.fanOut, nil),
		heavyTail,
		f.healthy("cron", func(r *rand.Rand) []call {
			slow := func(c *call) { c.latency = f.latency + r.Float64()*(0.5*f.roughness-f.latency) }
			return merge(f.poisson(r, f.rate/100, 0, runTime), f.batches(r, 10, size(200), slow))
		}, nil),
	}
}

// batches makes size calls at once, about every period.
func (f family) batches(r *rand.Rand, period float64, size int, change func(*call)) (calls []call) {
	for t := period * (0.5 + r.Float64()); t < runTime-1; t += period * (0.5 + r.Float64()) {
		for i := range size {
			c := f.call(r, t+float64(i)*together)
			change(&c)
			calls = append(calls, c)
		}
	}
	return calls
}

// fanOut makes groups of 4 to 400 calls, whose sizes have a Pareto distribution.
func (f family) fanOut(r *rand.Rand) (calls []call) {
	const meanSize = 15.5
	for _, group := range f.poisson(r, f.rate/meanSize, 0, runTime-1) {
		for i := range int(min(4/math.Pow(1-r.Float64(), 1/1.2), 400)) {
			calls = append(calls, f.call(r, group.at+float64(i)*together))
		}
	}
	return merge(calls, nil)
}
