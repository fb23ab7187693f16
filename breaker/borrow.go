package breaker

import (
	"math"
	"math/rand/v2"
	"time"
)

const (
	// borrowedLife is how long a breaker relies on the fleet without hearing from it.
	borrowedLife = 2 * time.Second

	// The fleet has an outage when most instances are failing, and bad outcomes lead by outageLead. That keeps
	// a few noisy instances from being a majority by chance.
	outageLead = 10
	// Outside an outage, an instance that makes no more calls counts as failing for failingLife.
	failingLife = time.Minute
	// A success up to freshSuccess before the errors began still speaks for its instance. One from before the
	// outage was plain does so only for successLife.
	freshSuccess = 100 * time.Millisecond
	successLife  = 5 * time.Second

	// Credit lasts as long as creditCalls take to come.
	creditCalls   = 10
	minCreditLife = 0.1 // seconds, for news to spread
	maxCreditLife = 1

	// The outage is over when every call could go for recoveryTime, on at least recoveryCredit, or else for idleTime.
	recoveryTime   = time.Second
	recoveryCredit = 3
	idleTime       = 10 * time.Second

	// An instance whose calls fail maxMisses times in a row, while over oddChance of the fleet's go, has trouble of its own.
	maxMisses = 3
	oddChance = 0.1

	// If maxSluggish answers in a row are slow although under emptyChance of calls go, there is no queue, and
	// latency is ignored for patientTime.
	maxSluggish = 8
	emptyChance = 0.05
	patientTime = time.Minute
)

// Borrowed is what the other instances of a fleet have seen.
type Borrowed struct {
	// Outcomes are those that one of them has just had, if any.
	Outcomes
	// Hosts counts the instances, this one included, and Failing the others whose [Evidence] says so.
	Hosts, Failing int
	// Rate is the calls a second of them all, the refused ones too.
	Rate float64
}

// A fleetView is a breaker's picture of its fleet. Every instance hears the same outcomes, so all have much
// the same one. The breaker's lock guards it.
type fleetView struct {
	own      ownCalls
	borrowed Borrowed
	heardAt  time.Duration

	lead  float64       // of bad outcomes over good ones
	since time.Duration // when that last left zero

	outage   bool
	began    time.Duration
	reason   Reason
	credit   float64 // as it was at creditAt
	creditAt time.Duration
	shortAt  time.Duration // when some calls last had to be refused

	sluggish     int64
	patientUntil time.Duration
}

// Borrow tells the breaker of the rest of its fleet. While most instances are failing, its circuit is open
// unless its own calls work, and it lets through only its part of the fleet's probes. That lapses after 2 s.
func (b *Breaker) Borrow(borrowed Borrowed) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if f, now := b.fleet, b.group.bus.Now(); f != nil {
		f.borrowed, f.heardAt = borrowed, now
		f.count(borrowed.Outcomes, now)
		b.heedFleet(now)
	}
}

func (f *fleetView) count(o Outcomes, now time.Duration) {
	bad := float64(o.Failed + o.Slow)
	if f.lead == 0 && bad > 0 && !f.outage {
		f.since, f.own.standing = now, min(f.own.standing, 1)
	}
	f.lead = min(max(f.lead+bad-successWeight*float64(o.Passed-o.Slow), 0), 2*outageLead)
	f.credit, f.creditAt = max(f.creditLeft(now)+o.Credit, 0), now

	if o.Failed > 0 || o.Credit > float64(o.Passed) || !f.outage || f.chance(now) > emptyChance {
		f.sluggish = 0
	} else if f.sluggish += o.Passed; f.sluggish >= maxSluggish {
		f.patientUntil = now + patientTime
	}
}

func (f *fleetView) creditLife() float64 {
	return min(max(creditCalls/f.borrowed.Rate, minCreditLife), maxCreditLife)
}

func (f *fleetView) creditLeft(now time.Duration) float64 {
	return f.credit * math.Exp((f.creditAt-now).Seconds()/f.creditLife())
}

// chance is the share of the fleet's calls that may go in an outage: the probes that one instance with all the
// calls would send, and those that answers have earned. It can be over 1.
func (f *fleetView) chance(now time.Duration) float64 {
	gap := probeGap((now-f.since).Seconds(), f.borrowed.Rate) / math.Sqrt2 // probes at random times leave longer waits
	probes := 1 / min(gap, maxGap)
	return (probes + f.creditLeft(now)/f.creditLife()) / f.borrowed.Rate
}

func (f *fleetView) current(now time.Duration) bool {
	return f.borrowed.Hosts > 1 && now-f.heardAt < borrowedLife
}

func (f *fleetView) succeededSince(t, now time.Duration) bool {
	at := f.own.goodAt
	return at > t && (now-at < successLife || f.outage && at > f.began)
}

// update begins or ends the fleet's outage, and reports whether the fleet has recovered.
func (f *fleetView) update(now time.Duration) (recovered bool) {
	failing, hosts := int64(f.borrowed.Failing), int64(f.borrowed.Hosts)
	if f.own.Failing = f.own.Failing && (f.outage || now-f.own.latestAt < failingLife); f.own.Failing {
		failing++
	}
	switch {
	case !f.current(now):
		f.outage, f.lead = false, 0
	case !f.outage:
		if f.lead >= outageLead && 2*failing > hosts {
			f.outage, f.began, f.shortAt, f.reason = true, now, now, Reason{Cause: FleetEvidence, Count: failing, Of: hosts}
		}
	case f.chance(now) < 1:
		f.shortAt = now
	case now-f.shortAt >= idleTime, now-f.shortAt >= recoveryTime && f.creditLeft(now) >= recoveryCredit:
		f.outage, f.lead = false, 0
		return true
	}
	return false
}

// heedFleet opens or closes the circuit as the fleet's evidence asks. b.mu is held.
func (b *Breaker) heedFleet(now time.Duration) {
	f := b.fleet
	recovered := f.update(now)
	works := f.own.standing > 0 && f.succeededSince(f.since-freshSuccess, now)
	if b.outage == nil {
		if f.outage && f.shortAt == now && !works && !b.failsInPart(now) {
			b.trip(f.reason)
		}
		if a, ok := b.policy.(*adaptive); ok { // a hold refuses nothing, so it needs no majority
			a.holdForFleet(f.since, f.lead >= outageLead && !f.outage && !works)
		}
		return
	}
	borrowed := b.outage.trip.Reason.Cause == FleetEvidence && f.own.misses < maxMisses && b.outage.asked == 0
	switch {
	case b.followsFleet(now) && works:
		b.close(time.Now(), Reason{Cause: ProbesPassed, Count: 1, Of: 1})
	case recovered && borrowed:
		f.own.Failing = false
		b.close(time.Now(), Reason{Cause: FleetRecovered})
	case b.state != Open || b.outage.asked > 0:
	case recovered: // it opened by itself, so it probes by itself, at once
		b.outage.opened, b.outage.asked = time.Now(), time.Nanosecond
		b.publish(time.Now(), b.last.Reason)
	case b.followsFleet(now) && (b.gate.Load().asleep != nil || !time.Now().Before(b.refusal.NextProbe)):
		b.publish(time.Now(), b.last.Reason)
	}
}

// failsInPart reports whether some operations or tenants are cut off while others work.
func (b *Breaker) failsInPart(now time.Duration) bool {
	return b.tree.Load() != nil && b.fleet.succeededSince(b.fleet.since, now) && len(b.failingParts()) > 0
}

// followsFleet reports whether the fleet, and not the policy's sleep, decides which calls probe the open circuit.
func (b *Breaker) followsFleet(now time.Duration) bool {
	f := b.fleet
	return f != nil && f.outage && f.current(now) && f.own.misses < maxMisses && b.state == Open && b.outage.asked == 0 && !b.failsInPart(now)
}

// probesForFleet draws whether a call is one of the fleet's probes.
func (b *Breaker) probesForFleet(now time.Duration) bool { return rand.Float64() < b.fleet.chance(now) }
