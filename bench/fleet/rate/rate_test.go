package rate

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/share/sharetest"
)

const (
	fleetRate = 5000
	delay     = 20 * time.Millisecond
	loss      = 0.02
	grace     = 3 // seconds after a change
)

var seed = flag.Uint64("seed", 1, "of the calls and the network")

type instance struct {
	*sharetest.Node
	cmd      *seawall.Command
	admitted int
}

// A simulation deals calls that come at random among instances, by their weights.
type simulation struct {
	*testing.T
	network   *sharetest.Network
	random    *rand.Rand
	instances []*instance
	demand    float64   // as a multiple of the fleet's rate
	weights   []float64 // cumulative
}

func (s *simulation) start() *instance {
	eng := seawall.New(&seawall.Options{Logger: slog.New(slog.DiscardHandler)})
	in := &instance{cmd: eng.MustDefine("pay", seawall.Config{FleetRate: fleetRate})}
	in.Node = s.network.Join(eng.Shared)
	s.Cleanup(in.stop)
	return in
}

func (in *instance) stop() {
	in.Leave()
	in.cmd.Engine().Close()
}

func (s *simulation) offer(demand float64, weight func(i int) float64) {
	s.demand, s.weights = demand, nil
	var sum float64
	for i := range s.instances {
		sum += weight(i)
		s.weights = append(s.weights, sum)
	}
}

// run returns the part of the rate that was admitted in each second. Each is called every millisecond.
func (s *simulation) run(seconds int, each func(ms int)) (used []float64) {
	for second := range seconds {
		admitted := 0
		for ms := range 1000 {
			time.Sleep(time.Millisecond)
			if each != nil {
				each(1000*second + ms)
			}
			for due := s.random.ExpFloat64(); due < s.demand*fleetRate/1000; due += s.random.ExpFloat64() {
				i, _ := slices.BinarySearch(s.weights, s.random.Float64()*s.weights[len(s.weights)-1])
				if in := s.instances[i]; in.cmd.Run(context.Background(), func(context.Context) error { return nil }) == nil {
					admitted++
					in.admitted++
				}
			}
		}
		used = append(used, float64(admitted)/fleetRate)
	}
	return used
}

// check reports the range of the seconds, which must be from least to a tenth over the rate.
func (s *simulation) check(name string, least float64, used []float64) {
	s.checkBetween(name, least, 1.1, used)
}

func (s *simulation) checkBetween(name string, least, most float64, used []float64) {
	low, high := slices.Min(used), slices.Max(used)
	fmt.Printf("%5d instances, %-42s %3.0f%% to %3.0f%%\n", len(s.instances), name+":", 100*low, 100*high)
	if low < least || high > most {
		s.Errorf("%s: each second admitted %.2f of the rate", name, used)
	}
}

func (s *simulation) settle(name string) { s.check(name, 0.9, s.run(grace+3, nil)[grace:]) }

// cutOff splits the network under skewed demand, and then has every instance call.
func (s *simulation) cutOff(name string, side func(i int) int) {
	s.offer(3, skewed)
	s.run(grace, nil)
	for i, in := range s.instances {
		in.Move(side(i))
	}
	s.check(name+", from its first second", 0, s.run(4, nil))
	s.offer(3, even)
	s.run(grace, nil)
	for _, in := range s.instances {
		in.admitted = 0
	}
	const seconds = 4
	s.check(name+", even demand", 0.9, s.run(seconds, nil))
	least := math.Inf(1)
	for _, in := range s.instances {
		least = min(least, float64(in.admitted*len(s.instances))/seconds/fleetRate)
		in.Move(0)
	}
	if fmt.Printf("%5d instances, %-42s %3.0f%% of an even share\n", len(s.instances), "its worst-served instance:", 100*least); least < 0.4 {
		s.Errorf("%s: an instance was starved", name)
	}
}

func even(int) float64     { return 1 }
func skewed(i int) float64 { return math.Pow(float64(i+1), -1.5) }

// atEachSize runs a scenario on fleets that have just started under three times their rate.
func atEachSize(t *testing.T, scenario func(*simulation)) {
	for _, size := range []int{2, 10, 100, 1000} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			if testing.Short() && size > 10 {
				t.Skip()
			}
			synctest.Test(t, func(t *testing.T) {
				s := &simulation{T: t, network: sharetest.New(*seed, delay, loss), random: rand.New(rand.NewPCG(*seed, 0))}
				for range size {
					s.instances = append(s.instances, s.start())
					time.Sleep(997 * time.Millisecond / time.Duration(size))
				}
				s.offer(3, even)
				scenario(s)
			})
		})
	}
}

func TestDemand(t *testing.T) {
	atEachSize(t, func(s *simulation) {
		s.settle("even")
		s.countMessages()
		s.offer(3, skewed)
		s.settle("skewed")
		s.offer(2, func(i int) float64 { return skewed(len(s.instances) - 1 - i) })
		s.settle("shifted to the other end")
		s.offer(1.5, func(i int) float64 { return float64((i + 1) % 2) })
		s.settle("shifted to every second instance")
	})
}

// Among ten instances every second is within 3 s of a restart, so the least is under the usual 0.9.
// Runs differ, even with one seed. A few in a hundred have a second at 85% or 110%.
func TestRollingRestart(t *testing.T) {
	atEachSize(t, func(s *simulation) { s.checkBetween("rolling restart", 0.8, 1.15, s.restartAll(false)) })
}

// The dead keep their shares until they are missed.
func TestCrashes(t *testing.T) {
	atEachSize(t, func(s *simulation) { s.check("rolling restart, half by crashes", 0.85, s.restartAll(true)) })
}

func TestNATSDown(t *testing.T) {
	atEachSize(t, func(s *simulation) { s.cutOff("NATS down", func(int) int { return sharetest.Offline }) })
}

func TestPartition(t *testing.T) {
	atEachSize(t, func(s *simulation) { s.cutOff("partitioned", func(i int) int { return min(i%3, 1) }) })
}

// restartAll takes 20 s. A fleet of two is allowed the usual time after each restart.
func (s *simulation) restartAll(crashes bool) []float64 {
	const seconds = 20
	s.run(grace, nil)
	size, next := len(s.instances), 0
	used := s.run(seconds, func(ms int) {
		for ; next < size && next*seconds*1000/size <= ms; next++ {
			if crashes && next%2 == 1 {
				s.instances[next].Move(sharetest.Offline)
			}
			s.instances[next].stop()
			s.instances[next] = s.start()
		}
	})
	if size <= 2 {
		used = slices.Concat(used[grace:seconds/2], used[seconds/2+grace:])
	}
	return used
}

func (s *simulation) countMessages() {
	received := make([]int, len(s.instances))
	for i, in := range s.instances {
		received[i] = -in.Received()
	}
	s.run(2, nil)
	for i, in := range s.instances {
		received[i] += in.Received()
	}
	fmt.Printf("%5d instances, %-42s %3d a second\n", len(s.instances), "most messages that one receives:", slices.Max(received)/2)
}

// BenchmarkCall compares each shared setting, in a fleet of two, with the same call outside a fleet.
func BenchmarkCall(b *testing.B) {
	for _, c := range []struct {
		name string
		cfg  seawall.Config
	}{
		{"defaults", seawall.Config{}},
		{"ShareEvidence", seawall.Config{ShareEvidence: seawall.On}},
		{"Rate", seawall.Config{Rate: 1e9}},
		{"FleetRate", seawall.Config{FleetRate: 1e9}},
	} {
		b.Run(c.name, func(b *testing.B) {
			network := sharetest.New(1, time.Millisecond, 0)
			var cmd *seawall.Command
			for range 2 {
				eng := seawall.New(nil)
				b.Cleanup(eng.Close)
				cmd = eng.MustDefine("pay", c.cfg)
				b.Cleanup(network.Join(eng.Shared).Leave)
			}
			time.Sleep(3 * time.Second) // until the shares have settled
			for b.Loop() {
				if err := cmd.Run(context.Background(), func(context.Context) error { return nil }); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
