package outages

import (
	"container/heap"
	"math"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"
)

// A score is how one guard did on one workload.
type score struct {
	calls, regret float64
	lost          float64 // calls refused that would have worked
	seconds       [int(runTime)]struct{ good, failed, refused float64 }
}

// An answer is the end of a call that was sent.
type answer struct {
	at     float64
	second int
	result result
	end    func(result)
}

type answers []answer

func (h answers) Len() int           { return len(h) }
func (h answers) Less(i, j int) bool { return h[i].at < h[j].at }
func (h answers) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *answers) Push(x any)        { *h = append(*h, x.(answer)) }

func (h *answers) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// simulate runs a workload. The seed fixes each call's arrival and fate, whatever the guard does.
func simulate(t *testing.T, f family, w workload, g guard, seed uint64) (s score) {
	synctest.Test(t, func(*testing.T) {
		begin, stop := g.start(f)
		defer stop()
		random, start := rand.New(rand.NewPCG(seed, 0)), time.Now()
		var pending answers
		waitUntil := func(at float64) {
			for len(pending) > 0 && pending[0].at <= at {
				a := heap.Pop(&pending).(answer)
				time.Sleep(time.Until(start.Add(duration(a.at) + 1)))
				a.end(a.result)
				if a.result == good {
					s.seconds[a.second].good++
					s.regret--
				} else {
					s.seconds[a.second].failed++
					s.regret++
				}
			}
			time.Sleep(time.Until(start.Add(duration(at))))
		}

		var queueEmpty float64 // when the dependency will have worked through its queue
		for now := random.ExpFloat64() / f.rate; now < runTime; {
			waitUntil(now)
			c := conditions{traffic: 1, slowdown: 1}
			w.at(now, &c)
			latency := f.latency * c.slowdown * math.Exp(0.3*random.NormFloat64())
			if random.Float64() < 0.1 && c.twoSpeed {
				latency = min(10*latency, 0.9)
			}
			doomed := random.Float64() < c.failing

			s.calls++
			if doomed == (c.failing <= 0.5) {
				s.regret-- // a guard that knew the odds would get this call wrong too
			}
			if !doomed && c.capacity > 0 {
				s.regret += min(1, c.capacity/f.rate)
			} else if !doomed {
				s.regret++
			}

			if end := begin(); end != nil {
				a := answer{second: int(now), end: end}
				switch {
				case doomed && c.hanging:
					latency = patience
				case doomed:
					latency, a.result = f.failLatency, failed
				case c.capacity > 0:
					queueEmpty = max(queueEmpty, now) + 1/c.capacity
					latency += queueEmpty - now
				}
				if a.at = now + min(latency, patience); latency >= patience {
					a.result = timedOut
				}
				heap.Push(&pending, a)
			} else if s.seconds[int(now)].refused++; !doomed {
				s.lost++
			}
			now += random.ExpFloat64() / (f.rate * c.traffic)
		}
		waitUntil(runTime + patience)
	})
	return s
}
