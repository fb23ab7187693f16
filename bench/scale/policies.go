package main

import (
	"fmt"
	"runtime"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/bench/internal/measure"
)

// policies compares what the two policies cost in an engine of 10,000 commands.
func policies() {
	const n = 10_000
	measure.Header("10,000 commands", "memory for each", "of one core, idle", "a call that returns at once", "Begin and End, 256 calls apart")
	for _, policy := range []seawall.Policy{seawall.Standard, seawall.Adaptive} {
		cfg, heap := seawall.Config{Policy: policy}, measure.Heap()
		w, stop := newWorld(n, cfg)
		memory := float64(measure.Heap()-heap) / n / 1000

		time.Sleep(time.Second) // for the tick to see the last calls
		before, pause := measure.CPU(), 5*time.Second
		time.Sleep(pause)
		idle := float64(measure.CPU()-before) / float64(pause)

		instant := measure.Compare(1, measure.Contender{Start: func() (func() func(int), func()) {
			return measure.Shared(run(w)), func() {}
		}})
		measure.Row(policy.String(), fmt.Sprintf("%.1f KB", memory), fmt.Sprintf("%.2f%%", 100*idle),
			measure.Time(instant[0].Nanos), measure.Time(overlapping(w)))
		stop()
		runtime.GC()
	}
}

// overlapping times calls that each stay open while a few hundred others begin and end. They take too long
// for Adaptive to leave any of them unfollowed, as calls over a network do.
func overlapping(w *world) (nanos float64) {
	open := make([]*seawall.Call, 256)
	return measure.Compare(1, measure.Contender{Start: func() (func() func(int), func()) {
		next := 0
		return measure.Shared(func(int) {
			slot := &open[next%len(open)]
			if next++; *slot != nil {
				measure.Must(0, (*slot).End(nil))
			}
			*slot = measure.Must(w.command(next).Begin(w.ctx))
		}), func() {}
	}})[0].Nanos
}
