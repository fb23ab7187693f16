package breaker

import "math"

const (
	falseAlarmEvery = 20_000 // seconds, at least, between bursts that are only chance

	errorMemory = 4    // errors
	noiseMemory = 30   // calls, or one second if that is longer
	minNoise    = 0.02 // the share of errors assumed even of a spotless dependency
	maxNoise    = 0.42 // at a half, refusing a call costs as much as sending it

	successWeight   = 1.5 // against an error's 1
	overtakenFactor = 2   // raises the threshold, since the dependency is still answering
)

// A burst is a run of calls in which errors outnumber the rest. This is Page's cumulative sum test, on
// calls in the order in which they were sent. In the order of their ends, the fast errors of a batch would
// all come before its slow successes.
type burst struct {
	first      call
	last       int64   // the number of the latest error
	errors     float64 // from first to last
	discounted float64 // calls since first that say nothing in the dependency's favor

	noise          average // the share of errors before first, so that the burst does not raise its own threshold
	errorTime, lag average // how long a call takes to fail, and how many more start meanwhile
}

// add counts an error, and reports whether errors now lead by more than chance allows.
func (b *burst) add(c call, started int64, rate float64, overtaken bool) bool {
	b.lag.add(float64(started-c.number), 1, errorMemory)
	// Calls in flight may yet fail, so a burst lasts until even they could not restore its lead.
	if c.number > b.last && (b.errors == 0 || b.lead(c.number-1) <= -2*b.lag.value()) {
		if !b.first.injected {
			b.noise.add(b.errors, float64(c.number-b.first.number), max(noiseMemory, rate))
		}
		b.first, b.errors, b.discounted = c, 0, 0
	}
	if c.number < b.first.number {
		return false
	}
	b.errors, b.last = b.errors+1, max(b.last, c.number)
	lead := b.lead(b.last)
	if overtaken {
		lead /= overtakenFactor
	}
	return lead > 2 && lead >= b.threshold(rate) // no threshold is that low, and it is slow to work out
}

func (b *burst) discount(c call, share float64) {
	if share > 0 && c.number > b.first.number {
		b.discounted += share
	}
}

func (b *burst) others(upTo int64) float64 {
	return max(float64(upTo-b.first.number+1)-b.errors-b.discounted, 0)
}

func (b *burst) lead(upTo int64) float64 { return b.errors - successWeight*b.others(upTo) }

func (b *burst) threshold(rate float64) float64 {
	noise := min(max(b.usualShare(), minNoise), maxNoise)
	return math.Log(falseAlarmEvery*rate) / math.Log((1-noise)/noise)
}

// usualShare makes little of errors among the first few calls.
func (b *burst) usualShare() float64 { return b.noise.sum / max(b.noise.weight, noiseMemory/4.0) }

// end ignores the errors of all calls so far. Trouble in which many calls passed was only noise.
func (b *burst) end(t *trouble, started int64) {
	if t.errors < 0.6*t.calls && !b.first.injected {
		b.noise.add(t.errors, t.calls, noiseMemory)
	}
	b.first, b.last, b.errors = call{number: started + 1}, started, 0
}

func (b *burst) reason(t *trouble) Reason {
	return Reason{
		Cause: ErrorBurst, Count: int64(b.errors + t.errors), Of: int64(math.Round(b.errors + b.others(b.last) + t.calls)),
		Threshold: int64(math.Round(100 * b.usualShare())),
	}
}
