package replica

import (
	"math"
	"math/rand/v2"
	"slices"
)

const (
	// unitCost is the cost of a healthy, warm replica.
	unitCost = 16
	// avoidedCost is the cost from which a replica counts as avoided.
	avoidedCost = 4 * unitCost
	// sampleSize is how many replicas a choice compares. With only two, a hung one would often be the better.
	sampleSize = 6
)

// load is what a choice minimizes: the calls and streams in flight plus a random fraction of one, times the cost. The
// fraction breaks ties, and gives an idle replica of high cost a small share, which shows when it recovers.
func (m *member) load(fraction uint16) uint64 {
	return (uint64(m.inFlight.Load())<<16 + uint64(fraction)) * uint64(m.cost.Load())
}

// choose returns a lightly loaded member that is not in except and would admit a call, or nil if there is none.
// It compares a few at random, and looks at them all only if the best of those is avoided.
func choose(members, except []*member) *member {
	if len(members) > sampleSize {
		var sample [sampleSize]*member
		for i := range sample {
			sample[i] = members[rand.IntN(len(members))]
		}
		if m := leastLoaded(sample[:], except, true); m != nil && m.cost.Load() < avoidedCost {
			return m
		}
	}
	return leastLoaded(members, except, true)
}

// leastLoaded looks at all the members but those in except, or only at those that are admitting calls.
func leastLoaded(members, except []*member, admitting bool) (best *member) {
	least := uint64(math.MaxUint64)
	for _, m := range members {
		if load := m.load(uint16(rand.Uint32())); load < least && !slices.Contains(except, m) && (!admitting || m.breaker.Admits()) {
			best, least = m, load
		}
	}
	return best
}
