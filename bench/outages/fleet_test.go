package outages

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/share/sharetest"
)

const (
	networkDelay = 2 * time.Millisecond
	networkLoss  = 0.01
)

var (
	sharingSize   = flag.Int("sharing", 100, "instances in the tests of shared evidence")
	sharingFamily = flag.Int("family", -1, "the held-out family for those tests, in place of the reference one")
)

// sharing is Adaptive with ShareEvidence. Its probes are drawn at random, so its runs do not repeat exactly.
var sharing = guard{"Seawall, sharing evidence", func(w *workload, instances int) (all []begin, stop func()) {
	network := sharetest.New(1, networkDelay, networkLoss)
	cfg := seawall.Config{Policy: seawall.Adaptive, Timeout: duration(w.timeout), ShareEvidence: seawall.On}
	var stops []func()
	for range instances {
		eng := seawall.New(&seawall.Options{Logger: slog.New(slog.DiscardHandler)})
		cmd := eng.MustDefine("pay", cfg)
		stops = append(stops, network.Join(eng.Shared).Leave, eng.Close)
		all = append(all, func(ctx context.Context) func(result) {
			call, err := cmd.Begin(ctx)
			if err != nil {
				return nil
			}
			return func(r result) { _ = call.End(errorFor[r]) }
		})
		time.Sleep(997 * time.Millisecond / time.Duration(instances))
	}
	return all, func() {
		for _, stop := range stops {
			stop()
		}
	}
}}

// eachShared runs a subtest for each workload, on many instances and so only without -short.
func eachShared(t *testing.T, workloads func(family) []workload, run func(*testing.T, workload)) {
	if testing.Short() {
		t.Skip("each instance runs the whole protocol")
	}
	f := reference
	if *sharingFamily >= 0 {
		f = heldOut[*sharingFamily]
	}
	for _, w := range workloads(f) {
		t.Run(w.name, func(t *testing.T) { run(t, w) })
	}
}

func TestSharedEvidence(t *testing.T) {
	var alone, shared float64
	eachShared(t, family.smooth, func(t *testing.T, w workload) {
		without, _ := mean(t, w, adaptive, *sharingSize, *seeds)
		with, loss := mean(t, w, sharing, *sharingSize, *seeds)
		alone, shared = alone+without, shared+with
		fmt.Printf("%-10s regret %5s alone, %5s sharing\n", w.name, whole(without), whole(with))
		if w.healthy {
			assert.LessOrEqual(t, loss, maxLoss)
		}
	})
	fmt.Printf("total      regret %5s alone, %5s sharing\n", whole(alone), whole(shared))
	assert.LessOrEqual(t, shared, alone)
}

func TestSharedEvidenceOnRoughTraffic(t *testing.T) {
	eachShared(t, family.rough, func(t *testing.T, w workload) {
		loss := simulate(t, w, sharing, *sharingSize, 1).loss()
		fmt.Printf("%-14s loses %s\n", w.name, percent(loss))
		assert.LessOrEqual(t, loss, maxLoss)
	})
}

func TestAZoneCannotOpenTheRest(t *testing.T) {
	steady := func(f family) []workload { return []workload{f.healthy("steady", f.steady, nil)} }
	eachShared(t, steady, func(t *testing.T, w workload) {
		for _, zone := range []int{1, *sharingSize / 3} {
			var refused atomic.Int64
			simulate(t, w, cutOffZone(sharing, zone, &refused), *sharingSize, 1)
			fmt.Printf("%d of %d instances fail: the others refuse %d calls\n", zone, *sharingSize, refused.Load())
			assert.Zero(t, refused.Load())
		}
	})
}

// cutOffZone is g with every call of its first instances failing, once the fault begins. It counts the others' refusals.
func cutOffZone(g guard, zone int, refused *atomic.Int64) guard {
	return guard{g.name, func(w *workload, instances int) (all []begin, stop func()) {
		all, stop = g.start(w, instances)
		from := time.Now().Add(duration(faultFrom))
		for i, admit := range all {
			all[i] = func(ctx context.Context) func(result) {
				end := admit(ctx)
				switch {
				case end == nil && i >= zone:
					refused.Add(1)
				case end != nil && i < zone && time.Now().After(from):
					return func(result) { end(failed) }
				}
				return end
			}
		}
		return all, stop
	}}
}
