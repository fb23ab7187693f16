package breaker

import "math"

const (
	// In a queue, latency grows in proportion to the load, which is a slope of 1. A slope that is surely under
	// noQueueSlope means that the dependency is only slower.
	noQueueSlope = 0.5
	// minTrend is the fewest answers from which the slope's error can be told.
	minTrend = 8
)

// A trend fits a line to the logarithms of answers' latencies, against those of the loads that they met.
type trend struct {
	answers, load, latency float64 // the count, and the means
	load2, latency2, mix   float64 // the sums of the squares about those means, and of the products
}

func (t *trend) add(load, latency float64) {
	x, y := math.Log(load)-t.load, math.Log(latency)-t.latency
	t.answers++
	t.load, t.latency = t.load+x/t.answers, t.latency+y/t.answers
	weight := 1 - 1/t.answers
	t.load2, t.latency2, t.mix = t.load2+weight*x*x, t.latency2+weight*y*y, t.mix+weight*x*y
}

// flat reports whether the latency does not follow the load, so that less load would not lower it.
func (t *trend) flat() bool {
	if t.answers < minTrend || t.load2 == 0 {
		return false
	}
	slope := t.mix / t.load2
	standardError := math.Sqrt(max(t.latency2-slope*t.mix, 0) / (t.answers - 2) / t.load2)
	return slope+2*standardError < noQueueSlope
}

func (t *trend) typicalLatency() float64 { return math.Exp(t.latency) }
