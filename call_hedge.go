package seawall

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/stream"
)

// hedgeDelay is how long a runs alone. It is negative if there is to be no hedge.
func (j *job[T]) hedgeDelay(a *attempt) time.Duration {
	if !a.hedged {
		return Off
	}
	p := a.cmd.hedging.Load()
	if p == nil || p.latest.Load() == 0 {
		return a.settings.Hedge
	}
	return max(time.Duration(p.latest.Load()), a.settings.Hedge)
}

// hedge starts an attempt beside first, unless the circuit, the budget or a limit is against it.
func (j *job[T]) hedge(first *attempt, w waker) *runner[T] {
	c := j.cmd
	if c.breaker.Refuses(first.parent) || !c.retries.spend(first.settings, c.now()) {
		return nil
	}
	a := first.next(stream.Hedge)
	if a.admit().err != nil {
		c.retries.refund()
		return nil
	}
	return j.launch(&a, w)
}

// learnLatency notes how long the first attempt of a race took to succeed. If it lost to a hedge or timed out,
// that is only the least that it would have taken, which is enough to place it above the percentile.
func (j *job[T]) learnLatency(e ending, start time.Duration) {
	if p := j.cmd.hedging.Load(); p != nil && !j.cmd.settings.Load().drills() && e.kind.Has(stream.Success|stream.Began|stream.Timeout) {
		p.add(j.cmd.now() - start)
	}
}

// tailSamples is how many latencies above the percentile each full estimate rests on.
const tailSamples = 20

// A percentile follows one percentile of a command's latencies. The latency window would not do: it lacks
// the slow attempts that hedges cut short, so its percentile would keep falling.
type percentile struct {
	percent float64
	latest  atomic.Int64 // 0 until there are enough latencies for one to be above it

	mu          sync.Mutex
	sample      bucket.Recorder
	count, next int // latencies in the sample, and at the next estimate
}

func (c *Command) setHedging(s *settings) {
	if old := c.hedging.Load(); s.HedgePercentile == Off {
		c.hedging.Store(nil)
	} else if old == nil || old.percent != s.HedgePercentile {
		p := &percentile{percent: s.HedgePercentile}
		p.next = p.samplesFor(1)
		c.hedging.Store(p)
	}
}

func (p *percentile) samplesFor(above int) int {
	return int(math.Ceil(float64(100*above) / (100 - p.percent)))
}

func (p *percentile) add(latency time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sample.Add(latency.Seconds())
	if p.count++; p.count < p.next {
		return
	}
	// The histogram may be 1.1% low, which where latency hardly varies would hedge every call.
	p.latest.Store(1 + int64(1.012*p.sample.Histogram().Percentile(p.percent)*float64(time.Second)))
	full := p.samplesFor(tailSamples)
	if p.next = min(2*p.next, full); p.count >= full {
		p.sample, p.count = bucket.Recorder{}, 0
	}
}
