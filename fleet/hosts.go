package fleet

import (
	"cmp"
	"slices"

	"github.com/seawall-go/seawall/feed"
)

// How far a host must be from the others to be called odd.
const (
	maxOddHosts = 5
	// Its errors are odd when there are oddErrors of them, and their share is both oddPoints percentage
	// points above that of the rest and oddFactor times it.
	oddErrors = 3
	oddPoints = 5
	oddFactor = 2
	// Its latency is odd when the median is oddFactor times the usual one, or the 99th percentile is
	// oddTailFactor times the usual one, and either is at least oddSeconds more.
	oddTailFactor = 3
	oddSeconds    = 0.001
)

// oddReasons are the values of [feed.Host].Why, most important first.
var oddReasons = [...]string{"state", "errors", "latency"}

// A norm is what a command's hosts are compared with.
type norm struct {
	sum      *feed.Command
	members  int
	p50, p99 float64 // of the median host
}

func normOf(members []member, sum *feed.Command) norm {
	return norm{
		sum, len(members),
		medianOf(members, func(d *feed.Distribution) float64 { return d.P50 }),
		medianOf(members, func(d *feed.Distribution) float64 { return d.P99 }),
	}
}

// oddness is the reason for which a host's record stands out, or "" if it does not.
func (n norm) oddness(c *feed.Command) string {
	own, rest := percent(c.Errors, c.Calls), percent(n.sum.Errors-c.Errors, n.sum.Calls-c.Calls)
	switch {
	case n.members == 1:
		return ""
	case hasOddState(c, n.sum.Hosts):
		return "state"
	case n.sum.Calls > c.Calls && c.Errors >= oddErrors && own >= max(rest+oddPoints, rest*oddFactor):
		return "errors"
	case c.Latency.P50 >= max(n.p50*oddFactor, n.p50+oddSeconds), c.Latency.P99 >= max(n.p99*oddTailFactor, n.p99+oddSeconds):
		return "latency"
	default:
		return ""
	}
}

// hasOddState holds for the open hosts unless they are the majority, and then for the others. A host that
// is forced or disabled, where most are not, is odd too.
func hasOddState(c *feed.Command, all *feed.Hosts) bool {
	if mostlyOpen := 2*all.Open > all.Reporting; mostlyOpen || c.State.Refusing() {
		return mostlyOpen != c.State.Refusing()
	}
	return severity[c.State] > 0 && 2*int(all.States[c.State]) <= all.Reporting
}

// medianOf is the lower median of a percentile, over the members that have any latency.
func medianOf(members []member, percentile func(*feed.Distribution) float64) float64 {
	values := make([]float64, 0, len(members))
	for _, m := range members {
		if m.record.Latency.Max > 0 {
			values = append(values, percentile(&m.record.Latency))
		}
	}
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[(len(values)-1)/2]
}

// nameHosts fills in the odd hosts and the worst one, whose cause becomes the sum's. A lower aggregator has
// named its own.
func nameHosts(members []member, sum *feed.Command) {
	hosts, norm := sum.Hosts, normOf(members, sum)
	for _, m := range members {
		c := &m.record
		why := norm.oddness(c)
		if why != "" {
			hosts.Odd = append(hosts.Odd, m.row(why))
		}
		if c.Hosts != nil {
			hosts.Odd = append(hosts.Odd, c.Hosts.Odd...)
		}
		if !c.Condition.Level.Trouble() {
			continue
		}
		worst := m.row(why)
		if c.Hosts != nil && c.Hosts.Worst != nil {
			worst = *c.Hosts.Worst
		}
		if hosts.Worst == nil || worstFirst(worst, *hosts.Worst) < 0 {
			hosts.Worst, sum.Cause = new(worst), c.Cause
		}
	}
	slices.SortFunc(hosts.Odd, func(a, b feed.Host) int {
		return cmp.Or(cmp.Compare(slices.Index(oddReasons[:], a.Why), slices.Index(oddReasons[:], b.Why)), worstFirst(a, b))
	})
	hosts.Odd = firstOf(hosts.Odd, maxOddHosts)
}

// listHosts has a row for each member, and for each host that a lower aggregator has named, worst first.
func listHosts(members []member) (rows []feed.Host) {
	if len(members) == 0 {
		return nil
	}
	sum, _ := mergeCommand(members)
	norm := normOf(members, &sum)
	for _, m := range members {
		rows = append(rows, m.row(norm.oddness(&m.record)))
		if lower := m.record.Hosts; lower != nil {
			rows = append(rows, lower.Odd...)
			if w := lower.Worst; w != nil && !slices.ContainsFunc(lower.Odd, func(h feed.Host) bool { return h.Host == w.Host }) {
				rows = append(rows, *w)
			}
		}
	}
	slices.SortFunc(rows, worstFirst)
	return rows
}

func (m member) row(why string) feed.Host {
	c := &m.record
	return feed.Host{
		Host: m.host, Why: why, State: c.State, Condition: c.Condition, Rate: c.Rate, RateShare: c.RateShare, LostPercent: c.LostPercent,
		Calls: c.Calls, ErrorPercent: c.ErrorPercent, P50: c.Latency.P50, P99: c.Latency.P99, Approximate: c.Latency.Approximate,
	}
}

func worstFirst(a, b feed.Host) int {
	return cmp.Or(
		cmp.Compare(b.Condition.Level.Rank(), a.Condition.Level.Rank()),
		cmp.Compare(b.LostPercent, a.LostPercent),
		cmp.Compare(severity[b.State], severity[a.State]),
		cmp.Compare(b.ErrorPercent, a.ErrorPercent),
		cmp.Compare(b.P50+b.P99, a.P50+a.P99),
		cmp.Compare(a.Host, b.Host),
	)
}

// firstOf returns at most n elements, and does not keep the rest in memory.
func firstOf[T any](list []T, n int) []T {
	if len(list) <= n {
		return list
	}
	return slices.Clone(list[:n])
}
