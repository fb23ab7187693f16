package tracker

import (
	"slices"

	"github.com/seawall-go/seawall/health"
)

// lastCalls is the tally of the latest calls, however old they are. It keeps a byte for each in a ring.
type lastCalls struct {
	ring  []uint8 // grows up to size
	size  int
	next  int // the oldest, once the ring is full
	tally health.Tally
}

const errorBit, slowBit = 0, 1

// add takes n calls, each of which counts as one.
func (l *lastCalls) add(one health.Tally, n int) {
	call := uint8(one.Errors<<errorBit | one.Slow<<slowBit)
	for range min(n, l.size) {
		addTo(&l.tally, one, 1)
		if len(l.ring) < l.size {
			l.ring = append(l.ring, call)
			continue
		}
		addTo(&l.tally, tallyOf(l.ring[l.next]), -1)
		l.ring[l.next], l.next = call, (l.next+1)%l.size
	}
}

// withdrawSuccesses takes the latest n successes out of the ring, or as many as it has.
func (l *lastCalls) withdrawSuccesses(n int) {
	if l == nil {
		return
	}
	l.ring, l.next = slices.Concat(l.ring[l.next:], l.ring[:l.next]), 0
	for i := len(l.ring) - 1; i >= 0 && n > 0; i-- {
		if one := tallyOf(l.ring[i]); one.Errors == 0 {
			addTo(&l.tally, one, -1)
			l.ring, n = slices.Delete(l.ring, i, i+1), n-1
		}
	}
}

func tallyOf(call uint8) health.Tally {
	return health.Tally{Calls: 1, Errors: int64(call >> errorBit & 1), Slow: int64(call >> slowBit & 1)}
}

// resized returns a ring of that size with the latest of l's calls, or nil if size is not positive.
func (l *lastCalls) resized(size int) *lastCalls {
	if size <= 0 {
		return nil
	}
	resized := &lastCalls{size: size}
	for i := 0; l != nil && i < len(l.ring); i++ {
		resized.add(tallyOf(l.ring[(l.next+i)%len(l.ring)]), 1)
	}
	return resized
}

func (l *lastCalls) reset() {
	if l != nil {
		*l = lastCalls{ring: l.ring[:0], size: l.size}
	}
}
