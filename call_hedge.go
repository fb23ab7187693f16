package seawall

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/stream"
)

// hedges reports whether the call may run a second attempt beside its first.
func (k *call[T]) hedges(s *settings) bool { return s.hedges && k.set&noRetry == 0 && k.retryIf == nil }

// hedgeDelay is how long a runs alone. It is negative if there is to be no hedge.
func (k *call[T]) hedgeDelay(a *attempt) time.Duration {
	if !k.hedges(a.settings) {
		return Off
	}
	p := a.cmd.hedging.Load()
	if p == nil || p.latest.Load() == 0 {
		return a.settings.Hedge
	}
	return max(time.Duration(p.latest.Load()), a.settings.Hedge)
}

// hedge starts an attempt beside first, unless the circuit, the budget or a limit is against it.
func (k *call[T]) hedge(first *attempt, wake chan struct{}) *runner[T] {
	c := k.cmd
	if c.State().Refusing() || !c.retries.spend(first.settings, c.now()) {
		return nil
	}
	a := first.next(stream.Hedge)
	if a.begin() != nil {
		c.retries.refund()
		return nil
	}
	return k.launch(&a, wake, Off)
}

// learnLatency notes how long the first of a's race took to succeed. If it lost to a hedge or timed out,
// that is only the least that it would have taken, which is enough to place it above the percentile.
func (k *call[T]) learnLatency(a *attempt, took time.Duration) {
	if p := a.cmd.hedging.Load(); p != nil && a.record.Kind.Has(stream.Success|stream.Timeout) {
		p.add(took)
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
