package fleet

import (
	"maps"
	"slices"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/feed"
)

// A merger adds up hosts.
type merger struct {
	table      *table
	now        time.Time
	commands   map[string]*commandSum
	bulkheads  map[string]*feed.Bulkhead
	collapsers map[string]*collapserSum
}

type commandSum struct {
	totals  account
	present bool // some host has not removed it
	members []member
}

// A member is a live entry, with its host's name.
type member struct {
	host string
	*entry
}

type collapserSum struct {
	feed.Collapser
	sizes mixture
}

func newMerger(tb *table, now time.Time) *merger {
	return &merger{tb, now, map[string]*commandSum{}, map[string]*feed.Bulkhead{}, map[string]*collapserSum{}}
}

// countHosts is 1 for a live host, or more if it is itself an aggregator.
func (m *merger) countHosts(h *host) int {
	if m.now.Sub(h.seen) >= m.table.expiry {
		return 0
	}
	if h.target.Kind != kindTurbine {
		return max(h.tick.Hosts, 1)
	}
	count := 1
	for _, e := range h.commands {
		if e.record.Hosts != nil && m.table.live(&e.lease, m.now) {
			count = max(count, e.record.Hosts.Reporting)
		}
	}
	return count
}

func (m *merger) addHost(h *host) {
	for name, e := range h.commands {
		sum := m.commands[name]
		if sum == nil {
			sum = new(commandSum)
			m.commands[name] = sum
		}
		sum.totals.addEntry(e)
		sum.present = sum.present || !e.evicted
		if m.table.live(&e.lease, m.now) {
			sum.members = append(sum.members, member{h.target.Name, e})
		}
	}
	for _, o := range h.others {
		if m.table.live(&o.lease, m.now) {
			switch record := o.record.(type) {
			case *feed.Bulkhead:
				m.addBulkhead(record)
			case *feed.Collapser:
				m.addCollapser(record)
			}
		}
	}
}

func (m *merger) addBulkhead(b *feed.Bulkhead) {
	sum := m.bulkheads[b.Name]
	if sum == nil {
		sum = &feed.Bulkhead{Name: b.Name, Window: b.Window, Queue: seawall.Off}
		m.bulkheads[b.Name] = sum
	}
	sum.Window = feed.BlendWindows(sum.Window, sum.Executed, b.Window, b.Executed)
	sum.MaxConcurrent = addLimits(sum.MaxConcurrent, b.MaxConcurrent)
	if b.Queue != seawall.Off {
		sum.Queue = max(sum.Queue, 0) + b.Queue
	}
	sum.InFlight += b.InFlight
	sum.MaxInFlight += b.MaxInFlight
	sum.Queued += b.Queued
	sum.Executed += b.Executed
	sum.Rejected += b.Rejected
	sum.TotalExecuted += b.TotalExecuted
	sum.Hosts += max(b.Hosts, 1)
}

func (m *merger) addCollapser(c *feed.Collapser) {
	sum := m.collapsers[c.Name]
	if sum == nil {
		sum = &collapserSum{Collapser: feed.Collapser{Name: c.Name, Command: c.Command, BatchSize: c.BatchSize, BatchDelay: c.BatchDelay, Cache: c.Cache}}
		m.collapsers[c.Name] = sum
	}
	sum.Calls += c.Calls
	sum.Batches += c.Batches
	sum.CacheHits += c.CacheHits
	sum.Hosts += max(c.Hosts, 1)
	sum.sizes.add(&c.Sizes, float64(c.Batches))
}

// finish fills in r's lists.
func (m *merger) finish(r *feed.Report) {
	// Records are large, so each list is made once, at its size.
	live, lapsed := 0, 0
	for _, sum := range m.commands {
		if len(sum.members) > 0 {
			live++
		} else if sum.present {
			lapsed++
		}
	}
	r.Commands, r.Details, r.Lapsed = make([]feed.Command, 0, live), slices.Grow(r.Details, live), slices.Grow(r.Lapsed, lapsed)
	for _, name := range slices.Sorted(maps.Keys(m.commands)) {
		switch sum := m.commands[name]; {
		case len(sum.members) > 0:
			c, lead := mergeCommand(sum.members)
			sum.totals.writeTo(&c)
			if pool := m.bulkheads[c.Bulkhead]; pool != nil && lead.estimate != nil {
				c.MaxConcurrent = pool.MaxConcurrent // a Hystrix command has no limit but its pool's
			}
			nameHosts(sum.members, &c)
			if c.Trip != nil {
				c.Cause = lead.record.Cause // the condition tells of that host's trip
			}
			c.Assess()
			r.Commands = append(r.Commands, c)
			if lead.detail != nil {
				r.Details = append(r.Details, feed.Detail{Name: name, Settings: lead.detail.Settings, Transitions: mergeTransitions(sum.members)})
			}
		case sum.present:
			c := feed.Command{Name: name, MaxConcurrent: seawall.Off, ErrorThreshold: seawall.Off, Hosts: new(feed.Hosts)}
			sum.totals.writeTo(&c)
			r.Lapsed = append(r.Lapsed, c)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.bulkheads)) {
		r.Bulkheads = append(r.Bulkheads, *m.bulkheads[name])
	}
	for _, name := range slices.Sorted(maps.Keys(m.collapsers)) {
		sum := m.collapsers[name]
		sum.Sizes = sum.sizes.distribution()
		r.Collapsers = append(r.Collapsers, sum.Collapser)
	}
}

func addLimits(a, b int) int {
	if a == seawall.Off || b == seawall.Off {
		return seawall.Off
	}
	return a + b
}

func percent(part, whole int64) float64 { return 100 * float64(part) / float64(max(whole, 1)) }
