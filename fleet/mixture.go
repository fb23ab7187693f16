package fleet

import (
	"cmp"
	"slices"

	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/feed"
)

// A mixture merges distributions: exactly while all have histograms, and otherwise approximately.
//
// Averaging percentiles would put the median of 990 calls at 10 ms and 10 calls at 1 s near 20 ms, where no
// call was. So each part's calls are instead spread evenly between its percentiles, and the percentiles are
// read off all those calls together.
type mixture struct {
	exact       bucket.Recorder
	exactWeight float64
	parts       []part
}

type part struct {
	*feed.Distribution
	weight float64
}

// A knot is a value at which the share of calls up to there jumps, or changes its slope.
type knot struct{ value, jump, slope float64 }

func (m *mixture) add(d *feed.Distribution, traffic float64) {
	if d.Approximate {
		m.parts = append(m.parts, part{d, traffic})
	} else if d.Histogram.Count() > 0 {
		m.exact.Merge(d.Histogram)
		m.exactWeight += traffic
	}
}

func (m *mixture) distribution() feed.Distribution {
	exact := feed.Describe(m.exact.Histogram())
	if len(m.parts) == 0 {
		return exact
	}
	parts := m.parts
	if exact.Histogram.Count() > 0 {
		parts = append(parts, part{&exact, m.exactWeight})
	}
	mixed := mix(withTraffic(parts))
	mixed.Approximate, mixed.Histogram = true, bucket.Histogram{}
	return mixed
}

// withTraffic leaves out the idle parts. If all are idle, those that still remember calls count alike.
func withTraffic(parts []part) (busy []part) {
	var idle []part
	for _, p := range parts {
		switch {
		case p.Max == 0: // a JVM reports zeros until its first bucket of latencies is complete
		case p.weight > 0:
			busy = append(busy, p)
		default:
			idle = append(idle, part{p.Distribution, 1})
		}
	}
	if busy == nil {
		return idle
	}
	return busy
}

func mix(parts []part) (mixed feed.Distribution) {
	switch len(parts) {
	case 0:
		return mixed
	case 1:
		return *parts[0].Distribution
	}
	var total float64
	for _, p := range parts {
		total += p.weight
	}
	knots := make([]knot, 0, 9*len(parts))
	for _, p := range parts {
		mixed.Mean += p.Mean * p.weight / total
		knots = p.appendKnots(knots, total)
	}
	slices.SortFunc(knots, func(a, b knot) int { return cmp.Compare(a.value, b.value) })

	// below is the percentage of calls up to and including knots[at].
	at, below, slope := 0, knots[0].jump, knots[0].slope
	for _, p := range mixed.Percentiles() {
		const margin = 1e-7 // for rounding
		for at+1 < len(knots) && below < p.Percent-margin {
			next := knots[at+1]
			reached := below + slope*(next.value-knots[at].value)
			if reached > p.Percent+margin {
				break
			}
			at, below, slope = at+1, reached+next.jump, slope+next.slope
		}
		if *p.Value = knots[at].value; below < p.Percent-margin && at+1 < len(knots) {
			*p.Value += (p.Percent - below) / slope
		}
	}
	mixed.Max = knots[len(knots)-1].value
	return mixed
}

func (p part) appendKnots(knots []knot, total float64) []knot {
	points := p.Percentiles()
	from := knot{value: *points[0].Value}
	for i, point := range points[1:] {
		share, to := (point.Percent-points[i].Percent)*p.weight/total, knot{value: max(*point.Value, from.value)}
		if to.value-from.value < 1e-9 {
			from.jump += share
			continue
		}
		to.slope = -share / (to.value - from.value)
		from.slope -= to.slope
		knots, from = append(knots, from), to
	}
	return append(knots, from)
}
