package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/bench/internal/measure"
	"github.com/seawall-go/seawall/collapse"
	"github.com/seawall-go/seawall/stream"
	"github.com/seawall-go/seawall/stream/rx"
)

var errDown = errors.New("down")

func ping(context.Context) error          { return nil }
func fetch(context.Context) (int, error)  { return 1, nil }
func broken(context.Context) (int, error) { return 0, errDown }

func run(w *world) func(int) {
	return func(i int) { measure.Must(0, w.command(i).Run(w.ctx, ping)) }
}

func calls() {
	var defaults seawall.Config
	measure.Header("one call", "10 commands", "1,000", "10,000", "allocations")
	row("Run", defaults, once, run)
	row("Run, adaptive", seawall.Config{Policy: seawall.Adaptive}, once, run)
	row("Run, with retries allowed", seawall.Config{Attempts: 3}, once, run)
	row("Run, isolated", seawall.Config{Isolation: seawall.Goroutine}, once, run)
	row("Run, under the caller's deadline", defaults, once, func(w *world) func(int) {
		ctx, cancel := context.WithTimeout(w.ctx, time.Hour)
		context.AfterFunc(w.ctx, cancel)
		return func(i int) { measure.Must(0, w.command(i).Run(ctx, ping)) }
	})
	row("Keyed.Get and Run", defaults, once, func(w *world) func(int) {
		return func(i int) { measure.Must(0, w.keyed.Get(w.keys[i%len(w.keys)]).Run(w.ctx, ping)) }
	})
	row("Do", defaults, once, func(w *world) func(int) {
		return func(i int) { measure.Must(seawall.Do(w.ctx, w.command(i), fetch, seawall.FallbackValue(0))) }
	})
	row("Do, failing to a fallback", seawall.Config{Mode: seawall.Disabled}, once, func(w *world) func(int) {
		return func(i int) { measure.Must(seawall.Do(w.ctx, w.command(i), broken, seawall.FallbackValue(0))) }
	})
	row("Begin and End", defaults, once, func(w *world) func(int) {
		return func(i int) { measure.Must(0, measure.Must(w.command(i).Begin(w.ctx)).End(nil)) }
	})
	row("Go and Wait", defaults, once, func(w *world) func(int) {
		return func(i int) { measure.Must(seawall.Go(w.ctx, w.command(i), fetch).Wait()) }
	})
	row("Cached, a hit", defaults, once, func(w *world) func(int) {
		ctx := seawall.WithRequestScope(w.ctx)
		return func(i int) { measure.Must(seawall.Cached(ctx, w.command(i), 7, fetch)) }
	})
	row("Cached, a miss in a new scope", defaults, once, func(w *world) func(int) {
		return func(i int) { measure.Must(seawall.Cached(seawall.WithRequestScope(w.ctx), w.command(i), 7, fetch)) }
	})
	row("rx.Call", defaults, once, func(w *world) func(int) {
		return func(i int) { measure.Must(0, (<-rx.Call(w.ctx, w.command(i), fetch).Observe()).E) }
	})
	row("collapsed, in batches of 20, each on a new goroutine", seawall.Config{BatchSize: batch}, func(int) int { return batch }, collapsed)
}

const batch = 20

func collapsed(w *world) func(int) {
	var collapsers []*collapse.Collapser[int, int]
	for _, cmd := range w.commands {
		collapsers = append(collapsers, collapse.New(cmd, func(_ context.Context, keys []int) (map[int]int, error) {
			values := make(map[int]int, len(keys))
			for _, key := range keys {
				values[key] = key
			}
			return values, nil
		}, nil))
	}
	return func(i int) {
		var wg sync.WaitGroup
		for key := range batch {
			wg.Go(func() { measure.Must(collapsers[i%len(collapsers)].Get(w.ctx, key)) })
		}
		wg.Wait()
	}
}

// subscribers runs on one thread, so the subscribers' own work is in the figure.
func subscribers() {
	watchers := []struct {
		name  string
		watch func(*world)
	}{
		{"none", func(*world) {}},
		{"1", func(w *world) { subscribe(w, 1) }},
		{"10", func(w *world) { subscribe(w, 10) }},
		{"1 RxGo observer", func(w *world) {
			items := rx.Observe(w.ctx, "bench", w.eng.Events()).Observe()
			go func() {
				for item := range items {
					measure.Must(0, item.E)
				}
			}()
		}},
	}
	cells := make([][]string, len(watchers))
	for _, n := range sizes {
		var contenders []measure.Contender
		for i, watcher := range watchers {
			contenders = append(contenders, measure.Contender{Start: func() (func() func(int), func()) {
				w, stop := newWorld(n, seawall.Config{})
				watcher.watch(w)
				call := run(w)
				return measure.Shared(func(i int) {
						if call(i); i%512 == 0 {
							runtime.Gosched() // as a caller that waits for a dependency would
						}
					}), func() {
						if dropped := w.eng.Stats().Dropped; dropped > 0 {
							cells[i] = append(cells[i], fmt.Sprint(dropped, " dropped"))
						}
						stop()
					}
			}})
		}
		results := measure.Compare(1, contenders...)
		for i, r := range results {
			cells[i] = append(cells[i], fmt.Sprintf("%s (%.2fx)", measure.Time(r.Nanos), r.Nanos/results[0].Nanos))
		}
	}
	measure.Header("one call, with subscribers to every event", "10 commands", "1,000", "10,000")
	for i, watcher := range watchers {
		measure.Row(append([]string{watcher.name}, cells[i]...)...)
	}
}

func subscribe(w *world, n int) {
	for range n {
		var total time.Duration
		measure.Must(w.eng.Events().Subscribe(w.ctx, "bench", func(e stream.Event) { total += e.Latency }))
	}
}
