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
)

// load is what a choice minimizes: the calls and streams in flight plus a random fraction of one, times the cost. The
// fraction breaks ties, and gives an idle replica of high cost a small share, which shows when it recovers.
func (m *member) load(fraction uint16) uint64 {
	return (uint64(m.inFlight.Load())<<16 + uint64(fraction)) * uint64(m.cost.Load())
}

// choose returns a lightly loaded member that is not in except and would admit a call, or nil if there is none.
// It compares two at random, and looks at them all only if the better will not do.
func choose(members, except []*member) *member {
	if n := uint32(len(members)); n > 1 {
		random := rand.Uint64()
		i := uint32(uint16(random)) * n >> 16
		j := uint32(uint16(random>>16)) * (n - 1) >> 16
		j += (i - j - 1) >> 31 // one more if j >= i, with no branch to mispredict
		a, b := members[i], members[j]
		better := [2]*member{a, b}[(b.load(uint16(random>>32))-a.load(uint16(random>>48)))>>63] // b if its load is less
		if min(a.cost.Load(), b.cost.Load()) < avoidedCost && !slices.Contains(except, better) && better.breaker.Admits() {
			return better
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
