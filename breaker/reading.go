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

// A reading is the part of a snapshot that steps are made from.
type reading struct {
	health.Flow
	at      time.Time
	refused uint64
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
func (p *past) advance(s *health.Snapshot, span float64) (_ step, ok bool) {
	// A full bulkhead is already limiting the load, so its rejections are no reason to open the circuit.
	r, old := reading{s.Flow, s.Time, s.Total.Of(stream.ShortCircuited | stream.Rejected)}, p.last
	if old.at.IsZero() {
		old = r
	}
	if r.at.Before(old.at) || int32(r.Started-old.Started) < 0 || r.Answers < old.Answers || r.refused < old.refused {
		return step{}, false
	}
	r.Errors = max(r.Errors, old.Errors) // one that was still in the bus can turn out to be stale
	next := step{
		length: r.at.Sub(old.at).Seconds(), started: float64(r.Started - old.Started), refused: float64(r.refused - old.refused),
		answers: float64(r.Answers - old.Answers), errors: float64(r.Errors - old.Errors),
		answerTime: (r.AnswerTime - old.AnswerTime).Seconds(), errorTime: (r.ErrorTime - old.ErrorTime).Seconds(),
		answerLoad: float64(r.AnswerLoad - old.AnswerLoad), slowest: r.Slowest.Seconds(), peak: float64(r.Peak),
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
		answerTime: p.now.answerTime + next.answerTime, waiting: float64(s.InFlight - s.Parked),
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
