package fleet

import (
	"cmp"
	"maps"
	"slices"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/internal/label"
	"github.com/seawall-go/seawall/stream"
)

// How many of a command's transitions, causes and overrides are kept.
const (
	maxTransitions = 12
	maxCauses      = 5
	maxOverrides   = 20
)

// mergeCommand adds up all but the totals. What cannot be added comes from the lead, the host in most trouble.
func mergeCommand(members []member) (_ feed.Command, lead member) {
	lead = slices.MaxFunc(members, byTrouble)
	from, hosts := &lead.record, new(feed.Hosts)
	sum := feed.Command{
		Name: from.Name, Group: from.Group, Bulkhead: from.Bulkhead, Window: from.Window, ErrorThreshold: from.ErrorThreshold,
		State: from.State, Since: from.Since, Reason: from.Reason, NextProbe: from.NextProbe, RampShare: from.RampShare, Hosts: hosts,
		ReplicaOf: from.ReplicaOf, MinCalls: from.MinCalls, LatencyWindow: from.LatencyWindow, TroubleSince: troubleSince(members),
		Causes:    mergeCauses(members, func(m member) []feed.Cause { return m.record.Causes }),
		Overrides: mergeOverrides(members), NoCircuit: from.NoCircuit, CutOff: mergeCutOff(members),
	}
	if from.Trip != nil {
		sum.Trip = new(onHost(*from.Trip, lead.host))
	}

	var latency mixture
	recentKnown, rateLimited, streamsLimited := true, true, true
	for _, m := range members {
		c := &m.record
		sum.Window = feed.BlendWindows(sum.Window, uint64(sum.Calls), c.Window, uint64(c.Calls))
		sum.RecentOffered += c.RecentOffered
		sum.RecentLost += c.RecentLost
		sum.RateLimit += c.RateLimit
		sum.FleetRate, sum.RateShare = max(sum.FleetRate, c.FleetRate), sum.RateShare+c.RateShare
		recentKnown, rateLimited = recentKnown && (!m.unassessed || c.Offered == 0), rateLimited && c.RateLimit > 0
		sum.MaxStreams, streamsLimited = sum.MaxStreams+c.MaxStreams, streamsLimited && c.MaxStreams > 0
		sum.UsualTail, sum.Timeout = max(sum.UsualTail, c.UsualTail), lowest(sum.Timeout, c.Timeout)
		sum.Drill = sum.Drill || c.Drill
		sum.Streams += c.Streams
		sum.StreamsEnded += c.StreamsEnded
		sum.EvenShare += c.EvenShare
		sum.Stuck += c.Stuck
		sum.Calls += c.Calls
		sum.Errors += c.Errors
		sum.Excused += c.Excused
		sum.Slow += c.Slow
		sum.Rate += c.Rate
		sum.InFlight += c.InFlight
		sum.MaxInFlight += c.MaxInFlight
		sum.Queued += c.Queued
		sum.Limit += c.Limit
		sum.Collapsed += c.Collapsed
		sum.MaxConcurrent = addLimits(sum.MaxConcurrent, c.MaxConcurrent)
		add(sum.Rolling[:], c.Rolling[:])
		add(sum.Shed[:], c.Shed[:])
		latency.add(&c.Latency, float64(c.Rolling.Of(stream.Executed))/c.Window)
		if c.Hosts == nil {
			hosts.States[c.State]++
		} else {
			add(hosts.States[:], c.Hosts.States[:])
		}
	}
	if !recentKnown { // the other hosts' recent calls would be taken for all
		sum.RecentOffered, sum.RecentLost = 0, 0
	}
	if !rateLimited {
		sum.RateLimit = 0
	}
	if !streamsLimited {
		sum.MaxStreams = 0
	}
	countStates(hosts)
	sum.ErrorPercent, sum.Latency = percent(sum.Errors, sum.Calls), latency.distribution()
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

// troubleSince is the earliest among the hosts in trouble. A host that has long lost a few calls does not
// date another's outage, so the rest count only if there are none.
func troubleSince(members []member) int64 {
	var troubled, others int64
	for _, m := range members {
		if m.record.Condition.Level.Trouble() {
			troubled = lowest(troubled, m.record.TroubleSince)
		} else {
			others = lowest(others, m.record.TroubleSince)
		}
	}
	return cmp.Or(troubled, others)
}

// lowest takes 0 for none.
func lowest[N int64 | float64](a, b N) N { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// mergeCutOff is what any host cuts off, or nothing if one refuses every call.
func mergeCutOff(members []member) (parts []string) {
	for _, m := range members {
		if m.record.State.Refusing() && len(m.record.CutOff) == 0 {
			return nil
		}
		parts = label.AddNames(parts, m.record.CutOff...)
	}
	return parts
}

// mergeCauses adds up the causes of each part, and returns the commonest first.
func mergeCauses[T any](parts []T, causesOf func(T) []feed.Cause) (causes []feed.Cause) {
	index := map[string]int{}
	for _, part := range parts {
		for _, c := range causesOf(part) {
			if i, known := index[c.Text]; known {
				sum := &causes[i]
				sum.Count, sum.First, sum.Last = sum.Count+c.Count, lowest(sum.First, c.First), max(sum.Last, c.Last)
			} else {
				index[c.Text], causes = len(causes), append(causes, c)
			}
		}
	}
	slices.SortStableFunc(causes, func(a, b feed.Cause) int { return cmp.Compare(b.Count, a.Count) })
	return firstOf(causes, maxCauses)
}

// mergeOverrides lists an override of the whole fleet once, and a local one with its host, oldest first.
// If there are too many, it keeps the fleet's and then the newest.
func mergeOverrides(members []member) []feed.Override {
	var local, shared []feed.Override
	for _, m := range members {
		for _, o := range m.record.Overrides {
			same := func(known feed.Override) bool { return known.Note == o.Note && maps.Equal(known.Settings, o.Settings) }
			if !o.Fleet {
				o.Host = cmp.Or(o.Host, m.host)
				local = append(local, o)
			} else if len(shared) < maxOverrides && !slices.ContainsFunc(shared, same) {
				shared = append(shared, o)
			}
		}
	}
	oldestFirst := func(a, b feed.Override) int { return cmp.Compare(a.Set, b.Set) }
	slices.SortStableFunc(local, oldestFirst)
	all := slices.Concat(shared, local[max(len(local)+len(shared)-maxOverrides, 0):])
	slices.SortStableFunc(all, oldestFirst)
	return all
}

func mergeTransitions(members []member) (all []feed.Transition) {
	for _, m := range members {
		if m.detail == nil {
			continue
		}
		for _, t := range m.detail.Transitions {
			at, _ := slices.BinarySearchFunc(all, t.Time+1, func(t feed.Transition, time int64) int { return cmp.Compare(t.Time, time) })
			if all = slices.Insert(all, at, onHost(t, m.host)); len(all) > maxTransitions {
				oldest := max(slices.IndexFunc(all[:len(all)-2], isProbe), 0) // probes must not push out a trip
				all = slices.Delete(all, oldest, oldest+1)
			}
		}
	}
	return all
}

func isProbe(t feed.Transition) bool {
	return t.Reason.Cause == breaker.SleepOver || t.Reason.Cause == breaker.ProbesFailed
}

func newest(transitions []feed.Transition) []feed.Transition {
	return transitions[max(len(transitions)-maxTransitions, 0):]
}

// onHost keeps the host that another fleet has named.
func onHost(t feed.Transition, host string) feed.Transition {
	t.Host = cmp.Or(t.Host, host)
	return t
}
