// Command soak makes calls of every outcome with hedges, rate limits and replicas, while settings reload,
// overrides expire, circuits flap, commands are evicted, and subscribers and feed clients stall, panic and leave. It then checks that every call was counted
// once, that nothing leaked, and that every circuit closes. It stays on loopback, and stops by itself.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/bench/internal/measure"
	"github.com/seawall-go/seawall/stream"
)

const (
	callers = 8
	stages  = 20 // the callers stop for an audit after each
)

func main() {
	calls := flag.Int("calls", 100_000_000, "how many calls to make")
	seed := flag.Uint64("seed", 1, "fixes each caller's choices")
	limit := flag.Duration("limit", 20*time.Minute, "give up after this long")
	flag.Parse()
	time.AfterFunc(*limit, func() { panic("soak: still running after " + limit.String()) })
	if err := soak(*calls, *seed); err != nil {
		fmt.Fprintln(os.Stderr, "soak:", err)
		os.Exit(1)
	}
}

func soak(calls int, seed uint64) error {
	goroutines, start := runtime.NumGoroutine(), time.Now()
	eng := seawall.New(&seawall.Options{
		Defaults:  seawall.Config{Timeout: 3 * time.Millisecond, Window: 200 * time.Millisecond, Sleep: 5 * time.Millisecond},
		Bulkheads: map[string]seawall.BulkheadConfig{"pool": {MaxConcurrent: 2, Queue: 1}},
		Logger:    slog.New(slog.DiscardHandler),
	})
	load := newLoad(eng)
	ctx, calm := context.WithCancel(context.Background())
	defer calm()
	mischief := startMischief(ctx, eng, load.service, seed)

	var heap []int64
	var problems []error
	for stage := range uint64(stages) {
		var wg sync.WaitGroup
		for caller := range uint64(callers) {
			wg.Go(func() { load.call(rand.New(rand.NewPCG(seed, stage*callers+caller)), calls/stages/callers) })
		}
		wg.Wait()
		problems = append(problems, load.audit(false))
		heap = append(heap, measure.Heap())
	}
	calm()
	mischief.wg.Wait()
	problems = append(problems, expect(eventually(func() bool { return len(eng.Overrides()) == 0 }), "an override did not expire"))
	problems = append(problems, load.recover(), load.audit(true))
	stats := eng.Stats()
	eng.Close()

	fmt.Printf("%d calls in %v\n", load.audited, time.Since(start).Round(time.Second))
	for kind := range (stream.Outcomes | stream.Hedge | stream.Limited | stream.Broken | stream.Injected).Each() {
		fmt.Printf("  %-16v %d\n", kind, load.counts.Of(kind))
		problems = append(problems, expect(load.counts.Of(kind) > 0, "no call ended as %v", kind))
	}
	fmt.Printf("%d trips, %d commands evicted, %d reloads and %d refused, %d subscribers, %d values dropped, %d feed clients\n",
		load.trips, load.evicted, stats.Reloads.Applied, stats.Reloads.Refused, mischief.subscribers, stats.Dropped, mischief.clients)

	// The least of several stages, since a stalled subscriber's queue comes and goes.
	early, late := min(heap[2], heap[3], heap[4], heap[5]), min(heap[stages-4], heap[stages-3], heap[stages-2], heap[stages-1])
	fmt.Printf("live heap: %.1f MB early, %.1f MB late\n", float64(early)/1e6, float64(late)/1e6)
	return errors.Join(append(problems,
		expect(load.trips > 0 && load.evicted > 0, "no circuit tripped, or no command was evicted"),
		expect(late < early+early/4+4e6, "the heap grew"),
		expect(eventually(func() bool { return runtime.NumGoroutine() <= goroutines }), "goroutines leaked"),
	)...)
}

func expect(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func eventually(ok func() bool) bool {
	for giveUp := time.Now().Add(20 * time.Second); !ok(); time.Sleep(time.Millisecond) {
		if time.Now().After(giveUp) {
			return false
		}
	}
	return true
}
