package share

import "time"

const (
	// idleReserve is the part of the rate that is split evenly even under overload, so that no instance has none.
	idleReserve = 0.02
	// newcomerShare is the most that an instance takes before it can know how many there are.
	newcomerShare = 0.1
	// Instances that are cut off together are missed one by one, over about cautionTime. Meanwhile their demand may
	// be gone while their parts still count, so the others' demand is taken to keep keptDemand of itself in each step.
	cautionTime = round + step
	keptDemand  = 0.97
	// newTime is how long an instance is new. By then one that died as it started is known to be late.
	newTime = 2*round + round/2
	// meterMemory is the weight of the earlier rounds in a rate. It is small, so that shares follow a shift in 3 s.
	meterMemory = 0.3
)

// A Limit is one command's rate limit on this instance.
type Limit interface {
	// Demand counts the calls that have ever asked for a turn.
	Demand() uint64
	// SetShare sets the part of the fleet's rate that it enforces, from 0 to 1.
	SetShare(float64)
}

// A splitter works out an instance's share of one command's rate.
//
// Each instance brings an equal part of the rate to a pool, which those that hear each other split by demand.
// So the shares add up to the rate however the network is divided, and one that hears nobody keeps its own part.
type splitter struct {
	limit Limit
	rate  float64
	meter meter
	// claimed is the demand that its share follows. It is a round old, so that the others have heard of it.
	claimed float64
	// size is the number of parts: the most instances that were heard at once, less those known to have gone. It
	// leaves out the unsure, so that an instance which replaces a dead one takes over its part. Peak has them too.
	size, peak int

	began   time.Time
	settled bool      // it has listened for long enough to know of the others
	others  figures   // at the last step
	missed  time.Time // when others.Lost last grew
}

// report measures the demand. More than the whole rate counts as that, or one busy loop would take it all.
func (s *splitter) report(f *figures, now time.Time) {
	s.claimed = s.meter.rate
	s.meter.rate = min(s.meter.read(float64(s.limit.Demand()), now), s.rate)
	f.Limited, f.Unsure, f.Demand = 1, s.isNew(now), s.meter.rate
}

func (s *splitter) isNew(now time.Time) int {
	if now.Sub(s.began) < newTime {
		return 1
	}
	return 0
}

// update sets the share. Online is how long the instance has been able to hear the others.
func (s *splitter) update(others figures, now time.Time, online time.Duration, alone bool) {
	if others.Lost > s.others.Lost && s.settled {
		s.missed = now
	}
	if now.Sub(s.missed) < cautionTime {
		others.Demand = max(others.Demand, keptDemand*s.others.Demand)
	}
	share, age := s.fairShare(others, now), now.Sub(s.began)
	s.others, s.settled = others, s.settled || min(age, online) >= settleTime
	if !s.settled && !alone { // it starts low, since the first share also sets the first burst
		heard := min(float64(age+step/10)/float64(round), 1) // about this part of the groups
		share = heard * min(share, newcomerShare)
	}
	s.limit.SetShare(share)
}

func (s *splitter) fairShare(others figures, now time.Time) float64 {
	live := others.Limited + 1
	s.size = max(live-others.Unsure-s.isNew(now), min(s.size, live+others.Lost))
	s.peak = max(live, min(s.peak, live+others.Lost))
	if live == 1 { // it cannot tell whether the new ones were replacements
		return 1 / float64(s.peak)
	}
	part := float64(live) / float64(max(s.size, live))
	pool, demand := part*s.rate, others.Demand+s.claimed
	// Half of what is spare is split evenly, for sudden calls, and half by demand, for the busy instances' peaks.
	even := max(idleReserve*pool, (pool-demand)/2)
	return part * (s.claimed + even/float64(live)) / (demand + even)
}

// A meter turns a counter into a recent rate a second.
type meter struct {
	count, rate float64
	at          time.Time
}

func (m *meter) read(count float64, now time.Time) float64 {
	if elapsed := now.Sub(m.at).Seconds(); !m.at.IsZero() && elapsed > 0 {
		m.rate = meterMemory*m.rate + (1-meterMemory)*max(count-m.count, 0)/elapsed
	}
	m.count, m.at = count, now
	return m.rate
}
