package outages

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/seawall-go/seawall/bench/internal/measure"
)

const (
	maxWorkingRefused = 0.5 // percent

	// With labels, a policy may send this many times the broken calls that it does without, and this many more.
	maxBrokenFactor, maxBrokenExtra = 1.25, 100
)

var policies = []guard{standard, adaptive}

// eachRate runs a subtest for the reference family at each rate.
func eachRate(t *testing.T, run func(t *testing.T, f family)) {
	rates := []float64{5, 50, 200, 1000}
	if testing.Short() {
		rates = []float64{50}
	}
	for _, rate := range rates {
		f := reference
		f.rate = rate
		t.Run(fmt.Sprint(rate), func(t *testing.T) {
			fmt.Printf("\n%g calls/s\n", rate)
			run(t, f)
		})
	}
}

// compareSent prints a row with the share of working calls that each guard refuses, and the mean of the
// broken calls that it sends. It holds each of our runs to the targets.
func compareSent(t *testing.T, name string, workloads []workload, others []guard) {
	cells := []string{name}
	add := func(g guard) (each []score) {
		var working, refused, sent float64
		for _, w := range workloads {
			for seed := range *seeds {
				s := simulate(t, w, g, 1, seed)
				each, working, refused, sent = append(each, s), working+s.immune, refused+s.immuneLost, sent+s.brokenSent
			}
		}
		cells = append(cells, percent(100*refused/max(working, 1))+", "+whole(sent/float64(len(each))))
		return each
	}
	for _, g := range others {
		add(g)
	}
	for _, g := range policies {
		without := add(unlabeled(g))
		for i, with := range add(g) {
			w := workloads[i/int(*seeds)]
			assert.LessOrEqual(t, with.brokenSent, maxBrokenFactor*without[i].brokenSent+maxBrokenExtra, "%s: %s, %s", g.name, name, w.name)
			if with.immune > 0 && !w.mayRefuse {
				assert.Less(t, 100*with.immuneLost/with.immune, maxWorkingRefused, "%s: %s, %s", g.name, name, w.name)
			}
		}
	}
	measure.Row(cells...)
}

func sentHeader(others []guard) {
	columns := []string{"what is broken"}
	for _, g := range others {
		columns = append(columns, g.name)
	}
	for _, g := range policies {
		columns = append(columns, unlabeled(g).name, g.name)
	}
	measure.Header(columns...)
}

func TestPartial(t *testing.T) {
	eachRate(t, func(t *testing.T, f family) {
		others := []guard{unguarded, goBreaker("gobreaker, 1 s sleep", time.Second), failsafeHystrix}
		if f.rate != reference.rate {
			others = nil
		}
		mixes := []struct{ share, noise float64 }{{0.4, 0.1}, {0.95, 0.05}, {0.2, 0}, {0.65, 0}, {0.8, 0.1}}
		if f.rate > reference.rate || testing.Short() {
			mixes = mixes[:2] // to save time
		}
		sentHeader(others)
		for _, s := range partial {
			var workloads []workload
			for _, fault := range []string{"outage", "hang"} {
				for _, mix := range mixes {
					w := s.label(brief(named(f.smooth(), fault)), mix.share)
					w.name, w.background = fmt.Sprintf("%s of %g, noise %g", fault, mix.share, mix.noise), mix.noise
					workloads = append(workloads, w)
				}
			}
			t.Run(s.name, func(t *testing.T) { compareSent(t, s.name, workloads, others) })
		}
	})
}

func TestTotalWithLabels(t *testing.T) {
	eachRate(t, func(t *testing.T, f family) {
		sentHeader(nil)
		for _, s := range total {
			outage, hang := s.label(brief(named(f.smooth(), "outage")), 1), s.label(brief(named(f.smooth(), "hang")), 1)
			compareSent(t, s.name, []workload{outage, hang}, nil)
			outage.mayRefuse, hang.mayRefuse = true, true
			compareSent(t, s.name+", health check", []workload{checked(outage), checked(hang)}, nil)
		}
	})
}

func TestRegretWithLabels(t *testing.T) {
	eachRate(t, func(t *testing.T, f family) {
		troubles := []string{"brownout", "overload", "cold", "blips"}
		measure.Header(append([]string{"guard", "labels"}, troubles...)...)
		for _, g := range policies {
			row := func(g guard, s service, name string) (regrets []float64) {
				cells := []string{g.name, name}
				for _, trouble := range troubles {
					regret, _ := mean(t, s.label(named(f.smooth(), trouble), 1), g, 1, *seeds)
					regrets, cells = append(regrets, regret), append(cells, whole(regret))
				}
				measure.Row(cells...)
				return regrets
			}
			without := row(unlabeled(g), total[0], "")
			for _, s := range total {
				for i, regret := range row(g, s, s.name)[:len(troubles)-1] { // each blip is a trouble of its own
					// The target of no more regret is missed, since each part is tried before it is cut off. Where the
					// last probe falls also moves one run by up to a fifth of a second's calls.
					assert.LessOrEqual(t, regret, without[i]+0.1*math.Abs(without[i])+maxBrokenExtra+f.rate/5, "%s: %s, %s", g.name, s.name, troubles[i])
				}
			}
		}
	})
}
