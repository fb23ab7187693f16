package breaker

import (
	"slices"
	"time"

	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/stream"
)

// A reading is a snapshot's running totals or, as a step, the difference between two. Times are in seconds.
type reading struct {
	at                      float64
	started, ended, refused float64
	successes, errors       float64
	successTime, errorTime  float64
	slowest                 float64
}

// totals are the same as the snapshot has them, which may wrap around.
type totals struct {
	at                                time.Time
	ended, refused, successes, errors uint64
	waiting                           int
	successTime, errorTime, slowest   time.Duration
}

func read(s *health.Snapshot) totals {
	// A full bulkhead is already limiting the load. Opening the circuit too would only lose more calls.
	const refusals = stream.ShortCircuited | stream.Rejected
	return totals{
		at:    s.Time,
		ended: s.Total.Of(stream.Outcomes &^ refusals), refused: s.Total.Of(refusals),
		successes: s.Total.Of(stream.Success), errors: s.Total.Of(stream.Failure|stream.Timeout) - s.Stale,
		waiting:     s.InFlight - s.Parked,
		successTime: s.SuccessTime, errorTime: s.ErrorTime, slowest: s.Slowest,
	}
}

func (r *reading) add(step reading) {
	r.at += step.at
	r.started, r.ended, r.refused = r.started+step.started, r.ended+step.ended, r.refused+step.refused
	r.successes, r.errors = r.successes+step.successes, r.errors+step.errors
	r.successTime, r.errorTime = r.successTime+step.successTime, r.errorTime+step.errorTime
	r.slowest = max(r.slowest, step.slowest)
}

// marksPerSpan is how finely the recent past is remembered.
const marksPerSpan = 8

// past turns snapshots into steps, and remembers when the recent calls started.
type past struct {
	last  totals
	now   reading // the sum of all steps
	marks []mark  // oldest first
}

type mark struct{ at, started float64 }

// advance returns the step up to t, and remembers at least span seconds. It reports false if t is
// older than the last, which happens when snapshots race.
func (p *past) advance(t totals, span float64) (step reading, ok bool) {
	old := p.last
	if old.at.IsZero() {
		old = t
		old.waiting = 0
	}
	if t.at.Before(old.at) || t.ended < old.ended || t.refused < old.refused {
		return step, false
	}
	step = reading{
		at: t.at.Sub(old.at).Seconds(), ended: float64(t.ended - old.ended), refused: float64(t.refused - old.refused),
		successes: float64(t.successes - old.successes), errors: float64(t.errors - old.errors),
		successTime: (t.successTime - old.successTime).Seconds(), errorTime: (t.errorTime - old.errorTime).Seconds(),
		slowest: t.slowest.Seconds(),
	}
	step.started = step.ended + float64(t.waiting-old.waiting)

	span = min(span, 60)
	if n := len(p.marks); n == 0 || p.now.at+step.at-p.marks[n-1].at >= span/marksPerSpan {
		for len(p.marks) > 1 && p.marks[1].at <= p.now.at-span {
			p.marks = slices.Delete(p.marks, 0, 1)
		}
		p.marks = append(p.marks, mark{p.now.at, p.now.started})
	}
	p.last = t
	p.now.add(step)
	return step, true
}

// startedBy estimates how many calls had started that many seconds ago.
func (p *past) startedBy(back float64) float64 {
	at, after := p.now.at-back, mark{p.now.at, p.now.started}
	for _, before := range slices.Backward(p.marks) {
		if before.at < at {
			after.started -= (after.started - before.started) * (after.at - at) / (after.at - before.at)
			break
		}
		after = before
	}
	return min(after.started, p.now.started) // a snapshot can count a call that is just ending twice
}

// An average is a ratio of two sums, in which old terms fade.
type average struct{ sum, weight float64 }

// add fades what is there by how large weight is beside memory.
func (a *average) add(sum, weight, memory float64) {
	keep := memory / (memory + max(weight, 0))
	a.sum, a.weight = a.sum*keep+sum, a.weight*keep+weight
}

func (a *average) value() float64 {
	if a.weight <= 0 {
		return 0
	}
	return a.sum / a.weight
}
