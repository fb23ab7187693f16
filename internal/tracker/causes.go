package tracker

import (
	"cmp"
	"slices"
	"time"

	"github.com/seawall-go/seawall/health"
)

const (
	maxCauses = 8
	// A cause's count covers this period and the one before.
	causePeriod = 30 * time.Second
)

// causes are the commonest causes. When there are too many, a new one replaces the rarest.
type causes []causeCount

type causeCount struct {
	text              string
	current, previous uint64 // in the period of last, and in the one before
	first, last       time.Duration
}

// countAt is the count over the period of now and the one before.
func (c *causeCount) countAt(now time.Duration) uint64 {
	switch now/causePeriod - c.last/causePeriod {
	case 0:
		return c.current + c.previous
	case 1:
		return c.current
	default:
		return 0
	}
}

func (all *causes) add(text string, at time.Duration) {
	if text == "" {
		return
	}
	c := all.find(text, at)
	if at = max(at, c.last); at/causePeriod != c.last/causePeriod {
		c.previous, c.current = c.countAt(at), 0
	}
	if c.current+c.previous == 0 {
		c.first = at
	}
	c.current, c.last = c.current+1, at
}

// find returns the count for text, and makes room for a new one.
func (all *causes) find(text string, now time.Duration) *causeCount {
	list := *all
	for i := range list {
		if list[i].text == text {
			return &list[i]
		}
	}
	if len(list) < maxCauses {
		*all = append(*all, causeCount{text: text})
		return &(*all)[len(list)]
	}
	rarest := &list[0]
	for i := range list {
		if list[i].countAt(now) < rarest.countAt(now) {
			rarest = &list[i]
		}
	}
	*rarest = causeCount{text: text}
	return rarest
}

// Causes is the part of a snapshot with that name.
func (t *Tracker) Causes() (list []health.Cause) {
	for _, c := range t.causes {
		if n := c.countAt(max(t.now, c.last)); n > 0 {
			list = append(list, health.Cause{Text: c.text, Count: n, First: t.epoch.Add(c.first), Last: t.epoch.Add(c.last)})
		}
	}
	slices.SortStableFunc(list, func(a, b health.Cause) int { return cmp.Compare(b.Count, a.Count) })
	return list
}
