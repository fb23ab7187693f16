package replica

import (
	"time"

	"github.com/seawall-go/seawall/stream"
)

const (
	// A call is slow if it takes longer than slowFactor times the typical latency, plus slowMargin. The margin
	// covers our own scheduling delays.
	slowFactor = 2
	slowMargin = 10 * time.Millisecond

	latencySamples = 16
)

// A record is what is known of one replica.
type record struct {
	scores     [numSymptoms]float64
	shares     [numSymptoms]float64 // moving averages of how often it has each
	answers    int                  // in the average of odd ones, up to oddSamples
	lastWasBad [numSymptoms]bool
	latency    time.Duration // a moving average of its successes, or 0
	samples    int           // in that average, up to latencySamples

	stuckFor time.Duration // how long reviews have found it busy, with no answer that ended well

	generation uint32        // of its circuit, which counts the times that it has closed
	successRun int           // its successes since its last failure
	succeeded  time.Duration // when it last did, on the engine's clock
	brokeAt    time.Duration // when one of its streams last broke, or 0
	suspicion  suspicion
	restUntil  time.Time // see resting

	joined time.Time // when it begins to warm up, or zero if it did not need to
	warmth float64   // the share of a full load that it is ready for
}

// learn takes in a record of a's present replica.
func (s *Set) learn(a *attempt, r *stream.Record, callerLeft bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m, kind := a.member, r.Kind
	s.overload.period.count(r)
	s.reviewSoon()
	stale := int32(r.Generation-m.generation) < 0 // it was sent before the replica recovered
	if !stale {
		m.generation = r.Generation
	}
	switch {
	case kind.Has(stream.Late): // which has also closed its circuit
		m.scores[failing], m.lastWasBad[failing] = 0, false
		m.hung.Store(false)
	case kind.Has(stream.Local|stream.Injected) || stale || m.removed:
	case !m.inService():
		a.noteProbe(r)
	case kind.Has(stream.Failure | stream.Timeout):
		s.suspect(a, r)
		s.noteOutcome(m, true)
		s.addToShare(m, odd, true) // or it would seem to answer better than the others
	default:
		s.learnAnswer(a, r, callerLeft)
	}
}

// learnAnswer takes in a record that is no error.
func (s *Set) learnAnswer(a *attempt, r *stream.Record, callerLeft bool) {
	m := a.member
	good := r.Kind.Has(stream.Success|stream.Began) && r.Err == nil // an error that is an answer may be quick and still wrong
	if good && r.Healthy() {
		m.successRun, m.succeeded = min(m.successRun+1, witnessRun), r.At
		if m.hung.Load() { // cheaper than a store
			m.hung.Store(false)
		}
		s.noteOutcome(m, false)
	}
	if good && !callerLeft {
		s.witness(a.call.labels, m, r)
	}
	s.learnSpeed(a, r)
	s.learnOddness(a, r, callerLeft)
	// Only an answer that has ended well sets the standard, or one that begins at once and stalls would.
	if good && r.Kind.Has(stream.Success) && m.scores[odd] < freeScore {
		m.addLatency(r.Latency)
		m.stuckFor = 0
	}
}

// noteOutcome takes in a success or failure of m.
func (s *Set) noteOutcome(m *member, failed bool) {
	s.observe(m, failing, failed)
	s.refuge.note(m, failed, s.usualShare(m, failing))
}

// learnSpeed takes in how long a call waited for its answer.
func (s *Set) learnSpeed(a *attempt, r *stream.Record) {
	m := a.member
	// One pause delays all the calls in flight, and must count once.
	repeated := a.slowdown != m.slowdown.Load()
	switch {
	case r.Streamed:
	case r.Kind.Has(stream.Success|stream.Began) && r.Err == nil:
		if isSlow := s.isSlow(r.Latency); !isSlow || !repeated {
			s.observe(m, slow, isSlow)
		}
	case r.Kind.Has(stream.Canceled) && s.typical > 0 && r.Latency > s.typical && !repeated:
		// Its caller left or a hedge won, which is no error. But this may be all that a hung replica shows.
		s.observe(m, slow, true)
	}
}

// learnOddness takes in the end of an answer. An odd one, such as a 404, is no failure.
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
	s.observe(m, odd, isOdd)
}

func (s *Set) isSlow(d time.Duration) bool {
	return s.typical > 0 && d > slowFactor*s.typical+slowMargin
}

func (r *record) addLatency(latency time.Duration) {
	if r.samples == latencySamples {
		r.latency += (latency - r.latency) / latencySamples // dividing by a constant is much faster
		return
	}
	r.samples++
	r.latency += (latency - r.latency) / time.Duration(r.samples)
}
