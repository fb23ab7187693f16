// Command scale times everything that users call, in engines of 10, 1,000 and 10,000 commands.
// Arguments pick tables: calls, subscribers, reads, footprint, policies.
package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/bench/internal/measure"
	"github.com/seawall-go/seawall/stream"
)

var sizes = []int{10, 1000, 10_000}

func main() {
	for _, table := range []struct {
		name  string
		print func()
	}{{"calls", calls}, {"subscribers", subscribers}, {"reads", reads}, {"footprint", footprint}, {"policies", policies}} {
		if len(os.Args) == 1 || slices.Contains(os.Args[1:], table.name) {
			table.print()
		}
	}
}

// A world is an engine whose commands have each seen some traffic.
type world struct {
	ctx      context.Context
	eng      *seawall.Engine
	keyed    *seawall.Keyed
	keys     []string
	commands []*seawall.Command
}

func newWorld(n int, cfg seawall.Config) (w *world, stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	w = &world{ctx: ctx, eng: seawall.New(nil)}
	w.keyed = measure.Must(w.eng.DefineKeyed("", seawall.KeyedConfig{Config: cfg, MaxKeys: n}))
	random := rand.New(rand.NewPCG(1, 1))
	for _, i := range random.Perm(n) {
		key := fmt.Sprint("service-", i)
		cmd := w.keyed.Get(key)
		w.keys, w.commands = append(w.keys, key), append(w.commands, cmd)
		for range 20 {
			cmd.Record(someSuccess(random))
		}
	}
	return w, func() { cancel(); w.eng.Close() }
}

func someSuccess(random *rand.Rand) stream.Record {
	return stream.Record{Kind: stream.Success, Latency: time.Duration((1 + random.ExpFloat64()*20) * 1e6)}
}

// command spreads calls over all the commands, which is the worst case for caches and batching.
func (w *world) command(i int) *seawall.Command { return w.commands[i%len(w.commands)] }

// row times an operation on one thread at each size. Its cost is divided by per, given the size.
func row(name string, cfg seawall.Config, per func(n int) int, prepare func(*world) func(i int)) {
	cells := []string{name}
	var allocs float64
	for _, n := range sizes {
		r := measure.Compare(1, measure.Contender{Start: func() (func() func(int), func()) {
			w, stop := newWorld(n, cfg)
			return measure.Shared(prepare(w)), stop
		}})[0]
		cells, allocs = append(cells, measure.Time(r.Nanos/float64(per(n)))), r.Allocs/float64(per(n))
	}
	measure.Row(append(cells, fmt.Sprintf("%.0f", allocs))...)
}

func once(int) int         { return 1 }
func perCommand(n int) int { return n }
