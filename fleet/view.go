package fleet

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/dashboard"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/health"
)

// rest is how many times as long as a merge took its result is used for, so that however many readers
// ask, merging a cluster takes a quarter of a core at most.
const rest = 3

// A view is a cluster, merged.
type view struct {
	report *feed.Report
	// lapsed are the commands that only silent hosts have, with nothing in them but totals.
	lapsed []feed.Command
	until  time.Time
}

type views struct {
	mu        sync.Mutex
	byCluster map[string]*view
}

// Report merges the hosts of a cluster or, given "", all of them. It is nil for an unknown cluster.
func (f *Fleet) Report(cluster string) *dashboard.Report { return f.view(cluster).report }

// Statuses describes every command over all hosts, as far as metrics need. A command whose hosts have all
// fallen silent keeps its totals here for an hour.
func (f *Fleet) Statuses() []seawall.Status { return f.ClusterStatuses("") }

// ClusterStatuses is Statuses for one cluster.
func (f *Fleet) ClusterStatuses(cluster string) (statuses []seawall.Status) {
	v := f.view(cluster)
	if v.report == nil {
		return nil
	}
	for _, commands := range [][]feed.Command{v.report.Commands, v.lapsed} {
		for i := range commands {
			statuses = append(statuses, statusOf(&commands[i], v.report))
		}
	}
	slices.SortFunc(statuses, func(a, b seawall.Status) int { return cmp.Compare(a.Command, b.Command) })
	return statuses
}

// Stats describes the fleet itself.
func (f *Fleet) Stats() seawall.Stats {
	return seawall.Stats{Instance: f.instance, Commands: len(f.Report("").Commands)}
}

func (f *Fleet) view(cluster string) *view {
	f.views.mu.Lock()
	defer f.views.mu.Unlock()
	maps.DeleteFunc(f.views.byCluster, func(_ string, v *view) bool { return !time.Now().Before(v.until) })
	if v := f.views.byCluster[cluster]; v != nil {
		return v
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	start := time.Now()
	v := f.merge(cluster, start)
	v.until = time.Now().Add(rest * time.Since(start))
	f.views.byCluster[cluster] = v
	return v
}

// merge makes a view. f.mu is held.
func (f *Fleet) merge(cluster string, now time.Time) *view {
	within := func(name string) bool { return cluster == "" || name == cluster }
	r, clusters := &feed.Report{Tick: feed.Tick{Time: now.UnixMilli()}}, map[string]int{}
	for _, t := range f.targets {
		if t.Cluster != "" {
			clusters[t.Cluster] = 0
		}
		if within(t.Cluster) || t.Cluster == "" {
			r.Targets = append(r.Targets, t.Target)
		}
	}
	slices.SortFunc(r.Targets, func(a, b feed.Target) int { return cmp.Compare(a.Name, b.Name) })

	// In order of name, so that ties between hosts go the same way each time.
	m := newMerger(&f.table, now)
	for _, h := range slices.SortedFunc(maps.Values(f.table.hosts), func(a, b *host) int { return cmp.Compare(a.target.Name, b.target.Name) }) {
		count := m.countHosts(h)
		if clusters[h.cluster] += count; within(h.cluster) {
			m.addHost(h)
			r.Hosts += count
			if count > 0 {
				addTick(&r.Tick, h)
			}
		}
	}
	for key, account := range f.table.ledger {
		if c := m.commands[key.command]; c != nil && within(key.cluster) {
			c.totals.addAccount(account)
		}
	}
	if _, known := clusters[cluster]; !known && cluster != "" && cluster != DefaultCluster {
		return new(view)
	}
	for _, name := range slices.Sorted(maps.Keys(clusters)) {
		r.Clusters = append(r.Clusters, feed.Cluster{Name: name, Hosts: clusters[name]})
	}
	return m.finish(r)
}

func addTick(to *feed.Tick, h *host) {
	from := h.tick.Reloads
	to.Dropped += h.tick.Dropped
	to.Reloads.Applied += from.Applied
	to.Reloads.Refused += from.Refused
	to.Reloads.Last = max(to.Reloads.Last, from.Last)
	if to.Reloads.Error == "" && from.Error != "" {
		to.Reloads.Error = h.target.Name + ": " + from.Error
	}
}

func statusOf(c *feed.Command, r *feed.Report) seawall.Status {
	s := seawall.Status{
		Snapshot: health.Snapshot{
			Command: c.Name, Time: time.UnixMilli(r.Time),
			Tally: health.Tally{Calls: c.Calls, Errors: c.Errors, Slow: c.Slow}, Load: health.Load{InFlight: c.InFlight},
			Rolling: bucket.Counts(c.Rolling), Total: bucket.Counts(c.Total),
			Detail: health.Detail{MaxInFlight: c.MaxInFlight, Latency: c.Latency.Histogram},
		},
		TotalLatency: c.TotalLatency,
		Breaker:      breaker.Status{State: c.State, RampShare: cmp.Or(c.RampShare, 1), Limit: c.Limit, Entered: c.Entered, Probes: breaker.Probes(c.Probes)},
		Bulkhead:     seawall.BulkheadStatus{Name: c.Name, InFlight: c.InFlight, Queued: c.Queued},
		Settings:     seawall.Config{Group: c.Group, MaxConcurrent: c.MaxConcurrent, ErrorPercent: c.ErrorThreshold, Bulkhead: c.Bulkhead},
	}
	s.Bulkhead.MaxConcurrent = c.MaxConcurrent
	if i, ok := slices.BinarySearchFunc(r.Bulkheads, c.Bulkhead, func(b feed.Bulkhead, name string) int { return cmp.Compare(b.Name, name) }); ok {
		b := &r.Bulkheads[i]
		s.Bulkhead = seawall.BulkheadStatus{Name: b.Name, Shared: true, InFlight: b.InFlight, Queued: b.Queued}
		s.Bulkhead.MaxConcurrent, s.Bulkhead.Queue = b.MaxConcurrent, b.Queue
	}
	return s
}
