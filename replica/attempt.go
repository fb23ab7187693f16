package replica

import (
	"context"
	"errors"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/stream"
)

// A visit is one request to one replica.
type visit struct {
	member     *member
	guard      *seawall.Call // from the replica's command; nil if the request went past its open circuit
	slowdown   uint32        // the member's, when the visit began
	lastResort bool          // every other replica has been tried
}

// An attempt follows one attempt of the service's command, and passes its outcome on to the replica that it
// is visiting. So blame is decided in one place, by the service's settings and record.
type attempt struct {
	call *Call
	// These are guarded by call.mu, since a timeout can end the attempt from another goroutine.
	visit visit
	ended bool
}

// admit asks the replica's command whether the visit may go ahead. A last resort ignores a circuit that has
// opened by itself.
func (s *Set) admit(v *visit) (refusal error) {
	m := v.member
	if !v.lastResort || !tripped(m.command.State()) {
		v.guard, refusal = m.command.Begin(context.Background())
	}
	if refusal == nil {
		m.inFlight.Add(1)
		v.slowdown = m.slowdown.Load()
	}
	// After a refusal, or while this call is its probe, other calls should not choose it.
	if !v.lastResort && (m.ejected.Load() || refusal != nil && errors.Is(refusal, seawall.ErrOpen)) {
		s.reviewNow()
	}
	return refusal
}

func tripped(state breaker.State) bool { return state == breaker.Open || state == breaker.HalfOpen }

// begin makes v the attempt's visit, unless the attempt has ended.
func (a *attempt) begin(v visit) bool {
	a.call.mu.Lock()
	ended := a.ended
	if !ended {
		a.visit = v
	}
	a.call.mu.Unlock()
	if ended {
		a.call.set.settle(v, &stream.Record{Kind: stream.Canceled})
	}
	return !ended
}

// failOver ends the visit, while the attempt goes on. The service never sees err, so the replica's command
// judges it, and its count of local trouble shows whether our own process was to blame.
func (a *attempt) failOver(err error) {
	v, s := a.takeVisit(false), a.call.set
	if v.member == nil {
		return
	}
	local := func() uint64 { return v.member.command.Snapshot().Total.Of(stream.Local) }
	outcome, before := stream.Record{Kind: stream.Failure}, local()
	if s.endGuard(v, func() { _ = v.guard.End(err) }); local() != before {
		outcome.Kind |= stream.Local
	}
	s.learnFrom(v, &outcome)
}

// end takes the attempt's outcome.
func (a *attempt) end(outcome stream.Record) {
	if outcome.Kind.Has(stream.Began) {
		return
	}
	if a.call.excused && outcome.Kind.Has(stream.Failure|stream.Timeout) {
		outcome.Kind = stream.BadRequest
	}
	outcome.Latency -= outcome.Queued // that wait was for the service's command
	if v := a.takeVisit(true); v.member != nil {
		a.call.set.settle(v, &outcome)
	}
}

func (a *attempt) takeVisit(last bool) (v visit) {
	a.call.mu.Lock()
	defer a.call.mu.Unlock()
	v, a.visit, a.ended = a.visit, visit{}, a.ended || last
	return v
}

// settle gives a visit an outcome that has been judged already.
func (s *Set) settle(v visit, outcome *stream.Record) {
	s.learnFrom(v, outcome) // first, since the circuit asks whether the replica is an outlier
	s.endGuard(v, func() {
		v.guard.Discard()
		v.member.command.Record(stream.Record{
			Kind: outcome.Kind & (stream.Outcomes | stream.Local | stream.Broken), Latency: outcome.Latency, Err: outcome.Err, Cause: outcome.Cause,
		})
	})
}

func (s *Set) learnFrom(v visit, outcome *stream.Record) {
	m := v.member
	m.inFlight.Add(-1)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.learn(m, outcome, v.slowdown != m.slowdown.Load())
}

func (s *Set) endGuard(v visit, end func()) {
	if v.guard == nil {
		return
	}
	changing := v.member.outlier.Load() || v.member.ejected.Load()
	if end(); changing {
		s.reviewNow()
	}
}
