package main

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/bench/internal/measure"
)

func footprint() {
	const n = 10_000
	measure.Header("10,000 commands", "memory for each", "goroutines", "of one core")
	heap, goroutines := measure.Heap(), runtime.NumGoroutine()
	report := func(state, cpu string) {
		measure.Row(state, fmt.Sprintf("%.1f KB", float64(measure.Heap()-heap)/n/1000), fmt.Sprint(runtime.NumGoroutine()-goroutines), cpu)
	}
	idle := func(d time.Duration) string {
		before := measure.CPU()
		time.Sleep(d)
		return fmt.Sprintf("%.2f%%", 100*float64(measure.CPU()-before)/float64(d))
	}

	eng := seawall.New(nil)
	defer eng.Close()
	for i := range n {
		eng.MustDefine(fmt.Sprint("service-", i), seawall.Config{Timeout: time.Second})
	}
	runtime.GC()
	report("never called", idle(5*time.Second))

	random, ticks := rand.New(rand.NewPCG(1, 1)), time.Tick(time.Second)
	use := func(seconds int) {
		for range seconds {
			for _, cmd := range eng.Commands() {
				cmd.Record(someSuccess(random))
			}
			<-ticks
		}
	}
	use(20)
	report("after a call a second each for 20 s", "")
	use(50)
	report("after 70 s of that, with every bucket in use", "")
	report("idle for the next 10 s, as their windows empty", idle(10*time.Second))
	report("idle for 10 s more", idle(10*time.Second))
}
