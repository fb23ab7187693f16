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

const (
	maxLoss        = 0.5 // percent of good calls, on a healthy workload
	maxRegretShare = 0.5 // of the best peer's

	// An instance with a lower rate spends much of a fault on telling it from bad luck. Adaptive misses its
	// target there, and is held to this share.
	lowRate, maxShareAtLowRate = 6, 0.7
)

var (
	reference = family{rate: 200, latency: 0.02, failLatency: 0.002, fault: 32, blip: 0.3, brown: 0.7, noise: 0.1, roughness: 1}

	// The adaptive policy was tuned on these, and on the trace.
	tuned = []family{
		reference,
		{rate: 900, latency: 0.003, failLatency: 0.001, fault: 41.7, blip: 0.15, brown: 0.75, noise: 0.08, roughness: 0.8},
		{rate: 60, latency: 0.035, failLatency: 0.002, fault: 25.5, blip: 0.4, brown: 0.8, noise: 0.05, roughness: 1.3},
		{rate: 120, latency: 0.06, failLatency: 0.02, fault: 17.3, blip: 0.2, brown: 0.65, noise: 0.15, roughness: 1.15},
		{rate: 150, latency: 0.028, failLatency: 0.005, fault: 38.2, blip: 0.25, brown: 0.72, noise: 0.07, roughness: 0.9},
		{rate: 380, latency: 0.011, failLatency: 0.008, fault: 47.1, blip: 0.55, brown: 0.85, noise: 0.2, roughness: 1.4},
		{rate: 520, latency: 0.004, failLatency: 0.003, fault: 22, blip: 0.5, blipEvery: 9, brown: 0.8, noise: 0.18, roughness: 1},
	}

	// No constant was tuned on these. All but the first were run once before the last three rules changed.
	heldOut = []family{
		{rate: 240, latency: 0.032, failLatency: 0.006, fault: 29.3, blip: 0.38, brown: 0.82, noise: 0.12, roughness: 1.2},
		{rate: 90, latency: 0.015, failLatency: 0.003, fault: 52.4, blip: 0.45, brown: 0.77, noise: 0.03, roughness: 1.1},
		{rate: 290, latency: 0.04, failLatency: 0.012, fault: 35.6, blip: 0.6, brown: 0.68, noise: 0.18, roughness: 1.25},
		{rate: 1100, latency: 0.004, failLatency: 0.002, fault: 28.4, blip: 0.35, brown: 0.7, noise: 0.1, roughness: 0.6},
		{rate: 1600, latency: 0.045, failLatency: 0.004, fault: 22.6, blip: 0.7, brown: 0.9, noise: 0.12, roughness: 1},
	}

	fleetSizes = []int{1, 10, 100}
	allGuards  = slices.Concat([]guard{unguarded}, peers, []guard{standard, adaptive})
	// On the reference family, the other peers are far behind the best of these.
	closeGuards = slices.Concat(peers[3:], []guard{adaptive})

	seeds     = flag.Uint64("seeds", 1, "how many seeds each figure is the mean of")
	chartFile = flag.String("chart", "", "write a chart of the reference family to this SVG `file`")
)

// eachFleet runs a subtest, with a name such as 200/10, for each family's rate and number of instances.
func eachFleet(t *testing.T, run func(t *testing.T, f family, instances int)) {
	families := slices.Concat(tuned, heldOut)
	if testing.Short() {
		families = []family{reference}
	}
	for _, f := range families {
		t.Run(fmt.Sprint(f.rate), func(t *testing.T) {
			for _, instances := range fleetSizes {
				t.Run(fmt.Sprint(instances), func(t *testing.T) {
					fmt.Printf("\n%v, instances: %d\n", f, instances)
					run(t, f, instances)
				})
			}
		})
	}
}

func TestSmooth(t *testing.T) {
	eachFleet(t, func(t *testing.T, f family, instances int) {
		guards, maxShare := closeGuards, maxRegretShare
		if f == reference && !testing.Short() {
			guards = allGuards
		}
		if f.rate/float64(instances) < lowRate {
			maxShare = maxShareAtLowRate
		}
		assert.LessOrEqual(t, compareRegret(t, f.smooth(), guards, instances), maxShare)
	})
}

func TestRough(t *testing.T) {
	eachFleet(t, func(t *testing.T, f family, instances int) {
		guards := []guard{adaptive}
		if f == reference && instances == 1 && !testing.Short() {
			guards = allGuards[1:]
		}
		compareLoss(t, f.rough(), guards, instances)
	})
}

func TestTrace(t *testing.T) {
	for _, speed := range []float64{1, 50} {
		assert.LessOrEqual(t, compareRegret(t, trace(speed), allGuards, 1), maxRegretShare)
	}
}

func TestClosedLoop(t *testing.T) {
	if testing.Short() {
		t.Skip("refused workers make 50,000 calls a second")
	}
	troubled := slices.DeleteFunc(reference.closedLoop(), func(w workload) bool { return w.healthy })
	assert.Less(t, compareRegret(t, troubled, closeGuards, 1), maxRegretShare)
	healthy := slices.DeleteFunc(reference.closedLoop(), func(w workload) bool { return !w.healthy })
	compareLoss(t, healthy, closeGuards, 1)
}

func TestRunsRepeat(t *testing.T) {
	f := reference
	f.rate = 50
	for _, g := range []guard{aegis, adaptive} {
		for _, name := range []string{"hang", "blips", "cold"} {
			w := named(f.smooth(), name)
			assert.Equal(t, simulate(t, w, g, 2, 1).tally, simulate(t, w, g, 2, 1).tally, "%s, %s", g.name, name)
		}
	}
}

func TestAdaptiveOpensAndRecoversAtOneCallASecond(t *testing.T) {
	f := reference
	f.rate = 1
	for _, name := range []string{"outage", "hang"} {
		for seed := range uint64(3) {
			var refusedDuring, refusedLate float64
			for second, calls := range simulate(t, named(f.smooth(), name), adaptive, 1, seed).seconds {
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

// mean is a guard's regret and loss on a workload, over the seeds.
func mean(t *testing.T, w workload, g guard, instances int, seeds uint64) (regret, loss float64) {
	for seed := range seeds {
		s := simulate(t, w, g, instances, seed)
		if w.workers > 0 && !w.healthy {
			best := simulate(t, w, oracle, 1, seed)
			s.possible = best.good - best.failed
		}
		regret, loss = regret+s.regret(), loss+s.loss()
	}
	return regret / float64(seeds), loss / float64(seeds)
}

// compareRegret prints each guard's regret, and returns Adaptive's as a share of the best peer's.
func compareRegret(t *testing.T, workloads []workload, guards []guard, instances int) (share float64) {
	columns := []string{"guard"}
	for _, w := range workloads {
		if !w.healthy {
			columns = append(columns, w.name)
		}
	}
	measure.Header(append(columns, "healthy", "total", "worst healthy loss")...)

	bestPeer := math.Inf(1)
	for _, g := range guards {
		cells := []string{g.name}
		var total, healthy, worstLoss float64
		for _, w := range workloads {
			regret, loss := mean(t, w, g, instances, *seeds)
			if total += regret; w.healthy {
				healthy, worstLoss = healthy+regret, max(worstLoss, loss)
			} else {
				cells = append(cells, whole(regret))
			}
		}
		measure.Row(append(cells, whole(healthy), "**"+whole(total)+"**", percent(worstLoss))...)
		switch g.name {
		case standard.name:
		case adaptive.name:
			share = total / bestPeer
			assert.LessOrEqual(t, worstLoss, maxLoss)
		default:
			bestPeer = min(bestPeer, total)
		}
	}
	fmt.Printf("\nAdaptive has %.2f of the best peer's regret.\n", share)
	return share
}

// compareLoss prints the share of good calls that each guard loses, and holds Adaptive to its target.
func compareLoss(t *testing.T, workloads []workload, guards []guard, instances int) {
	columns := []string{"guard"}
	for _, w := range workloads {
		columns = append(columns, w.name)
	}
	measure.Header(columns...)
	for _, g := range guards {
		cells := []string{g.name}
		for _, w := range workloads {
			runs := *seeds
			if w.rate < reference.rate {
				runs *= 4 // with so few calls, one false alarm is a large share of a run
			}
			_, loss := mean(t, w, g, instances, runs)
			cells = append(cells, percent(loss))
			if g.name == adaptive.name {
				assert.LessOrEqual(t, loss, maxLoss, w.name)
			}
		}
		measure.Row(cells...)
	}
}

func whole(x float64) string   { return fmt.Sprint(int(math.Round(x))) }
func percent(x float64) string { return fmt.Sprintf("%.2f%%", x) }
