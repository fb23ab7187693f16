package breaker

import "math"

const (
	// A needless trip should be rarer than both of these.
	falseAlarmOdds  = 2e4 // calls
	falseAlarmEvery = 600 // seconds

	minErrorAge = 0.002 // seconds; on a busy machine even an instant error can take this long to be seen
	noiseMemory = 500   // calls
	minNoise    = 0.05  // the error rate assumed even of a spotless dependency
	maxNoise    = 0.42  // at a half, refusing a call costs as much as sending it
)

// A burst tests whether errors outnumber other calls by more than chance allows. It is Page's
// cumulative sum: up one for an error, down one for any other call, and never far below zero.
//
// A call goes down as it starts, and an error up by two. So a slow success that is still in flight
// counts at once, and cannot be outrun by fast errors.
type burst struct {
	noise         average // the usual share of errors
	errors, calls float64 // since the sum last started afresh
	usual         float64 // noise then, so that a burst does not excuse itself
	odds          float64 // against a false alarm, at the rate of calls then
}

func (b *burst) test(p *past, s step, usual *baseline, rate float64) Reason {
	b.calls += s.started
	defer b.noise.add(s.errors, s.started, noiseMemory)
	if s.errors == 0 {
		return Reason{}
	}

	// These errors come from among the calls that started when they did, or since. If they were slow,
	// the calls that started with them have been answered long ago.
	latency := max(s.errorTime/s.errors, minErrorAge)
	among := p.now.waiting + s.errors
	if latency < p.now.at-p.marks[0].at {
		among = max(min(among, p.now.started-p.ago(latency).started), s.errors)
	}
	if latency > usual.mean {
		among = max(among, usual.peak)
	}
	among = max(among, s.started*(1-1/s.errors)) // several errors in one step may be spread all through it
	if b.errors == 0 || 2*b.errors-b.calls < -among {
		b.errors, b.calls = 0, 0
		b.usual = b.noise.sum / max(b.noise.weight, noiseMemory/10) // a few early errors prove little
		b.odds = rate * falseAlarmEvery
	}
	b.errors, b.calls = b.errors+s.errors, max(b.calls, among)
	if 2*b.errors-b.calls < b.threshold() {
		return Reason{}
	}
	return Reason{
		Cause: ErrorBurst, Count: int64(b.errors), Of: int64(math.Round(max(b.calls, b.errors))),
		Threshold: int64(math.Round(100 * b.usual)),
	}
}

// threshold is the lead that errors reach by chance as seldom as the odds say.
func (b *burst) threshold() float64 {
	noise := min(max(b.usual, minNoise), maxNoise)
	return math.Log(max(b.odds, falseAlarmOdds)) / math.Log((1-noise)/noise)
}

func (b *burst) reset() { b.errors, b.calls = 0, 0 }
