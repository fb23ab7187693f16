package breaker

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall/stream"
)

// adaptive is the policy that learns from the traffic. A burst of errors starts trouble, and slow answers
// engage the limiter. Either may make a call wait for its turn. docs/policies.md gives the reasoning.
//
// Its times are seconds on the bus's clock. The breaker's lock guards all of it but unfollowed.
type adaptive struct {
	breaker *Breaker

	unfollowed atomic.Int64 // how many more calls may go unfollowed, if positive
	numbered   int64        // calls admitted, plus those that may yet go unfollowed

	trouble *trouble // nil unless an outage is suspected or under way
	limiter limiter
	held    heldCalls
	burst   burst

	fleetHoldUntil float64 // see holdForFleet
}

func newAdaptive(b *Breaker) *adaptive {
	a := &adaptive{breaker: b}
	if a.limiter.configure(&b.rules); b.state != Closed {
		a.opened()
	}
	return a
}

func (a *adaptive) now() float64 { return a.breaker.group.bus.Now().Seconds() }

// nextTurn is when a call may be sent, if none ends before then.
func (a *adaptive) nextTurn(now float64) float64 {
	l, t := &a.limiter, a.trouble
	switch full := l.full(now); {
	case t == nil && !full:
		return max(now, a.fleetHoldUntil)
	case t == nil: // the calls in flight may never end, so now and then one more goes
		return l.last.sent + max(probeGap(l.last.sent-l.lastAnswer, l.rate()), l.roundTrip())
	case full || t.inFlight >= l.restartLimit()+max(t.lead, 0):
		return max(t.nextProbe(l), l.last.sent+l.roundTrip())
	default:
		return min(t.nextProbe(l), t.trustedFrom(a.burst.errorTime.value(), l.usualLatency.value()))
	}
}

func (a *adaptive) answered(c call, now, latency, weight float64) {
	a.limiter.answered(c, now, latency, a.held.Len(), a.trouble == nil)
	a.passed(c, weight)
}

func (a *adaptive) passed(c call, weight float64) {
	a.burst.discount(c, 1-weight)
	if t := a.trouble; t != nil && c.number > t.after {
		if t.pass(weight); a.breaker.state == Closed && t.over(a.burst.threshold(a.limiter.rate())) {
			a.closed()
		}
	}
}

// failed takes an error. An overtaken call is one that timed out while later ones were answered.
func (a *adaptive) failed(c call, now, latency float64, overtaken bool) {
	a.burst.errorTime.add(latency, 1, errorMemory)
	switch {
	case a.trouble != nil:
		a.trouble.fail(c)
	case a.burst.add(c, a.started(), a.limiter.rate(), overtaken):
		a.suspect(a.burst.first.sent, a.limiter.shedding(now)) // errors that follow a queue are no bad luck
		a.breaker.suspectOnlyPart()
	default:
		return
	}
	if a.trouble.lead <= 0 {
		a.limiter.restart(now)
	}
	// A dependency that asks for a rest gets it at once.
	if b := a.breaker; a.trouble.confirmed(now, a.limiter.holdTime()) || b.asked.Load() > 0 {
		b.trip(a.burst.reason(a.trouble))
	}
}

func (a *adaptive) suspect(since float64, sure bool) {
	after := a.started()
	a.trouble = &trouble{since: since, after: after, from: after + 1, silentSince: math.Inf(1)}
	if a.skip(0); sure {
		a.trouble.certainty = certain
	} else if a.burst.usualShare() > minNoise { // errors are common here, so it takes more of them
		a.trouble.certainty = minCertainty
	}
}

func (a *adaptive) judge(v view) (Reason, int64) {
	a.limiter.configure(&a.breaker.rules)
	if b := a.breaker; a.trouble != nil && b.state == Closed && b.troubleIsOver(b.group.bus.Now()) {
		a.closed()
	}
	a.serveHeld() // the mode may have changed
	return a.breaker.rules.judge(v, Off)
}

func (a *adaptive) opened() {
	if a.trouble == nil { // by another rule or policy
		a.suspect(a.now(), true)
		a.limiter.last.sent = a.now()
	}
	a.held.refuseAll()
}

func (a *adaptive) sleep(o *outage) time.Duration {
	return max(seconds(a.trouble.nextProbe(&a.limiter))-o.opened.Sub(a.breaker.group.epoch), 0)
}

func (a *adaptive) admitsProbe(*trial) bool {
	now := a.now()
	return a.nextTurn(now) <= now
}

func (a *adaptive) stateAfter(_ *trial, last stream.Kind) State {
	t, threshold := a.trouble, a.burst.threshold(a.limiter.rate())
	falseStarts := t.calls - t.errors - t.lead // after which it takes up to twice the proof
	switch {
	case t.over(threshold + min(falseStarts, threshold)):
		return Closed
	case last.Has(stream.Errors) && t.lead <= 0:
		return Open
	default:
		return HalfOpen
	}
}

func (a *adaptive) closed() {
	a.burst.end(a.trouble, a.started())
	a.trouble = nil
}

func (a *adaptive) throttle() throttle { return a }

func (a *adaptive) doubts() bool { return a.trouble != nil || a.limiter.stalled }

func (*adaptive) successWeight() float32 { return 1 }

func (a *adaptive) describe(s *Status) {
	if a.limiter.full(a.now()); a.limiter.stalled {
		s.Limit = int(a.limiter.inFlight)
	} else {
		s.Limit = int(a.limiter.limit)
	}
}

func seconds(s float64) time.Duration { return time.Duration(math.Ceil(s * float64(time.Second))) }

// An average is a ratio of two sums, in which old terms fade.
type average struct{ sum, weight float64 }

// add fades what is there by how large weight is beside memory.
func (a *average) add(sum, weight, memory float64) {
	keep := memory / (memory + weight)
	a.sum, a.weight = a.sum*keep+sum, a.weight*keep+weight
}

func (a *average) value() float64 { return a.sum / max(a.weight, 1e-9) }
