package replica

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/seawall-go/seawall/internal/label"
	"github.com/seawall-go/seawall/stream"
)

// A replica that fails is a suspect until another replica answers a call like those that failed. That witness shows
// that the requests were not at fault, and the suspect is then ejected if its score is high enough.

const (
	// witnessRun is how many calls in a row must have succeeded on the witness.
	witnessRun = 5
	// A replica that has had no success for longSilence is ejected at half the usual score. Where calls are that
	// rare, so are the chances to be wrong.
	longSilence = 10 * time.Second

	// An ejected replica is probed after firstSleep, which doubles up to maxSleep.
	firstSleep = 2 * time.Second
	maxSleep   = 10 * time.Second
	// A stream passes a probe long before it could break. So a replica that is ejected for breaks does not begin to
	// warm up for coldFactor times their age, up to maxCold.
	coldFactor = 3
	maxCold    = 3 * time.Minute
)

// A scope is a kind of call. An empty tenant stands for any, and an operation for all that begin with it.
type scope struct {
	operation label.Operation
	tenant    string
}

func scopeOf(ctx context.Context) scope { return scope{label.OperationOf(ctx), label.TenantOf(ctx)} }

// join returns the narrowest scope that covers both.
func (s scope) join(other scope) scope {
	common := 0
	for common < min(len(s.operation), len(other.operation)) && s.operation[common] == other.operation[common] {
		common++
	}
	if s.operation = s.operation[:common]; s.tenant != other.tenant {
		s.tenant = ""
	}
	return s
}

func (s scope) covers(other scope) bool {
	joined := s.join(other)
	return len(joined.operation) == len(s.operation) && joined.tenant == s.tenant
}

// A suspicion is about a replica's latest run of failures.
type suspicion struct {
	scope      scope         // covers them all
	listed     bool          // it is in Set.suspects
	silent     bool          // see longSilence
	rest       time.Duration // 0 unless the last was a timeout: see restAfter
	brokeAfter time.Duration // the age of the last, if that was a stream
}

// suspect takes in a failure of a's replica, before its score does. s.mu is held.
func (s *Set) suspect(a *attempt, r *stream.Record) {
	m := a.member
	failed, was := scopeOf(a.call.labels), &m.suspicion
	if m.lastWasBad[failing] {
		failed = was.scope.join(failed)
	}
	m.successRun = 0
	*was = suspicion{scope: failed, listed: was.listed, silent: r.At-m.succeeded >= longSilence, rest: a.restAfter(r)}
	if r.Streamed {
		was.brokeAfter, m.brokeAt = max(r.At-a.beganAt, 1), r.At
	}
	if r.Blamed() && !was.listed { // a break that the replica's open streams outweigh is not blamed
		s.suspects, was.listed = append(s.suspects, m), true
	}
}

// witness takes in an answer of m's that has begun or ended well. It bears on one suspect, so that it costs the
// same however many there are.
func (s *Set) witness(labels context.Context, m *member, r *stream.Record) {
	if len(s.suspects) == 0 || m.successRun < witnessRun {
		return
	}
	i := rand.IntN(len(s.suspects))
	suspect := s.suspects[i]
	if suspect.lastWasBad[failing] && !suspect.removed {
		if !m.outdoes(&suspect.suspicion, r) || !suspect.suspicion.scope.covers(scopeOf(labels)) {
			return
		}
		s.judge(suspect)
	}
	s.suspects, suspect.suspicion.listed = slices.Delete(s.suspects, i, i+1), false
}

// outdoes reports whether r shows that m does what a suspect failed to do. A stream that has only begun may yet
// break, so against breaks it counts only if none of m's has broken for several times their age.
func (m *member) outdoes(suspicion *suspicion, r *stream.Record) bool {
	if suspicion.brokeAfter == 0 {
		return r.Healthy()
	}
	return !r.Kind.Has(stream.Began) || m.brokeAt == 0 || r.At-m.brokeAt > longSilence+coldFactor*suspicion.brokeAfter
}

// judge decides on a suspect that has a witness.
func (s *Set) judge(m *member) {
	score := m.scores[failing]
	m.hung.Store(m.suspicion.rest > 0)
	if score < outlierScore && (!m.suspicion.silent || score < outlierScore/2.0) {
		return
	}
	if m.breaker.Eject(); m.ejected() {
		// The score keeps its probes to a small share of the calls. One good probe proves little, so two more
		// failures then eject it again.
		m.record = record{
			generation: m.generation, succeeded: m.succeeded, brokeAt: m.brokeAt,
			scores:    [numSymptoms]float64{failing: probationScore},
			joined:    time.Now().Add(min(coldFactor*m.suspicion.brokeAfter, maxCold)),
			restUntil: time.Now().Add(m.suspicion.rest),
		}
		s.review(s.roster.Load().all)
	}
}
