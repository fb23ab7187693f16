package breaker

import "math"

const (
	roundSize      = 16 // answers
	baselineMemory = 30 // seconds
	quickRounds    = 4  // that a new baseline follows closely
	fallMemory     = 16 // rounds

	// A call is overdue past the longest of these four, but in any case somewhat before it times out.
	meanTolerance    = 6
	tailTolerance    = 2
	arrivalTolerance = 12   // gaps between calls
	minTolerance     = 0.05 // seconds; less than this may be our own scheduler's doing
	timeoutShare     = 0.7
)

// A baseline is how a dependency answers when it is well.
type baseline struct {
	rounds     int // that it has learned from
	mean, tail float64
	peak       float64 // concurrency; like tail, the highest of a typical round
}

// learn lets latency rise so slowly that a growing queue outruns it.
func (b *baseline) learn(round step) {
	b.rounds++
	quick := 1 / float64(min(b.rounds, fallMemory))
	share := min(round.length/baselineMemory, 1.0/quickRounds)
	if b.rounds <= quickRounds || round.latency() < b.mean {
		share = max(share, quick)
	}
	b.mean += share * (round.latency() - b.mean)
	b.tail += share * (round.slowest - b.tail)
	b.peak += max(share, quick) * (round.peak - b.peak)
}

func (b *baseline) relearn(round step) {
	*b = baseline{rounds: 1, mean: round.latency(), tail: round.slowest, peak: max(b.peak, round.peak)}
}

// tolerance is how long a call may take before it is overdue. A timeout of 0 means none.
func (b *baseline) tolerance(rate, timeout float64) float64 {
	tolerance := math.Inf(1)
	if b.rounds > 0 {
		tolerance = max(meanTolerance*b.mean, tailTolerance*b.tail, arrivalTolerance/max(rate, 1), minTolerance)
	}
	if timeout > 0 {
		tolerance = min(tolerance, max(timeoutShare*timeout, 2*b.mean))
	}
	return tolerance
}

// usualLoad is a limit that lets the usual traffic through, and little more.
func (b *baseline) usualLoad() float64 { return b.peak + 3 }
