package replica

import (
	"math"
	"time"

	"github.com/seawall-go/seawall/stream"
)

// A symptom is one way in which a call can be bad. Both turn calls away from a replica, but only failing
// opens its circuit.
type symptom int

const (
	failing symptom = iota
	slow
	numSymptoms
)

// A replica has a score for each symptom. The score is a cumulative sum (CUSUM) of the log-likelihood ratio
// between "it has the symptom more often than the others" and "it is like the others", so that a healthy
// replica reaches x with a chance of about exp(-x). Where trouble is rare a bad call adds 3, and a good one
// takes away 0.2. Where all replicas have it, a bad call adds nearly nothing.
const (
	minBaseRate = 0.01 // the others are never assumed to be better than this
	excessRate  = 0.2  // of the calls that the others get right, the share that a bad replica gets wrong

	freeScore          = 3   // up to here the cost does not rise, so one bad call is soon forgiven
	probationScore     = 7   // of a replica that is due a probe, or has just passed one
	outlierScore       = 11  // from here a failing replica's circuit opens
	maxFailingExponent = 3.5 // a cost of 33 times the usual
	maxScore           = 14

	// witnessRun is how many calls in a row must succeed on another replica, to show that the requests are
	// not at fault.
	witnessRun = 5
	// A call is slow if it takes longer than slowFactor times the typical latency, plus slowMargin. The margin
	// covers our own scheduling delays.
	slowFactor = 2
	slowMargin = 10 * time.Millisecond

	latencySamples = 16
)

// A record is what is known of one replica.
type record struct {
	scores     [numSymptoms]float64
	lastWasBad [numSymptoms]bool
	latency    time.Duration // a moving average of its successes, or 0
	samples    int           // in that average, up to latencySamples
	// successRun is its successes since its last failure. The other two are values of Set.outcomes.
	successRun, lastSuccess, firstFailure uint64

	joined    time.Time // when it began to warm up, or zero if it did not need to
	warmth    float64   // the share of a full load that it is ready for
	nextProbe time.Time // zero unless its circuit is open
}

// A baseRate is a moving average of how often a symptom follows a good call to the same replica.
type baseRate struct {
	share   float64
	lastBad *member
}

// add takes in a call to m, which is one of n replicas. A bad call counts only if the last was another
// replica's, so that one bad replica cannot make its trouble look usual. It then counts for those left out.
func (r *baseRate) add(m *member, n int, bad bool) {
	if r.share == 0 && !bad {
		return
	}
	memory := float64(max(128, 16*n)) // in calls; so long that replicas going down together hardly move it
	r.share -= r.share / memory
	switch {
	case bad && m != r.lastBad:
		r.share, r.lastBad = min(r.share+float64(n)/float64(max(n-1, 1))/memory, 1), m
	case r.share < minBaseRate/8:
		r.share = 0 // rather than ever smaller numbers, on which arithmetic is slow
	}
}

// learn takes in the outcome of a call to m. With repeated, the call was already in flight when m was last
// found slow: one pause delays all such calls, and must count once. s.mu is held.
func (s *Set) learn(m *member, outcome *stream.Record, repeated bool) {
	kind, latency := outcome.Kind, outcome.Latency
	s.outcomes++
	s.reviewSoon()
	switch {
	case kind.Has(stream.Local) || m.ejected.Load() || m.removed:
	case kind.Has(stream.Failure | stream.Timeout):
		if m.successRun = 0; m.scores[failing] == 0 {
			m.firstFailure = s.outcomes
		}
		s.observe(m, failing, true)
		s.refuge.note(m, true, s.baseRates[failing].share)
		m.outlier.Store(m.scores[failing] >= outlierScore && s.hasWitness(m))
	case kind.Has(stream.Success) && outcome.Err == nil: // an error that is an answer may be quick and still wrong
		m.successRun, m.lastSuccess = m.successRun+1, s.outcomes
		m.addLatency(latency)
		s.observe(m, failing, false)
		s.refuge.note(m, false, s.baseRates[failing].share)
		if isSlow := s.typical > 0 && latency > slowFactor*s.typical+slowMargin; !isSlow || !repeated {
			s.observe(m, slow, isSlow)
		}
	case kind.Has(stream.Canceled) && s.typical > 0 && latency > s.typical && !repeated:
		// Its caller left or a hedge won, which is no error. But this may be all that a hung replica shows.
		s.observe(m, slow, true)
	}
}

func (r *record) addLatency(latency time.Duration) {
	if r.samples == latencySamples {
		r.latency += (latency - r.latency) / latencySamples // dividing by a constant is much faster
		return
	}
	r.samples++
	r.latency += (latency - r.latency) / time.Duration(r.samples)
}

// observe moves m's score for one symptom by one call.
func (s *Set) observe(m *member, of symptom, bad bool) {
	score, rate, all := &m.scores[of], &s.baseRates[of], s.roster.Load().all
	usual := max(rate.share, minBaseRate)
	if !m.lastWasBad[of] { // or replicas that are down would set the standard
		rate.add(m, len(all), bad)
	}
	recovered := m.lastWasBad[of]
	if m.lastWasBad[of] = bad; !bad {
		if *score = max(*score+logOfGoodCall, 0); recovered {
			m.setCost()
		}
		return
	}
	*score += math.Log(1 + excessRate*(1-usual)/usual)
	if of == slow {
		m.slowdown.Add(1)
	}
	rebase(all, of)
	m.setCost()
}

// logOfGoodCall is ln(1 - excessRate).
const logOfGoodCall = -0.223

// rebase lowers the scores until the best is 0, since what all replicas share is no reason to avoid one.
func rebase(members []*member, of symptom) {
	best := math.Inf(1)
	for _, m := range members {
		if !m.ejected.Load() {
			if best = min(best, m.scores[of]); best == 0 {
				return
			}
		}
	}
	for _, m := range members {
		m.scores[of] = max(m.scores[of]-best, 0)
		m.setCost()
	}
}

// hasWitness reports whether another replica has been succeeding since m began to fail.
func (s *Set) hasWitness(m *member) bool {
	for _, other := range s.roster.Load().all {
		if other.successRun >= witnessRun && other.lastSuccess > m.firstFailure && !other.ejected.Load() {
			return true
		}
	}
	return false
}

// suspicion is how many times its scores multiply a replica's cost. A failure counts in full until the replica
// succeeds again. Failures raise the cost less far than slowness does, so that a replica that keeps failing
// gets the few calls that it takes to open its circuit.
func (r *record) suspicion() float64 {
	failures := r.scores[failing]
	if !r.lastWasBad[failing] {
		failures -= freeScore
	}
	if exponent := max(min(failures/2, maxFailingExponent), (min(r.scores[slow], maxScore)-freeScore)*3/4); exponent > 0 {
		return math.Exp(exponent)
	}
	return 1
}

func (m *member) setCost() { m.cost.Store(uint32(unitCost * m.suspicion() / m.warmth)) }
