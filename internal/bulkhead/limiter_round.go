package bulkhead

import (
	"time"
)

const (
	// A round has at least minAnswers, and lasts at least minRound and half the latency. It is complete
	// when its standard error is down to maxError or, if latencies vary too much for that, after maxAnswers.
	minAnswers = 8
	maxAnswers = 200
	minRound   = 10 * time.Millisecond
	maxError   = 0.1
)

// A round sums the latencies of some calls in a row, and what those would have been with no queue.
type round struct {
	began                 time.Time
	counted               float64 // the calls that were not exempt
	came                  float64 // the usual latencies of the calls that arrived
	calls, load, peak     float64
	met                   float64 // the sum of each call's latency times the load when it began
	latency, usual        float64
	latency2, usual2, mix float64 // the sums of their squares, and of their products
}

// A measure is what a round found.
type measure struct {
	ratio  float64 // of the latency to the usual
	load   float64 // the mean number of calls in flight
	met    float64 // the number that the calls found in flight
	work   float64 // the number that would have been in flight with no queue, which stands for the throughput
	demand float64 // the same for the calls that arrived
}

// capacity is the number of calls that would just keep the bottleneck busy, if it was busy in this round.
func (m measure) capacity() float64 { return m.load / m.ratio }

func (r *round) add(latency, usual float64, met, held int) {
	r.calls++
	r.met += latency * float64(met)
	r.load, r.peak = r.load+float64(held), max(r.peak, float64(held))
	r.latency, r.usual = r.latency+latency, r.usual+usual
	r.latency2, r.usual2, r.mix = r.latency2+latency*latency, r.usual2+usual*usual, r.mix+latency*usual
}

// spread is the variance of the latencies about what the ratio gives, over the square of their mean.
func (r *round) spread() float64 {
	ratio := r.latency / r.usual
	return max(r.latency2-2*ratio*r.mix+ratio*ratio*r.usual2, 0) * r.calls / (r.latency * r.latency)
}

// complete reports whether the ratio is known to within that error. A few answers can agree by chance, so it
// takes their spread to be at least the one given.
func (r *round) complete(spread, maxError float64) bool {
	return r.calls >= maxAnswers || r.calls >= minAnswers && max(r.spread(), spread)/r.calls <= maxError*maxError
}

func (r *round) measure(now time.Time) measure {
	age := now.Sub(r.began).Seconds()
	return measure{ratio: r.latency / r.usual, met: r.met / r.latency, load: max(r.load/r.calls, 1), work: r.usual / age, demand: r.came / age}
}
