package replica

import "math"

// A symptom is one way in which a call can be bad. All turn calls away from a replica, but only failing
// opens its circuit.
type symptom int

const (
	failing symptom = iota
	slow
	odd // it answers with an error or sheds the call, or its caller gives up on a stream
	numSymptoms
)

// A replica has a score for each symptom. The score is a cumulative sum (CUSUM) of the log-likelihood ratio
// between "it has the symptom more often than the others" and "it is like the others", so that a healthy
// replica reaches x with a chance of about exp(-x). Where trouble is rare a bad call adds 3, and a good one
// takes away 0.2. Where all replicas have it, a bad call adds nearly nothing.
const (
	minBaseRate = 0.01 // the others are never assumed to be better than this
	excessRate  = 0.2  // of the calls that the others get right, the share that a bad replica gets wrong

	freeScore          = 3  // up to here the cost does not rise, so one bad call is soon forgiven
	probationScore     = 7  // of a replica that is due a probe, or has just passed one
	outlierScore       = 11 // from here a failing replica is ejected
	maxFailingExponent = 2  // a cost of 7 times the usual, as on probation
	maxScore           = 14
)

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

// observe moves m's score for one symptom by one call, against the base rate.
func (s *Set) observe(m *member, of symptom, bad bool) {
	rate := &s.baseRates[of]
	usual := rate.share
	if !m.lastWasBad[of] { // or replicas that are down would set the standard
		rate.add(m, len(s.roster.Load().all), bad)
	}
	if bad && of == slow {
		m.slowdown.Add(1)
	}
	s.score(m, of, bad, usual)
}

// score moves m's score for one symptom by one call, where the other replicas have it in a usual share of theirs.
func (s *Set) score(m *member, of symptom, bad bool, usual float64) {
	recovered := m.lastWasBad[of]
	if m.lastWasBad[of] = bad; !bad {
		if m.scores[of] = max(m.scores[of]+logOfGoodCall, 0); recovered {
			m.setCost()
		}
		return
	}
	usual = max(usual, minBaseRate)
	m.scores[of] += math.Log(1 + excessRate*(1-usual)/usual)
	rebase(s.roster.Load().all, of)
	m.setCost()
}

// logOfGoodCall is ln(1 - excessRate).
const logOfGoodCall = -0.223

// rebase lowers the scores until the best is 0, since what all replicas share is no reason to avoid one.
func rebase(members []*member, of symptom) {
	best := math.Inf(1)
	for _, m := range members {
		if m.inService() && (of != slow || m.works()) {
			if best = min(best, m.scores[of]); best == 0 {
				return
			}
		}
	}
	for _, m := range members {
		if m.inService() && !math.IsInf(best, 1) {
			m.scores[of] = max(m.scores[of]-best, 0)
			m.setCost()
		}
	}
}

// works reports whether the replica would be a better choice than one that is only slow.
func (r *record) works() bool {
	return r.stuckFor < stuckAfter && max(r.scores[failing], r.scores[odd]) < 2*freeScore
}

// penalty is how many times its scores multiply a replica's cost. A failure counts in full until the replica
// succeeds again. Failures raise the cost less far than the other symptoms, so that a replica that keeps failing
// gets the few calls that it takes to open its circuit.
func (r *record) penalty() float64 {
	failures := r.scores[failing]
	if !r.lastWasBad[failing] {
		failures -= freeScore
	}
	if exponent := max(min(failures/2, maxFailingExponent), (min(max(r.scores[slow], r.scores[odd]), maxScore)-freeScore)*3/4); exponent > 0 {
		return math.Exp(exponent)
	}
	return 1
}

func (m *member) setCost() { m.cost.Store(uint32(unitCost * m.penalty() / m.warmth)) }
