package fleet

import (
	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/health"
)

// totals are the parts of a command that only ever grow.
type totals struct {
	counts  feed.Counts
	entered feed.States
	probes  [3]uint64
	shed    health.Priorities
	latency bucket.Histogram
}

func totalsOf(c *feed.Command) totals {
	return totals{c.Total, c.Entered, [...]uint64{c.Probes.Passed, c.Probes.Failed, c.Probes.Abandoned}, c.TotalShed, c.TotalLatency}
}

// exceeds reports whether any part of t is above next's, which means that next started afresh.
func (t totals) exceeds(next totals) bool {
	return anyAbove(t.counts[:], next.counts[:]) || anyAbove(t.entered[:], next.entered[:]) ||
		anyAbove(t.probes[:], next.probes[:]) || t.latency.Count() > next.latency.Count()
}

// An account adds up totals.
type account struct {
	counts, backlog feed.Counts
	entered         feed.States
	probes          [3]uint64
	shed            health.Priorities
	latency         bucket.Recorder
	estimated       bool
}

// addEntry adds what e has beyond its base.
func (a *account) addEntry(e *entry) {
	t := totalsOf(&e.record)
	if e.base != nil {
		subtract(t.counts[:], e.base.counts[:])
		subtract(t.entered[:], e.base.entered[:])
		subtract(t.probes[:], e.base.probes[:])
		subtract(t.shed[:], e.base.shed[:])
		t.latency = t.latency.Since(e.base.latency)
	}
	a.add(&t, &e.backlog)
	a.latency.Merge(t.latency)
	a.estimated = a.estimated || e.record.Estimated
}

func (a *account) addAccount(other *account) {
	a.add(&totals{counts: other.counts, entered: other.entered, probes: other.probes, shed: other.shed}, &other.backlog)
	a.latency.MergeRecorder(&other.latency)
	a.estimated = a.estimated || other.estimated
}

func (a *account) add(t *totals, backlog *feed.Counts) {
	add(a.counts[:], t.counts[:])
	add(a.backlog[:], backlog[:])
	add(a.entered[:], t.entered[:])
	add(a.probes[:], t.probes[:])
	add(a.shed[:], t.shed[:])
}

func (a *account) writeTo(c *feed.Command) {
	c.Total, c.Hosts.Backlog, c.Entered, c.TotalLatency = a.counts, a.backlog, a.entered, a.latency.Histogram()
	c.Estimated, c.TotalShed = a.estimated, a.shed
	c.Probes = feed.Probes{Passed: a.probes[0], Failed: a.probes[1], Abandoned: a.probes[2]}
}

func add(to, more []uint64) {
	for i, n := range more {
		to[i] += n
	}
}

// subtract stops at zero.
func subtract(from, less []uint64) {
	for i, n := range less {
		from[i] -= min(n, from[i])
	}
}

func anyAbove(a, b []uint64) bool {
	for i, n := range a {
		if n > b[i] {
			return true
		}
	}
	return false
}
