package tracker

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/seawall-go/seawall/health"
)

const (
	maxCauses = 8

	causeWindow  = time.Minute
	causeBuckets = 12
)

// causes counts errors by their text. When there are too many texts, a new one replaces the rarest.
type causes []cause

type cause struct {
	text        string
	blamed      bool
	count       uint64
	first, last time.Duration
}

func (all *causes) add(more cause) {
	for i := range *all {
		if c := &(*all)[i]; c.text == more.text && c.blamed == more.blamed {
			c.count, c.first, c.last = c.count+more.count, min(c.first, more.first), max(c.last, more.last)
			return
		}
	}
	if len(*all) == maxCauses {
		rarest := slices.Index(*all, slices.MaxFunc(*all, commonestFirst))
		*all = slices.Delete(*all, rarest, rarest+1)
	}
	*all = append(*all, more)
}

func commonestFirst(a, b cause) int { return cmp.Compare(b.count, a.count) }
func earliestFirst(a, b cause) int  { return cmp.Compare(a.first, b.first) }
func latestFirst(a, b cause) int    { return cmp.Compare(b.last, a.last) }

func (all causes) sorted(order func(a, b cause) int) causes {
	all = slices.Clone(all)
	slices.SortStableFunc(all, order)
	return all
}

func (all causes) export(epoch time.Time) (list []health.Cause) {
	for _, c := range all {
		list = append(list, health.Cause{Text: c.text, Count: c.count, First: epoch.Add(c.first), Last: epoch.Add(c.last)})
	}
	return list
}

// latestCauses sums the latest n errors, commonest first. Where n ends inside a bucket, it takes the
// causes that came last.
func (t *Tracker) latestCauses(n uint64, onlyBlamed bool) causes {
	var sum causes
	for _, slot := range slices.Backward(t.causes.slots) {
		for _, c := range slot.bucket.sorted(latestFirst) {
			if n > 0 && (c.blamed || !onlyBlamed) {
				c.count, c.blamed = min(c.count, n), false
				n -= c.count
				sum.add(c)
			}
		}
	}
	return sum.sorted(commonestFirst)
}

// Causes lists the causes of the last minute, commonest first.
func (t *Tracker) Causes() []health.Cause {
	return t.latestCauses(math.MaxUint64, false).export(t.epoch)
}

// CausesOfLast lists the causes of the last n errors that were blamed on the dependency, commonest first.
func (t *Tracker) CausesOfLast(n int64) []health.Cause {
	return t.latestCauses(uint64(max(n, 1)), true).export(t.epoch)
}
