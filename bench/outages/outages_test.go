package outages

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/seawall-go/seawall/bench/internal/measure"
)

const seeds = 3

var (
	reference = family{rate: 200, latency: 0.02, failLatency: 0.002, fault: 32, blip: 0.3, brown: 0.7, noise: 0.1}

	// Busy, fast dependencies are where a peer with a short sleep comes closest. The adaptive policy was
	// tuned on this one and on the reference, among others.
	closest = family{rate: 900, latency: 0.003, failLatency: 0.001, fault: 41.7, blip: 0.15, brown: 0.75, noise: 0.08}

	// It was not tuned on any of these.
	heldOut = []family{
		{rate: 60, latency: 0.035, failLatency: 0.002, fault: 25.5, blip: 0.4, brown: 0.8, noise: 0.05},
		{rate: 120, latency: 0.06, failLatency: 0.02, fault: 17.3, blip: 0.2, brown: 0.65, noise: 0.15},
		{rate: 1100, latency: 0.004, failLatency: 0.002, fault: 28.4, blip: 0.35, brown: 0.7, noise: 0.1},
		{rate: 1600, latency: 0.045, failLatency: 0.004, fault: 22.6, blip: 0.7, brown: 0.9, noise: 0.12},
	}

	chartFile = flag.String("chart", "", "write a chart of the reference family to this SVG `file`")
)

func TestAdaptiveHasHalfTheRegretOfTheBestPeer(t *testing.T) {
	families := []family{reference}
	if !testing.Short() {
		families = append(append(families, heldOut...), closest)
	}
	for _, f := range families {
		fmt.Printf("\n%v\n", f)
		columns := []string{"guard"}
		for _, w := range f.workloads() {
			if !w.healthy {
				columns = append(columns, w.name)
			}
		}
		measure.Header(append(columns, "healthy four", "total", "worst healthy loss")...)

		best := math.Inf(1)
		row(t, f, unguarded)
		for _, g := range peers {
			total, _ := row(t, f, g)
			best = min(best, total)
		}
		row(t, f, standard)
		total, loss := row(t, f, adaptive)
		fmt.Printf("\nAdaptive has %.2f of the best peer's regret.\n", total/best)
		assert.LessOrEqual(t, total, best/2, f)
		assert.Less(t, loss, 0.5, f)
	}
}

// row prints a guard's mean regret on each workload, and returns the total and its worst loss on a
// healthy one, in percent.
func row(t *testing.T, f family, g guard) (total, worstLoss float64) {
	cells, healthy := []string{g.name}, 0.0
	for _, w := range f.workloads() {
		var regret, loss float64
		for seed := range uint64(seeds) {
			s := simulate(t, f, w, g, seed)
			regret, loss = regret+s.regret/seeds, loss+100*s.lost/s.calls/seeds
		}
		if total += regret; w.healthy {
			healthy, worstLoss = healthy+regret, max(worstLoss, loss)
		} else {
			cells = append(cells, fmt.Sprint(math.Round(regret)+0))
		}
	}
	measure.Row(append(cells, fmt.Sprint(math.Round(healthy)), fmt.Sprintf("**%.0f**", total), fmt.Sprintf("%.2f%%", worstLoss))...)
	return total, worstLoss
}

func (f family) workload(name string) workload {
	all := f.workloads()
	return all[slices.IndexFunc(all, func(w workload) bool { return w.name == name })]
}

func TestAdaptiveOpensAndRecoversAtOneCallASecond(t *testing.T) {
	f := reference
	f.rate = 1
	for _, name := range []string{"outage", "hang"} {
		for seed := range uint64(seeds) {
			var refusedDuring, refusedLate float64
			for second, calls := range simulate(t, f, f.workload(name), adaptive, seed).seconds {
				if second < 62 {
					refusedDuring += calls.refused
				} else if second >= 75 {
					refusedLate += calls.refused
				}
			}
			assert.Greater(t, refusedDuring, 10.0, name)
			assert.Zero(t, refusedLate, name)
		}
	}
}
