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
	memory, idle := []string{"memory for each"}, []string{"of one core, idle"}
	var instant, overlapped []measure.Contender
	for _, policy := range []seawall.Policy{seawall.Standard, seawall.Adaptive} {
		cfg, heap := seawall.Config{Policy: policy, Timeout: time.Minute}, measure.Heap() // calls stay open between rounds
		w, stop := newWorld(n, cfg)
		memory = append(memory, fmt.Sprintf("%.1f KB", float64(measure.Heap()-heap)/n/1000))
		time.Sleep(time.Second) // for the tick to see the last calls
		before, pause := measure.CPU(), 5*time.Second
		time.Sleep(pause)
		idle = append(idle, fmt.Sprintf("%.2f%%", 100*float64(measure.CPU()-before)/float64(pause)))
		runtime.KeepAlive(w)
		stop()

		contender := func(prepare func(*world) func(int)) measure.Contender {
			return measure.Contender{Start: func() (func() func(int), func()) {
				w, stop := newWorld(n, cfg)
				return measure.Shared(prepare(w)), stop
			}}
		}
		instant, overlapped = append(instant, contender(run)), append(overlapped, contender(overlapping))
	}

	measure.Header("10,000 commands", "Standard", "Adaptive")
	measure.Row(memory...)
	measure.Row(idle...)
	compare := func(name string, contenders []measure.Contender) {
		r := measure.Compare(1, contenders...)
		measure.Row(name, measure.Time(r[0].Nanos), fmt.Sprintf("%s (%.2fx)", measure.Time(r[1].Nanos), r[1].Nanos/r[0].Nanos))
	}
	compare("a call that returns at once", instant)
	compare("Begin and End, 256 calls apart", overlapped)
}

// overlapping keeps each call open while a few hundred others begin and end. That is long enough for
// Adaptive to follow every one, as it does calls over a network.
func overlapping(w *world) func(int) {
	open, next := make([]*seawall.Call, 256), 0
	return func(int) {
		slot := &open[next%len(open)]
		if next++; *slot != nil {
			measure.Must(0, (*slot).End(nil))
		}
		*slot = measure.Must(w.command(next).Begin(w.ctx))
	}
}
