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
	minUsualShare = 0.01 // the others are never assumed to be better than this
	excessRate    = 0.2  // of the calls that the others get right, the share that a bad replica gets wrong

	freeScore          = 3  // up to here the cost does not rise, so one bad call is soon forgiven
	probationScore     = 7  // of a replica that is due a probe, or has just passed one
	outlierScore       = 11 // from here a failing replica is ejected
	maxFailingExponent = 2  // a cost of 7 times the usual, as on probation
	maxScore           = 14
)

// The replicas' moving averages of a symptom cover setSamples calls between them, and at least memberSamples each.
// That is long enough that replicas going down together hardly move them.
const (
	setSamples    = 128
	memberSamples = 16
	oddSamples    = 64 // of each replica's odd answers, where a run of them counts in full
)

// addToShare takes one call into m's moving average of a symptom.
func (s *Set) addToShare(m *member, of symptom, bad bool) {
	if of == odd {
		m.answers = min(m.answers+1, oddSamples)
	}
	if !bad && m.shares[of] == 0 {
		return
	}
	weight := min(float64(len(s.roster.Load().all))/setSamples, 1.0/memberSamples)
	if of == odd {
		weight = 1 / float64(m.answers) // so that a service whose answers are mostly odd is known at once
	}
	share := m.shares[of] * (1 - weight)
	if bad {
		share += weight
	} else if share < minUsualShare/8 {
		share = 0 // rather than ever smaller numbers, on which arithmetic is slow
	}
	s.shareSums[of] += share - m.shares[of]
	m.shares[of] = share
}

// usualShare is the mean share of calls in which the other replicas in service have a symptom.
func (s *Set) usualShare(m *member, of symptom) float64 {
	others := max(s.roster.Load().inService-1, 1)
	return min(max((s.shareSums[of]-m.shares[of])/float64(others), minUsualShare), 1)
}

// observe moves m's score for one symptom by one call.
func (s *Set) observe(m *member, of symptom, bad bool) {
	// A run of failures or slow calls counts once, or replicas that are down would set the standard. Odd answers
	// all count, since for some services they are the rule.
	if of == odd || !m.lastWasBad[of] {
		s.addToShare(m, of, bad)
	}
	if bad && of == slow {
		m.slowdown.Add(1)
	}
	recovered := m.lastWasBad[of]
	if m.lastWasBad[of] = bad; !bad {
		if m.scores[of] = max(m.scores[of]+logOfGoodCall, 0); recovered {
			m.setCost()
		}
		return
	}
	usual := s.usualShare(m, of)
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
