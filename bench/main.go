// Command bench prints the overhead of a call through Seawall and through its peers, as ratios from
// one run. Arguments pick the cases whose names contain them.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"runtime/pprof"
	"slices"
	"strings"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/bench/internal/measure"
)

type benchmark struct {
	name   string
	target float64
	load   load
	config seawall.Config
	peers  []peer
}

func benchmarks() []benchmark {
	bare := seawall.Config{Timeout: seawall.Off, MaxConcurrent: seawall.Off, LatencyWindow: seawall.Off}
	breakers := []peer{bytedance, goBreaker, failsafeBreaker, hystrixGo}
	full := []peer{failsafeFull, hystrixGo}
	return []benchmark{
		{"breaker only", 2, load{}, bare, breakers},
		{"defaults", 8, load{}, seawall.Config{}, full},
		{"defaults, one call in five fails", 6, load{failEvery: 5}, seawall.Config{}, full},
		{"refused while open", 2, load{failEvery: 1}, seawall.Config{}, breakers},
		{"isolated", 4, load{}, seawall.Config{Isolation: seawall.Goroutine}, []peer{hystrixGo}},
	}
}

func main() {
	profile := flag.String("cpuprofile", "", "profile Seawall alone on one thread, into this `file`")
	flag.Parse()
	chosen, shapes := choose(benchmarks()), choose(contextShapes())
	if *profile != "" {
		measure.Must(0, pprof.StartCPUProfile(measure.Must(os.Create(*profile))))
		defer pprof.StopCPUProfile()
		for _, b := range slices.Repeat(slices.Concat(chosen, shapes), 5) {
			fmt.Println(b.name, measure.Time(measure.Compare(1, ours(b.config).under(b.load))[0].Nanos))
		}
		return
	}

	drivers, stop := realCalls()
	defer stop()
	measure.Header("the function", "threads", "unguarded", "through Seawall", "through gobreaker under `WithTimeout`", "ratio", "target")
	for _, b := range choose(drivers) {
		for threads := 1; threads <= 2; threads++ {
			bare, us, peer := b.beside(threads)
			measure.Row(b.name, fmt.Sprint(threads), measure.Time(bare.Nanos), measure.Time(us.Nanos), measure.Time(peer.Nanos),
				fmt.Sprintf("**%.2fx**", peer.Nanos/us.Nanos), fmt.Sprintf("%gx", b.target))
		}
	}

	measure.Header("the function", "threads", "unguarded", "Seawall adds", "allocations", "gobreaker under `WithTimeout` adds", "allocations", "ratio", "target")
	for _, b := range shapes {
		for threads := 1; threads <= 2; threads++ {
			b.runAdded(threads)
		}
	}

	measure.Header("case", "threads", "Seawall", "allocations", "fastest peer", "ratio", "target", "other peers")
	for _, b := range chosen {
		for threads := 1; threads <= 2; threads++ {
			b.run(threads)
		}
	}

	measure.Header("case", "threads", "Standard", "Adaptive", "costs", "at most")
	for _, b := range chosen {
		for threads := 1; threads <= 2 && strings.HasPrefix(b.name, "defaults"); threads++ {
			r := measure.Compare(threads, ours(b.config).under(b.load), ours(seawall.Config{Policy: seawall.Adaptive}).under(b.load))
			measure.Row(b.name, fmt.Sprint(threads), measure.Time(r[0].Nanos), measure.Time(r[1].Nanos),
				fmt.Sprintf("**%.2fx**", r[1].Nanos/r[0].Nanos), "1.5x")
		}
	}
}

func choose(all []benchmark) []benchmark {
	return slices.DeleteFunc(all, func(b benchmark) bool {
		return flag.NArg() > 0 && !slices.ContainsFunc(flag.Args(), func(s string) bool { return strings.Contains(b.name+"$", s) })
	})
}

// addedRounds is high, since a difference between two times needs both to be steady.
const addedRounds = 31

// beside times the function with no guard, with ours and with the peer's.
func (b benchmark) beside(threads int) (bare, us, peer measure.Result) {
	r := measure.CompareOver(addedRounds, threads, unguarded.under(b.load), ours(b.config).under(b.load), b.peers[0].under(b.load))
	return r[0], r[1], r[2]
}

// runAdded compares what each guard adds to a function that takes time of its own.
func (b benchmark) runAdded(threads int) {
	bare, us, peer := b.beside(threads)
	measure.Row(b.name, fmt.Sprint(threads), measure.Time(bare.Nanos),
		measure.Time(us.Nanos-bare.Nanos), fmt.Sprintf("%.0f", us.Allocs-bare.Allocs),
		measure.Time(peer.Nanos-bare.Nanos), fmt.Sprintf("%.0f", peer.Allocs-bare.Allocs),
		fmt.Sprintf("**%.2fx**", (peer.Nanos-bare.Nanos)/(us.Nanos-bare.Nanos)), fmt.Sprintf("%gx", b.target))
}

func (b benchmark) run(threads int) {
	contenders := []measure.Contender{ours(b.config).under(b.load)}
	for _, p := range b.peers {
		contenders = append(contenders, p.under(b.load))
	}
	results := measure.Compare(threads, contenders...)
	us, peers := results[0], results[1:]
	slices.SortFunc(peers, func(a, b measure.Result) int { return cmp.Compare(a.Nanos, b.Nanos) })
	var named []string
	for _, p := range peers {
		named = append(named, p.Name+" "+measure.Time(p.Nanos))
	}
	measure.Row(b.name, fmt.Sprint(threads), measure.Time(us.Nanos), fmt.Sprintf("%.0f", us.Allocs), named[0],
		fmt.Sprintf("**%.1fx**", peers[0].Nanos/us.Nanos), fmt.Sprintf("%gx", b.target), strings.Join(named[1:], ", "))
}
