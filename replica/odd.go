package replica

import "github.com/seawall-go/seawall/stream"

// An odd answer, such as a 404, is no failure, and for some services it is the rule. So a replica's odd answers are
// weighed against the share that the other replicas give, however high that is.

// oddSamples is the length of each replica's moving average.
const oddSamples = 64

// oddShares is the sum of the members' oddShare, over those that have one.
type oddShares struct {
	sum     float64
	members int
}

func (o *oddShares) include(m *member) {
	if m.answers > 0 {
		o.sum += m.oddShare
		o.members++
	}
}

// add takes in one answer of m.
func (o *oddShares) add(m *member, isOdd bool) {
	if m.answers == 0 {
		o.members++
	}
	m.answers = min(m.answers+1, oddSamples)
	share := m.oddShare
	switch {
	case isOdd:
		share += (1 - share) / float64(m.answers)
	case share < minBaseRate/8:
		share = 0 // rather than ever smaller numbers, on which arithmetic is slow
	default:
		share -= share / float64(m.answers)
	}
	o.sum, m.oddShare = o.sum+share-m.oddShare, share
}

// besides is the mean share of the replicas other than m, or 1 if none has answered.
func (o *oddShares) besides(m *member) float64 {
	if o.members < 2 {
		return 1
	}
	return min((o.sum-m.oddShare)/float64(o.members-1), 1)
}

// learnOddness takes in the end of an answer.
func (s *Set) learnOddness(a *attempt, r *stream.Record, callerLeft bool) {
	m, isOdd := a.member, r.Err != nil
	switch {
	case r.Streamed && (callerLeft || r.Kind.Has(stream.Canceled)):
		isOdd = s.isSlow(r.At - a.beganAt)
	case r.Kind.Has(stream.Shed) && s.overload.slowerThanUsual(r.Latency):
		return // its queue shows in its calls in flight, and news this late would swing all calls from one replica to the next
	case !r.Kind.Has(stream.Success | stream.BadRequest | stream.Shed):
		return
	}
	s.oddShares.add(m, isOdd)
	if isOdd {
		s.score(m, odd, true, s.oddShares.besides(m))
	} else {
		s.score(m, odd, false, 0)
	}
}
