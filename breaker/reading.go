package breaker

import (
	"slices"
	"time"

	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/stream"
)

// A step is what happened between two snapshots, or in several steps together. Times are in seconds.
type step struct {
	length                float64
	started, refused      float64
	answers, errors       float64
	answerTime, errorTime float64
	answerLoad            float64 // the summed concurrency that the answered calls met
	slowest, peak         float64
}

func (s *step) add(next step) {
	s.length, s.started, s.refused = s.length+next.length, s.started+next.started, s.refused+next.refused
	s.answers, s.errors = s.answers+next.answers, s.errors+next.errors
	s.answerTime, s.errorTime = s.answerTime+next.answerTime, s.errorTime+next.errorTime
	s.answerLoad += next.answerLoad
	s.slowest, s.peak = max(s.slowest, next.slowest), max(s.peak, next.peak)
}

func (s *step) latency() float64 { return s.answerTime / s.answers }
func (s *step) load() float64    { return s.answerLoad / s.answers }

// flow is running totals of single calls. They can wrap around, so only their differences are used.
type flow struct {
	started                              uint32
	answers, answerLoad, errors, refused uint64
	answerTime, errorTime                time.Duration
	slowest                              time.Duration // since the last reading, as peak is
	peak                                 int32
}

func (f *flow) fold(records []stream.Record, generation uint32) {
	for i := range records {
		switch r := &records[i]; {
		case r.Kind.Has(stream.Success | stream.BadRequest):
			f.answers, f.answerTime, f.answerLoad = f.answers+1, f.answerTime+r.Latency, f.answerLoad+uint64(r.InFlight)
			f.slowest, f.peak = max(f.slowest, r.Latency), max(f.peak, r.InFlight)
		case r.Kind.Has(stream.ShortCircuited | stream.Rejected):
			f.refused++ // a full bulkhead is already limiting the load, so this is no reason to open
		case r.Blamed() && r.Generation == generation:
			f.errors, f.errorTime = f.errors+1, f.errorTime+r.Latency
		}
	}
}

// A reading is the flow at one moment.
type reading struct {
	flow
	at    time.Duration
	taken bool
}

// A mark is how things stood at some time. All but waiting are running totals.
type mark struct{ at, started, answers, answerTime, waiting float64 }

// marksPerSpan is how finely the recent past is remembered.
const marksPerSpan = 16

// past turns snapshots into steps, and remembers the last few moments.
type past struct {
	last  reading
	now   mark
	marks []mark // oldest first
}

// advance returns the step up to s, and remembers at least span seconds. It reports false if s is
// older than the last, which happens when snapshots race.
func (p *past) advance(r reading, load health.Load, span float64) (_ step, ok bool) {
	old := p.last
	if !old.taken {
		old = r
	}
	next := step{
		length: (r.at - old.at).Seconds(), started: float64(r.started - old.started), refused: float64(r.refused - old.refused),
		answers: float64(r.answers - old.answers), errors: float64(r.errors - old.errors),
		answerTime: (r.answerTime - old.answerTime).Seconds(), errorTime: (r.errorTime - old.errorTime).Seconds(),
		answerLoad: float64(r.answerLoad - old.answerLoad), slowest: r.slowest.Seconds(), peak: float64(r.peak),
	}

	span = min(span, 60)
	if n := len(p.marks); n == 0 || p.now.at+next.length-p.marks[n-1].at >= span/marksPerSpan {
		for len(p.marks) > 1 && p.marks[1].at <= p.now.at-span {
			p.marks = slices.Delete(p.marks, 0, 1)
		}
		p.marks = append(p.marks, p.now)
	}
	p.last = r
	p.now = mark{
		at: p.now.at + next.length, started: p.now.started + next.started, answers: p.now.answers + next.answers,
		answerTime: p.now.answerTime + next.answerTime, waiting: float64(load.InFlight - load.Parked),
	}
	return next, true
}

// ago estimates how things stood that many seconds back.
func (p *past) ago(back float64) mark {
	at, after := p.now.at-back, p.now
	for _, before := range slices.Backward(p.marks) {
		if before.at < at {
			between := func(a, b float64) float64 { return a + (b-a)*(at-before.at)/(after.at-before.at) }
			return mark{
				at, between(before.started, after.started), between(before.answers, after.answers),
				between(before.answerTime, after.answerTime), between(before.waiting, after.waiting),
			}
		}
		after = before
	}
	return after
}

// An average is a ratio of two sums, in which old terms fade.
type average struct{ sum, weight float64 }

// add fades what is there by how large weight is beside memory.
func (a *average) add(sum, weight, memory float64) {
	keep := memory / (memory + weight)
	a.sum, a.weight = a.sum*keep+sum, a.weight*keep+weight
}

func (a *average) value() float64 {
	if a.weight <= 0 {
		return 0
	}
	return a.sum / a.weight
}
