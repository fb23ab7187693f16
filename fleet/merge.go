package fleet

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/stream"
)

// recentTransitions is how many of a command's transitions are kept.
const recentTransitions = 12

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
	for _, b := range h.bulkheads {
		if m.table.live(&b.lease, m.now) {
			m.addBulkhead(&b.record)
		}
	}
	for _, c := range h.collapsers {
		if m.table.live(&c.lease, m.now) {
			m.addCollapser(&c.record)
		}
	}
}

func (m *merger) addBulkhead(b *feed.Bulkhead) {
	sum := m.bulkheads[b.Name]
	if sum == nil {
		sum = &feed.Bulkhead{Name: b.Name, Window: b.Window, Queue: seawall.Off}
		m.bulkheads[b.Name] = sum
	}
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
	r.Commands = make([]feed.Command, 0, len(m.commands))
	for _, name := range slices.Sorted(maps.Keys(m.commands)) {
		switch sum := m.commands[name]; {
		case len(sum.members) > 0:
			c, lead := mergeCommand(sum.members)
			sum.totals.writeTo(&c)
			if pool := m.bulkheads[c.Bulkhead]; pool != nil && lead.estimate != nil {
				c.MaxConcurrent = pool.MaxConcurrent // a Hystrix command has no limit but its pool's
			}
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

// mergeCommand gives all but the totals. What cannot be added comes from the lead, the host in most trouble.
func mergeCommand(members []member) (_ feed.Command, lead member) {
	lead = slices.MaxFunc(members, byTrouble)
	from, hosts := &lead.record, new(feed.Hosts)
	sum := feed.Command{
		Name: from.Name, Group: from.Group, Bulkhead: from.Bulkhead, Window: from.Window, ErrorThreshold: from.ErrorThreshold,
		State: from.State, Since: from.Since, Reason: from.Reason, NextProbe: from.NextProbe, RampShare: from.RampShare, Hosts: hosts,
	}
	if from.Trip != nil {
		sum.Trip = new(onHost(*from.Trip, lead.host))
	}

	var latency mixture
	for _, m := range members {
		c := &m.record
		sum.Calls += c.Calls
		sum.Errors += c.Errors
		sum.Slow += c.Slow
		sum.Rate += c.Rate
		sum.InFlight += c.InFlight
		sum.MaxInFlight += c.MaxInFlight
		sum.Queued += c.Queued
		sum.Limit += c.Limit
		sum.Collapsed += c.Collapsed
		sum.MaxConcurrent = addLimits(sum.MaxConcurrent, c.MaxConcurrent)
		add(sum.Rolling[:], c.Rolling[:])
		latency.add(&c.Latency, float64(c.Rolling.Of(stream.Executed))/c.Window)
		if c.Hosts == nil {
			hosts.States[c.State]++
		} else {
			add(hosts.States[:], c.Hosts.States[:])
		}
	}
	countStates(hosts)
	sum.ErrorPercent, sum.Latency = percent(sum.Errors, sum.Calls), latency.distribution()
	hosts.Odd = oddHosts(members, &sum)
	return sum, lead
}

// countStates fills in Reporting and Open.
func countStates(hosts *feed.Hosts) {
	hosts.Reporting, hosts.Open = 0, 0
	for state, n := range hosts.States {
		if hosts.Reporting += int(n); breaker.State(state).Refusing() {
			hosts.Open += int(n)
		}
	}
}

// severity ranks the states by how much an operator needs to know of them.
var severity = [breaker.NumStates]int{
	breaker.Closed: 0, breaker.Disabled: 1, breaker.ForcedClosed: 2, breaker.HalfOpen: 3, breaker.Open: 4, breaker.ForcedOpen: 5,
}

// byTrouble ranks the worst state highest, and within it the oldest outage or else the latest transition.
func byTrouble(a, b member) int {
	rank := func(c *feed.Command) int64 {
		switch {
		case c.Trip != nil:
			return -c.Trip.Time
		case c.State.Refusing():
			return -c.Since
		case c.Reason.Cause != "":
			return c.Since
		default:
			return -c.Since
		}
	}
	return cmp.Or(cmp.Compare(severity[a.record.State], severity[b.record.State]), cmp.Compare(rank(&a.record), rank(&b.record)))
}

func mergeTransitions(members []member) (all []feed.Transition) {
	for _, m := range members {
		if m.detail == nil {
			continue
		}
		for _, t := range m.detail.Transitions {
			if len(all) < recentTransitions || t.Time > all[0].Time {
				at, _ := slices.BinarySearchFunc(all, t.Time+1, func(t feed.Transition, time int64) int { return cmp.Compare(t.Time, time) })
				all = newest(slices.Insert(all, at, onHost(t, m.host)))
			}
		}
	}
	return all
}

func newest(transitions []feed.Transition) []feed.Transition {
	return transitions[max(len(transitions)-recentTransitions, 0):]
}

// onHost keeps the host that another fleet has named.
func onHost(t feed.Transition, host string) feed.Transition {
	t.Host = cmp.Or(t.Host, host)
	return t
}

func addLimits(a, b int) int {
	if a == seawall.Off || b == seawall.Off {
		return seawall.Off
	}
	return a + b
}

func percent(part, whole int64) float64 { return 100 * float64(part) / float64(max(whole, 1)) }
