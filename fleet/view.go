package fleet

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/feed"
)

// A merged view is reused for reuseFactor times as long as it took to make, so that however many readers
// ask, merging a cluster takes a quarter of a core at most.
const reuseFactor = 3

// A view is a cluster, merged.
type view struct {
	report *feed.Report
	until  time.Time
}

type views struct {
	mu        sync.Mutex
	byCluster map[string]*view
}

// Report merges the hosts of a cluster or, given "", all of them. It is nil for an unknown cluster.
func (f *Fleet) Report(cluster string) *feed.Report {
	f.views.mu.Lock()
	defer f.views.mu.Unlock()
	maps.DeleteFunc(f.views.byCluster, func(_ string, v *view) bool { return !time.Now().Before(v.until) })
	if v := f.views.byCluster[cluster]; v != nil {
		return v.report
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	start := time.Now()
	r := f.merge(cluster, start)
	f.views.byCluster[cluster] = &view{r, time.Now().Add(reuseFactor * time.Since(start))}
	return r
}

// Hosts lists the live hosts of a command in a cluster or, given "", in all, worst first. A lower aggregator
// is one row, beside the hosts that it names as odd or worst.
func (f *Fleet) Hosts(cluster, command string) []feed.Host {
	f.mu.Lock()
	defer f.mu.Unlock()
	var members []member
	now := time.Now()
	for _, h := range f.table.hosts {
		if e := h.commands[command]; e != nil && (cluster == "" || h.cluster == cluster) && f.table.live(&e.lease, now) {
			members = append(members, member{h.target.Name, e})
		}
	}
	return listHosts(members)
}

// Stats describes the fleet itself.
func (f *Fleet) Stats() seawall.Stats {
	return seawall.Stats{Instance: f.instance, Commands: len(f.Report("").Commands)}
}

// merge is Report with no reuse. f.mu is held.
func (f *Fleet) merge(cluster string, now time.Time) *feed.Report {
	within := func(name string) bool { return cluster == "" || name == cluster }
	r, clusters := &feed.Report{Tick: feed.Tick{Time: now.UnixMilli()}}, map[string]int{}
	for _, t := range f.listTargets(now) {
		if t.Cluster != "" {
			clusters[t.Cluster] = 0
		}
		if within(t.Cluster) || t.Cluster == "" {
			r.Targets = append(r.Targets, t)
		}
	}
	if len(f.fileErrors) > 0 {
		r.TargetsError = slices.Min(slices.Collect(maps.Values(f.fileErrors)))
	}

	listed := slices.Sorted(maps.Keys(clusters)) // one with no targets keeps its totals for a while, but is not offered

	m := newMerger(&f.table, now)
	var chosen []*host
	for _, h := range f.table.hosts {
		if clusters[h.cluster] += m.countHosts(h); within(h.cluster) {
			chosen = append(chosen, h)
		}
	}
	// In order of name, so that ties between hosts go the same way each time.
	slices.SortFunc(chosen, func(a, b *host) int { return cmp.Compare(a.target.Name, b.target.Name) })
	for _, h := range chosen {
		m.addHost(h)
		if count := m.countHosts(h); count > 0 {
			r.Hosts += count
			addTick(&r.Tick, h)
		}
	}
	for key, account := range f.table.ledger {
		if c := m.commands[key.command]; c != nil && within(key.cluster) {
			c.totals.addAccount(account)
		}
	}
	if _, known := clusters[cluster]; !known && cluster != "" && cluster != DefaultCluster {
		return nil
	}
	for _, name := range listed {
		r.Clusters = append(r.Clusters, feed.Cluster{Name: name, Hosts: clusters[name]})
	}
	m.finish(r)
	r.Incidents = f.table.mergeIncidents(cluster, now)
	return r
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
	if to.TargetsError == "" && h.tick.TargetsError != "" {
		to.TargetsError = h.target.Name + ": " + h.tick.TargetsError
	}
}
