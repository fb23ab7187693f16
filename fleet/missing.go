package fleet

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/seawall-go/seawall/feed"
)

// This file keeps a lost host in sight, so that its death does not look like a recovery.

const (
	// lostListing is how long a lost host stays among the targets when nothing else would list it.
	lostListing = 5 * time.Minute
	// maxFailing is how many of a lost host's failing commands are named.
	maxFailing = 5
)

// A departure is an address that left DNS while some of its commands were down.
type departure struct {
	feed.Target
	until time.Time
}

func isLost(t *feed.Target) bool { return t.State == stateDown || t.State == stateSilent }

// failing names the commands that were down in their last records, among the entries that match.
func (h *host) failing(match func(*entry) bool) (names []string) {
	for name, e := range h.commands {
		if e.record.Condition.Level == feed.Down && !e.evicted && match(e) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return firstOf(names, maxFailing)
}

// lastFailing names the commands that were down when t's host was last heard. f.mu is held.
func (f *Fleet) lastFailing(t *target) []string {
	h := t.host
	if h == nil || h.target != t {
		return nil
	}
	return h.failing(func(e *entry) bool { return !e.ended && h.seen.Sub(e.seen) < f.options.Expiry })
}

// noteDeparture is for an address that is leaving DNS, as that of a crashed host does. f.mu is held.
func (f *Fleet) noteDeparture(t *target) {
	now := time.Now()
	maps.DeleteFunc(f.departures, func(_ string, d departure) bool { return now.After(d.until) })
	if failing := f.lastFailing(t); failing != nil {
		f.departures[t.Name] = departure{until: now.Add(lostListing), Target: feed.Target{
			Name: t.Name, Cluster: t.Cluster, Kind: t.Kind, State: stateDown, Since: now.UnixMilli(), Error: "its address left DNS", Failing: failing,
		}}
	}
}

// listTargets lists the fleet's own targets, and the lost ones that it knows of indirectly. f.mu is held.
func (f *Fleet) listTargets(now time.Time) []feed.Target {
	own, indirect := make([]feed.Target, 0, len(f.targets)), []feed.Target(nil)
	for _, t := range f.targets {
		listed := t.Target
		if isLost(&listed) {
			listed.Failing = f.lastFailing(t)
		} else if h := t.host; h != nil && h.target == t && now.Sub(h.seen) < f.options.Expiry {
			indirect = append(indirect, h.lostBehind(now)...)
		}
		own = append(own, listed)
	}
	for name, d := range f.departures {
		if f.targets[name] == nil && !now.After(d.until) {
			indirect = append(indirect, d.Target)
		}
	}

	// A name identifies a record in the feed and a series in the metrics, so no two may share one.
	slices.SortFunc(indirect, func(a, b feed.Target) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Via, b.Via)) })
	taken := map[string]bool{}
	for _, t := range indirect {
		t.Name = unusedName(t.Name, func(name string) bool { return taken[name] || f.targets[name] != nil })
		own, taken[t.Name] = append(own, t), true
	}
	slices.SortFunc(own, func(a, b feed.Target) int { return cmp.Compare(a.Name, b.Name) })
	return own
}

// lostBehind lists what has been lost behind a host that is itself an aggregator.
func (h *host) lostBehind(now time.Time) (lost []feed.Target) {
	for _, o := range h.others {
		if t, ok := o.record.(*feed.Target); ok && !o.ended {
			lost = append(lost, *t)
			h.shift.times(&lost[len(lost)-1].Since)
		}
	}
	if h.target.Kind == kindTurbine && now.Sub(h.emptied) < lostListing {
		if failing := h.failing(func(e *entry) bool { return e.ended && now.Sub(e.seen) < lostListing }); failing != nil {
			lost = append(lost, feed.Target{
				Name: "hosts of " + failing[0], Kind: kindHystrix, State: stateSilent, Since: h.emptied.UnixMilli(),
				Error: "Turbine has lost every host of the command", Failing: failing,
			})
		}
	}
	for i := range lost {
		lost[i].Cluster, lost[i].Via = h.cluster, cmp.Or(lost[i].Via, h.target.Name)
	}
	return lost
}
