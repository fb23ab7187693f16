package system

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/bench/internal/measure"
	"github.com/seawall-go/seawall/bench/internal/sim"
)

const (
	before, length, after = 10 * time.Second, 20 * time.Second, 10 * time.Second
	patience              = 2 * time.Second // of a user

	// A cell is marked if a guard loses this share of a kind of traffic more than no guard does.
	noticeable = 0.03
)

var seeds = flag.Int("seeds", 3, "how many runs each figure is the mean of")

func during(at time.Duration) bool { return at >= before && at < before+length }

// traffic is the kinds of request, from the most important.
var traffic = [...]struct {
	route    string
	rate     float64
	priority seawall.Priority
}{
	{"checkout", 30, seawall.PriorityHigh},
	{"browse", 150, seawall.PriorityNormal},
	{"batch", 10, seawall.PriorityLow},
}

// An incident is trouble with one part, or a surge of one kind of traffic.
type incident struct {
	name, part string
	dead, hung bool
	slowdown   float64
	surge      float64
}

var incidents = []incident{
	{name: "none"},
	{name: "database down", part: database, dead: true},
	{name: "database hangs", part: database, hung: true},
	{name: "database 6x slower", part: database, slowdown: 6},
	{name: "cache down", part: cache, dead: true},
	{name: "cache hangs", part: cache, hung: true},
	{name: "cache 200x slower", part: cache, slowdown: 200},
	{name: "payments down", part: payments, dead: true},
	{name: "payments hang", part: payments, hung: true},
	{name: "payments 12x slower", part: payments, slowdown: 12},
	{name: "an instance down", part: instance, dead: true},
	{name: "an instance hangs", part: instance, hung: true},
	{name: "20x the batch", part: "batch", surge: 20},
	{name: "16x the browsing", part: "browse", surge: 16},
}

// A result counts each kind of request, from the start of the incident until well after its end.
type result struct{ sent, lost [len(traffic)]int }

func (r *result) add(other result) {
	for k := range traffic {
		r.sent[k], r.lost[k] = r.sent[k]+other.sent[k], r.lost[k]+other.lost[k]
	}
}

func (r *result) total() (lost int) {
	for _, n := range r.lost {
		lost += n
	}
	return lost
}

func mean(t *testing.T, g int, i incident) (r result) {
	for seed := range *seeds {
		r.add(simulate(t, g, i, uint64(seed+1)))
	}
	for k := range traffic {
		r.sent[k], r.lost[k] = r.sent[k] / *seeds, (r.lost[k]+*seeds/2) / *seeds
	}
	return r
}

func simulate(t *testing.T, g int, i incident, seed uint64) (r result) {
	synctest.Test(t, func(t *testing.T) {
		s, gateway := newShop(t, guards[g], i)
		var mu sync.Mutex
		for k, kind := range traffic {
			rate := func(at time.Duration) float64 {
				if i.part == kind.route && during(at) {
					return i.surge * kind.rate
				}
				return kind.rate
			}
			client := gateway
			if g == failsafe && kind.priority != seawall.PriorityNormal {
				client = sim.Labeled(gateway, kind.priority.String(), "")
			}
			sim.Arrive(&s.wg, seed<<8+uint64(k), before+length+after, rate, func(at time.Duration, luck float64) {
				ctx, cancel := context.WithTimeout(seawall.WithPriority(context.Background(), kind.priority), patience)
				defer cancel()
				cached := float64(at%100) < 100*hitShare // its nanoseconds are random
				served := sim.Get(ctx, client, fmt.Sprintf("http://shop/%s?%f,%t", kind.route, luck, cached))
				mu.Lock()
				defer mu.Unlock()
				if at >= before {
					if r.sent[k]++; !served {
						r.lost[k]++
					}
				}
			})
		}
		s.wg.Wait()
	})
	return r
}

// TestIncidents prints the checkouts, browsing and batch requests that each guard loses.
func TestIncidents(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a few minutes")
	}
	var rows [][]string
	var totals [len(guards)]result
	for _, i := range incidents {
		t.Run(i.name, func(t *testing.T) {
			var results [len(guards)]result
			row := []string{i.name}
			for g := range guards {
				results[g] = mean(t, g, i)
				row = append(row, cell(results[g])+mark(results[g], results[none]))
				totals[g].add(results[g])
			}
			rows = append(rows, row)
			if i.part == "" {
				assert.Zero(t, results[standard].total()+results[adaptive].total())
			}
			if i.surge > 0 {
				assert.Less(t, results[adaptive].lost[0], results[none].lost[0]/5, "checkouts")
				assert.Less(t, results[adaptive].lost[1], results[none].lost[1]/2, "browsing")
			}
		})
	}

	measure.Header(slices.Concat([]string{"incident"}, guardNames[:])...)
	byKind, all := []string{"by kind"}, []string{"**total**"}
	for _, total := range totals {
		byKind, all = append(byKind, cell(total)), append(all, fmt.Sprint("**", total.total(), "**"))
	}
	for _, row := range append(rows, byKind, all) {
		measure.Row(row...)
	}
}

func cell(r result) string { return fmt.Sprintf("%d / %d / %d", r.lost[0], r.lost[1], r.lost[2]) }

// mark flags a guard that loses more of some kind than no guard does, and saves no more important kind.
func mark(guarded, unguarded result) string {
	for k := range traffic {
		switch more := float64(guarded.lost[k]-unguarded.lost[k]) / float64(guarded.sent[k]); {
		case more > noticeable:
			return " †"
		case more < -noticeable:
			return ""
		}
	}
	return ""
}
