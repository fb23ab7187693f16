package breaker

import (
	"math"

	"github.com/seawall-go/seawall/stream"
)

const (
	// Certainty is how sure the policy is of an outage. It goes up by one for each error, and down by passWeight
	// for each success.
	passWeight = 2
	// certain is enough to open the circuit. Each step short of it halves the gap between probes.
	certain = 3
	// minCertainty is where trouble starts if errors are common, and limits how often probes can come.
	minCertainty = -3
	// maxCertainty lets two successes bring it under certain, however long the outage.
	maxCertainty = 6

	longOutage = 32.0 // what an outage is expected to last, once it is clearly no blip
	maxGap     = 5.0  // between probes
	outliveBy  = 3    // times the usual latency of an error
	urgency    = 2    // times as many probes for each priority above normal, since those calls are worse to lose
	manyProbes = 23   // that fail, with hardly a success, confirm an outage however young it is

	// confirmHolds is how many times the longest hold passes before trouble is an outage. A blip that is a
	// little longer than the hold then loses only its first calls, and not all those that are waiting.
	confirmHolds = 1.5
)

// trouble lasts from a burst of errors until the dependency has shown that it works. At first the circuit
// stays closed, and calls are held while a few go ahead as probes. If those fail too, it opens.
type trouble struct {
	since         float64
	after         int64 // later calls are probes
	certainty     float64
	priority      stream.Priority // the highest of the probes that failed, or else normal
	errors, calls float64         // among the probes
	silentSince   float64         // when the first probe since the last error was sent, or infinity

	// These start again with each probe that had to wait for the schedule.
	from     int64
	lead     float64 // successes less errors
	inFlight float64
}

// probeGap is the time from one probe to the next. Over an outage of length L, probes g apart waste L/g
// calls, and after it the wait wastes rate·g/2. The sum is least at g = √(2L/rate). L is a guess that
// grows with the age of the outage.
func probeGap(age, rate float64) float64 {
	age = max(age, 0)
	length := min(0.025+0.8*age+age*age, max(longOutage, age))
	return math.Sqrt(2 * length / rate)
}

func (t *trouble) nextProbe(l *limiter) float64 {
	gap := probeGap(l.last.sent-t.since, l.rate()) * min(math.Exp2(t.certainty-certain), 1)
	return l.last.sent + min(gap, maxGap)/math.Pow(urgency, float64(min(t.priority, stream.PriorityCritical)))
}

// trustedFrom is when a call need not wait for the schedule. Where errors come much faster than successes,
// probes that outlive them are good news already, and each time that they do, twice as many may go.
func (t *trouble) trustedFrom(errorTime, successTime float64) float64 {
	switch fastErrors := outliveBy*errorTime < successTime; {
	case fastErrors && t.inFlight >= 2*t.lead:
		return t.silentSince + outliveBy*errorTime*math.Log2(1+max(t.inFlight, 1))
	case t.lead > 0:
		return 0
	default:
		return math.Inf(1)
	}
}

func (t *trouble) sent(number int64, now float64, onSchedule bool) {
	if onSchedule && t.lead <= 0 {
		t.from, t.lead, t.inFlight = number, 0, 0
	}
	t.inFlight, t.silentSince = t.inFlight+1, min(t.silentSince, now)
}

func (t *trouble) pass(weight float64) {
	t.calls, t.lead = t.calls+weight, t.lead+weight
	t.certainty = max(t.certainty-passWeight*weight, minCertainty)
}

func (t *trouble) fail(c call) {
	t.certainty, t.priority = min(t.certainty+1, maxCertainty), max(t.priority, c.priority)
	if c.number > t.after {
		t.calls, t.errors, t.silentSince = t.calls+1, t.errors+1, math.Inf(1)
	}
	if c.number >= t.from {
		t.lead--
	}
}

// confirmed reports whether the trouble has outlasted the first calls that were held for it.
func (t *trouble) confirmed(now, holdTime float64) bool {
	plain := t.errors >= manyProbes && t.errors > 0.85*t.calls
	return t.lead <= 0 && t.certainty >= certain && (now-t.since > confirmHolds*holdTime || plain)
}

// over reports whether successes would have the given lead even if all the probes in flight failed.
func (t *trouble) over(lead float64) bool { return t.lead-t.inFlight >= lead }
