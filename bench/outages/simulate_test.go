package outages

import (
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// thinkTime is how long a worker in a closed loop waits after each answer or refusal.
const thinkTime = time.Millisecond

// A simulation is one run of a workload, on virtual time.
type simulation struct {
	start time.Time
	mu    sync.Mutex
	*dependency
}

// simulate deals a workload's calls at random among instances of a guard, which know nothing of each other.
func simulate(t *testing.T, w workload, g guard, instances int, seed uint64) score {
	s := &simulation{dependency: newDependency(&w)}
	synctest.Test(t, func(*testing.T) {
		guards, stop := g.start(&w, instances)
		defer stop()
		s.start = time.Now()
		var wg sync.WaitGroup
		defer wg.Wait()

		for worker := range w.workers {
			wg.Go(func() {
				random := rand.New(rand.NewPCG(seed, uint64(worker)))
				for time.Sleep(duration(random.Float64() * w.latency)); s.now() < w.length; time.Sleep(thinkTime) {
					s.play(guards[worker%instances], w.call(random, s.now()), worker)
				}
			})
		}
		if w.workers > 0 {
			return
		}
		random := rand.New(rand.NewPCG(seed, 0))
		for i, c := range w.calls(random) {
			admit := guards[random.IntN(instances)]
			s.sleepUntil(c.at)
			wg.Go(func() { s.play(admit, c, i) })
		}
	})
	return s.score
}

func (s *simulation) now() float64         { return time.Since(s.start).Seconds() }
func (s *simulation) sleepUntil(t float64) { time.Sleep(time.Until(s.start.Add(duration(t)))) }

func (s *simulation) play(admit begin, c call, id int) {
	arrived := time.Now()
	end := admit(c.context())
	if time.Since(arrived) > 0 {
		// Held calls may be let go at one instant. This puts them in an order, so that runs repeat.
		time.Sleep(time.Duration(1 + id%10_000))
	}

	s.mu.Lock()
	sound := s.arrive(c)
	if end == nil {
		s.refuse(c, sound, s.now())
		s.mu.Unlock()
		return
	}
	at, r := s.send(c, sound, s.now())
	s.mu.Unlock()

	s.sleepUntil(at + 2e-9) // just after the guard's own timer, if the call times out
	end(r)
}
