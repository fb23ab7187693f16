package fleet

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/internal/label"
	"github.com/seawall-go/seawall/internal/limit"
)

// hostIncidents are the incidents that hosts have reported. They outlast their hosts, since a host that
// crashes takes its own record with it.
type hostIncidents map[incidentKey]*hostIncident

type incidentKey struct{ reporter, id string }

// reporter is the instance or, for a lower aggregator, its target, since that reports the same incidents
// again when it restarts.
func (u *update) reporter() string {
	if u.merged {
		return u.target.Name
	}
	return u.instance
}

type hostIncident struct {
	feed.Incident
	instance, host, cluster string
	seen                    time.Time // when the host last sent it
}

func (all hostIncidents) store(u *update, h *host, in feed.Incident, now time.Time) {
	key := incidentKey{u.reporter(), in.ID}
	if all[key] == nil && len(all) >= 2*limit.FleetIncidents {
		all.sweep(now)
	}
	h.shift.incident(&in)
	in.Actions = changed(in.Actions, func(a *feed.Action) { a.Host = cmp.Or(a.Host, h.target.Name) })
	if in.HostCount == 0 { // or else a lower aggregator has named them
		in.Hosts, in.HostCount = []string{h.target.Name}, 1
	}
	all[key] = &hostIncident{in, u.instance, h.target.Name, h.cluster, now}
}

// sweep drops those that are too old, and then the oldest if there are too many.
func (all hostIncidents) sweep(now time.Time) {
	last := func(in *hostIncident) int64 { return cmp.Or(in.End, in.seen.UnixMilli()) }
	oldest := now.Add(-limit.IncidentAge).UnixMilli()
	maps.DeleteFunc(all, func(_ incidentKey, in *hostIncident) bool { return last(in) < oldest })
	if excess := len(all) - limit.FleetIncidents; excess > 0 {
		keys := slices.SortedFunc(maps.Keys(all), func(a, b incidentKey) int { return cmp.Compare(last(all[a]), last(all[b])) })
		for _, key := range keys[:excess] {
			delete(all, key)
		}
	}
}

// mergeIncidents joins the incidents of each command that come within [health.IncidentGap] of each other, on
// the hosts of a cluster or, given "", on all.
func (tb *table) mergeIncidents(cluster string, now time.Time) (merged []feed.Incident) {
	var parts []*hostIncident
	for _, in := range tb.incidents {
		if cluster != "" && in.cluster != cluster {
			continue
		}
		if h := tb.hosts[in.instance]; in.End == 0 && (h == nil || now.Sub(h.seen) >= tb.expiry) {
			in = new(*in)
			in.End = max(in.seen.UnixMilli(), in.Start) // its host has gone, and will never say
		}
		parts = append(parts, in)
	}
	// Minor incidents are kept apart, so that one host's noise does not date the others' outage.
	rank := map[bool]int{true: 1}
	slices.SortFunc(parts, func(a, b *hostIncident) int {
		if a.Command != b.Command || a.Minor != b.Minor {
			return cmp.Or(cmp.Compare(a.Command, b.Command), rank[a.Minor]-rank[b.Minor])
		}
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.host, b.host))
	})
	for len(parts) > 0 {
		sum, n := parts[0].Incident, 1
		for ; n < len(parts) && continues(&sum, &parts[n].Incident); n++ {
			if sum.End != 0 && (parts[n].End == 0 || parts[n].End > sum.End) {
				sum.End = parts[n].End
			}
		}
		addIncidents(&sum, parts[:n])
		merged, parts = append(merged, sum), parts[n:]
	}
	feed.SortIncidents(merged)
	return merged[max(len(merged)-limit.Incidents, 0):]
}

func continues(sum, next *feed.Incident) bool {
	return next.Command == sum.Command && next.Minor == sum.Minor && sum.Overlaps(next, health.IncidentGap.Milliseconds())
}

// addIncidents sets sum's counts and lists to those of all the parts. Its cause is that of most lost calls.
func addIncidents(sum *feed.Incident, parts []*hostIncident) {
	if len(parts) == 1 {
		return
	}
	*sum = feed.Incident{Command: sum.Command, ReplicaOf: sum.ReplicaOf, Start: sum.Start, End: sum.End, Minor: sum.Minor, Cause: sum.Cause}
	hosts, lostBy := map[string]int{}, map[string]uint64{}
	for _, in := range parts {
		sum.Lost, sum.Offered, sum.Fallbacks, sum.Trips = sum.Lost+in.Lost, sum.Offered+in.Offered, sum.Fallbacks+in.Fallbacks, sum.Trips+in.Trips
		sum.Operations, sum.Replicas = label.AddNames(sum.Operations, in.Operations...), label.AddNames(sum.Replicas, in.Replicas...)
		sum.Hosts, sum.Drill = label.AddNames(sum.Hosts, in.Hosts...), sum.Drill || in.Drill
		sum.HostCount += max(in.HostCount-hosts[in.host], 0)
		hosts[in.host] = max(hosts[in.host], in.HostCount)
		if lostBy[in.Cause] += in.Lost; lostBy[in.Cause] > lostBy[sum.Cause] {
			sum.Cause = in.Cause
		}
		sum.Actions = addActions(sum.Actions, in.Actions)
	}
	sum.Causes = mergeCauses(parts, func(in *hostIncident) []feed.Cause { return in.Causes })
	slices.SortStableFunc(sum.Causes, func(a, b feed.Cause) int { return cmp.Compare(a.First, b.First) })
}

// addActions keeps the first few and the last few. What several hosts did at once, as on an override of
// the whole fleet, is listed once and names no host.
func addActions(actions, more []feed.Action) []feed.Action {
	const atOnce = 2000 // milliseconds
	for _, a := range more {
		same := func(b feed.Action) bool {
			return b.Text == a.Text && b.Host != a.Host && max(a.Time-b.Time, b.Time-a.Time) <= atOnce
		}
		if i := slices.IndexFunc(actions, same); i >= 0 {
			actions[i].Host = ""
		} else {
			actions = append(actions, a)
		}
	}
	slices.SortStableFunc(actions, func(a, b feed.Action) int { return cmp.Compare(a.Time, b.Time) })
	if excess := len(actions) - limit.IncidentActions; excess > 0 {
		actions = slices.Delete(actions, limit.IncidentActions/2, limit.IncidentActions/2+excess)
	}
	return actions
}
