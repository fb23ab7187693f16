package fleet

import (
	"cmp"
	"slices"

	"github.com/seawall-go/seawall/feed"
)

// How far a host must be from the others to be called odd.
const (
	maxOddHosts = 5
	oddErrors   = 3     // at least, and
	oddPoints   = 5     // percentage points above the rest, and
	oddFactor   = 2     // times their share of errors, or the usual median latency
	oddTail     = 3     // times the usual 99th percentile
	oddSeconds  = 0.001 // slower at least
)

// oddHosts finds the members that stand out, oddest first.
func oddHosts(members []member, sum *feed.Command) (odd []feed.OddHost) {
	type candidate struct {
		member
		why   string
		score float64 // any state is above any errors, which are above any latency
	}
	var found []candidate
	p50 := usual(members, func(d *feed.Distribution) float64 { return d.P50 })
	p99 := usual(members, func(d *feed.Distribution) float64 { return d.P99 })
	for _, m := range members {
		c := &m.record
		own, rest := percent(c.Errors, c.Calls), percent(sum.Errors-c.Errors, sum.Calls-c.Calls)
		switch {
		case len(members) == 1:
		case oddState(c, sum.Hosts):
			found = append(found, candidate{m, "state", 3000 + own})
		case sum.Calls > c.Calls && c.Errors >= oddErrors && own >= max(rest+oddPoints, rest*oddFactor):
			found = append(found, candidate{m, "errors", 2000 + own})
		case c.Latency.P50 >= max(p50*oddFactor, p50+oddSeconds), c.Latency.P99 >= max(p99*oddTail, p99+oddSeconds):
			found = append(found, candidate{m, "latency", min(c.Latency.P50+c.Latency.P99, 1000)})
		}
		if c.Hosts != nil { // another fleet knows its own
			odd = append(odd, c.Hosts.Odd...)
		}
	}

	slices.SortStableFunc(found, func(a, b candidate) int { return cmp.Compare(b.score, a.score) })
	for _, f := range found[:min(len(found), maxOddHosts)] {
		c := &f.record
		odd = append(odd, feed.OddHost{
			Host: f.host, Why: f.why, State: c.State, Calls: c.Calls, ErrorPercent: percent(c.Errors, c.Calls), P50: c.Latency.P50, P99: c.Latency.P99,
		})
	}
	return odd[:min(len(odd), maxOddHosts)]
}

// oddState holds for the open hosts unless they are the majority, and then for the others. A host that
// is forced or disabled, where most are not, is odd too.
func oddState(c *feed.Command, all *feed.Hosts) bool {
	if mostlyOpen := 2*all.Open > all.Reporting; mostlyOpen || c.State.Refusing() {
		return mostlyOpen != c.State.Refusing()
	}
	return severity[c.State] > 0 && 2*int(all.States[c.State]) <= all.Reporting
}

// usual is the lower median of a percentile, over the members that have any latency.
func usual(members []member, percentile func(*feed.Distribution) float64) float64 {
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
