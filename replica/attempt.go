package replica

import (
	"context"
	"errors"
	"time"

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
	start time.Time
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
		a.start = time.Now()
	}
	a.call.mu.Unlock()
	if ended {
		a.call.set.settle(v, stream.Canceled, 0, context.Canceled)
	}
	return !ended
}

// failOver ends the visit, while the attempt goes on.
func (a *attempt) failOver(err error) { a.call.set.settle(a.takeVisit(false), stream.Failure, 0, err) }

// Ended implements [deadline.Follower].
func (a *attempt) Ended(kind stream.Kind, latency time.Duration, err error) {
	if a.call.excused && kind.Has(stream.Failure|stream.Timeout) {
		kind = stream.BadRequest
	}
	a.call.set.settle(a.takeVisit(true), kind, latency, err)
}

func (a *attempt) takeVisit(last bool) (v visit) {
	a.call.mu.Lock()
	defer a.call.mu.Unlock()
	v, a.visit, a.ended = a.visit, visit{}, a.ended || last
	return v
}

// settle gives a visit its outcome. The zero visit needs none.
func (s *Set) settle(v visit, kind stream.Kind, latency time.Duration, err error) {
	m := v.member
	if m == nil {
		return
	}
	kind &= stream.Outcomes | stream.Local
	m.inFlight.Add(-1)
	s.mu.Lock()
	s.learn(m, kind, latency, v.slowdown != m.slowdown.Load())
	s.mu.Unlock()
	if v.guard == nil {
		return
	}
	endAs(v.guard, kind, latency, err) // after learn, since the circuit asks whether m is an outlier
	if m.ejected.Load() || kind.Has(stream.Failure|stream.Timeout) && m.command.State().Refusing() {
		s.reviewNow()
	}
}
