package breaker

import (
	"math"
	"time"

	"github.com/seawall-go/seawall/stream"
)

const (
	// An answer earns the fleet further calls, and one more by closing its own circuit. An error takes some back.
	// So calls multiply just while over half of them work.
	answerCredit = 3
	errorCredit  = -2

	// Under Adaptive a slow answer earns less, and just one at the target latency, so that no queue outgrows
	// that. The target is the larger of these two, and an answer that takes tooSlow times as long is bad news.
	targetShare  = 0.35 // of the timeout
	targetFactor = 4    // times the usual latency
	tooSlow      = 1.7
	usualAnswers = 64 // that the usual latency is the mean of

	// maxStanding is how many errors it takes, at most, to outweigh an instance's own successes.
	maxStanding = 5
)

// Outcomes are counts that one instance of a fleet tells the others.
type Outcomes struct {
	// Slow counts those of the Passed that took most of the timeout, and far longer than is usual.
	Passed, Failed, Slow int64
	// Credit is how many further calls they speak for or, if it is negative, against.
	Credit float64
}

// Evidence is what a breaker has seen of its own calls, since it was first asked.
type Evidence struct {
	Outcomes
	// Asked counts calls, the refused ones too.
	Asked int64
	// Failing is set if the latest outcome was bad, unless that was long ago or the fleet has recovered since.
	Failing bool
	// Wanted is set while the fleet is in an outage, and so needs to hear of successes.
	Wanted bool
}

// ownCalls is what a breaker that shares its evidence keeps of its calls. The breaker's lock guards it.
type ownCalls struct {
	Evidence
	usual    float64       // latency, in seconds
	standing int           // its lead of good outcomes over bad ones, from 0 to maxStanding
	latestAt time.Duration // its latest outcome
	goodAt   time.Duration // the latest good one
	misses   int           // errors in a row while the others were getting answers
}

// Evidence brings the breaker's view of the fleet up to date with its own calls, and returns them. Call it
// often, from one goroutine. Calls pay nothing for it until they are folded.
func (b *Breaker) Evidence() Evidence {
	b.group.bus.Flush()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.fleet == nil {
		b.fleet = new(fleetView)
	}
	b.heedFleet(b.group.bus.Now())
	e := b.fleet.own.Evidence
	e.Wanted = b.fleet.outage
	return e
}

// witness takes records as they are folded. A drill is no evidence. b.mu is held.
func (b *Breaker) witness(records []stream.Record) {
	f, now := b.fleet, b.group.bus.Now()
	own, target := &f.own, math.Inf(1)
	if b.rules.Policy == Adaptive && b.rules.Timeout > 0 && now >= f.patientUntil && own.usual > 0 {
		target = max(targetShare*b.rules.Timeout.Seconds(), targetFactor*own.usual)
	}
	var seen Outcomes
	var answers, latencies float64
	for i := range records {
		r := &records[i]
		if r.Kind.Has(stream.Outcomes) {
			own.Asked++
		}
		latency := float64(max(r.Latency-r.Queued, 0)) * 1e-9 // healthy calls come here, so it avoids division
		if r.Streamed {                                       // its length says nothing of the load
			latency = own.usual
		}
		switch {
		case r.Kind.Has(stream.Injected | stream.Rejected):
		case r.Blamed():
			seen.Failed, seen.Credit = seen.Failed+1, seen.Credit+errorCredit
			own.Failing, own.standing = true, max(own.standing-1, 0)
		case !r.Healthy():
		case latency <= target/2:
			credit := float64(answerCredit)
			if latency*answerCredit > target {
				credit = target / latency
			}
			seen.Passed, seen.Credit = seen.Passed+1, seen.Credit+credit
			own.Failing, own.standing, own.goodAt, own.misses = false, min(own.standing+1, maxStanding), now, 0
			answers, latencies = answers+1, latencies+latency
		default:
			seen.Passed, seen.Credit = seen.Passed+1, seen.Credit+target/latency
			own.standing, own.misses = max(own.standing-1, 0), 0
			if own.Failing = latency > target; latency > tooSlow*target {
				seen.Slow++
			}
		}
	}
	if seen.Passed+seen.Failed > 0 {
		own.latestAt = now
	}
	if answers > 0 {
		own.usual += (latencies/answers - own.usual) * min(answers/min(float64(own.Passed)+answers, usualAnswers), 1)
	}
	if b.followsFleet(now) && f.chance(now) > oddChance {
		own.misses += int(seen.Failed)
	}
	own.Passed, own.Failed, own.Slow, own.Credit = own.Passed+seen.Passed, own.Failed+seen.Failed, own.Slow+seen.Slow, own.Credit+seen.Credit
	f.count(seen, now)
}
