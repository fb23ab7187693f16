// Package measure times contenders against each other in one run, and prints Markdown tables.
package measure

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	rounds    = 9
	roundTime = 60 * time.Millisecond
)

// A Contender is one way of doing the job being timed.
type Contender struct {
	Name string
	// Start sets it up. Each goroutine asks worker for the operation that it will repeat, whose argument
	// counts the repetitions.
	Start func() (worker func() (op func(i int)), stop func())
}

// Shared is the worker for an operation that all goroutines can use.
func Shared(op func(i int)) func() func(int) { return func() func(int) { return op } }

// A Result is the cost of one operation. With several threads, it is wall time over all their operations.
type Result struct {
	Name          string
	Nanos, Allocs float64
}

// Compare times each contender on that many goroutines and processors. They take turns for several
// rounds, so that a noisy moment harms all alike, and each one's median round is its result.
func Compare(threads int, contenders ...Contender) []Result {
	return CompareOver(rounds, threads, contenders...)
}

// CompareOver is Compare with that many rounds.
func CompareOver(rounds, threads int, contenders ...Contender) []Result {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(threads))
	ops, counts := make([][]func(int), len(contenders)), make([]int, len(contenders))
	for i, c := range contenders {
		worker, stop := c.Start()
		defer stop()
		for range threads {
			ops[i] = append(ops[i], worker())
		}
		n := 1
		for ; round(ops[i], n).Nanos*float64(n*threads) < float64(roundTime/8); n *= 2 {
		}
		counts[i] = max(int(float64(roundTime)/round(ops[i], n).Nanos)/threads, 1)
	}

	samples := make([][]Result, len(contenders))
	for range rounds {
		for _, i := range rand.Perm(len(contenders)) {
			samples[i] = append(samples[i], round(ops[i], counts[i]))
		}
	}
	results := make([]Result, len(contenders))
	for i, c := range contenders {
		slices.SortFunc(samples[i], func(a, b Result) int { return int(1000 * (a.Nanos - b.Nanos)) })
		results[i] = samples[i][rounds/2]
		results[i].Name = c.Name
	}
	return results
}

func round(ops []func(int), n int) Result {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	var wg sync.WaitGroup
	start := time.Now()
	for _, op := range ops {
		wg.Go(func() {
			for i := range n {
				op(i)
			}
		})
	}
	wg.Wait()
	elapsed := time.Since(start)
	runtime.ReadMemStats(&after)
	total := float64(n * len(ops))
	return Result{Nanos: float64(elapsed) / total, Allocs: float64(after.Mallocs-before.Mallocs) / total}
}

// Time formats nanoseconds to about three digits.
func Time(nanos float64) string {
	switch {
	case nanos < 1e4:
		return fmt.Sprintf("%.0f ns", nanos)
	case nanos < 1e6:
		return fmt.Sprintf("%.0f µs", nanos/1e3)
	default:
		return fmt.Sprintf("%.1f ms", nanos/1e6)
	}
}

// Header starts a table.
func Header(columns ...string) {
	fmt.Println()
	Row(columns...)
	Row(slices.Repeat([]string{"---"}, len(columns))...)
}

// Row prints a row of a table.
func Row(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

// Must panics on an error, since a benchmark that has gone wrong must not print a figure.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
