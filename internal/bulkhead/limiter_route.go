package bulkhead

import (
	"cmp"
	"context"
	"hash/maphash"
	"slices"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall/internal/label"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/stream"
)

const (
	// A route has stalled after stallFactor times its latency with no answer, and minStall at the least.
	stallFactor = 3
	minStall    = 50 * time.Millisecond

	// maxUnanswered is the most that a call with no answer counts for, in usual latencies, since it may have hung.
	maxUnanswered = 4
	// recentAnswers is the number of answers over which a route's recent latency is taken.
	recentAnswers = 128

	// A route that has had no answer for staleAfter gets another chance to show that it is not in the queue.
	staleAfter = time.Second
	// spareExempt is how many calls a fast route may have beyond twice its present number.
	spareExempt = 32

	// A route is slow at slowRatio times its usual latency. Its usual latency may be off by usualError.
	slowRatio  = 1.25
	usualError = 0.1

	// A slot costs two locks and an allocation, which show only beside a function that returns within
	// instantLatency. After such an answer, skippedCalls calls need none.
	instantLatency = 20 * time.Microsecond
	skippedCalls   = 63
)

// A Route is one command's way into a [Limiter], whose lock guards it. Its latencies are in seconds.
type Route struct {
	limiter *Limiter
	name    string
	server  bool
	labeled atomic.Bool
	skipped atomic.Int32 // how many more calls need no slot, if positive

	operations map[uint64]*Route // by hash
	seed       maphash.Seed

	held      []*Pass // the calls in flight that count against the limit
	exempted  int     // and the number that never did
	heardAt   time.Time
	listed    bool      // in the limiter's routes
	stalledAt time.Time // when its calls were first written off, if it has had no answer since

	usual, known  float64 // the latency with no queue, and the number of answers behind that figure
	recent, fresh float64 // the same for the latency beside the present queue
	allowance     float64 // of exempt calls; it grows with fast answers, so that a wrong guess lets no flood through
	sum, answers  float64 // in this round
	beforeCut     float64 // its latency before the limit was last cut, or 0 if it had too few answers to tell
}

// NewRoute returns a route into l.
//
// A server's requests can queue for a processor before they reach the limiter, where it would see neither their
// number nor their wait. So each of a server's calls yields once it has its slot, and waits behind them.
func (l *Limiter) NewRoute(name string, server bool) *Route {
	return &Route{limiter: l, name: name, server: server}
}

// Try reports whether a call may go without a slot. If not, it goes on to [Route.Enter]. A client's calls need none
// until one of them has a label, or is made for a [Serving].
func (r *Route) Try(ctx context.Context) bool {
	if !r.server && !r.labeled.Load() {
		if label.PriorityOf(ctx) == stream.PriorityNormal && label.TenantOf(ctx) == "" && ServingOf(ctx) == nil {
			return true
		}
		r.labeled.Store(true)
	}
	return r.skipped.Load() > 0 && r.skipped.Add(-1) >= 0
}

// of returns the route for one of a client's operations, since their latencies differ as a server's routes' do.
func (r *Route) of(operation label.Operation) *Route {
	if len(operation) == 0 {
		return r
	}
	if r.operations == nil {
		r.operations, r.seed = map[uint64]*Route{}, maphash.MakeSeed()
	}
	var hash uint64
	for _, part := range operation {
		hash = 31*hash + maphash.String(r.seed, part)
	}
	if r.operations[hash] == nil && len(r.operations) < limit.LimitedOperations {
		r.operations[hash] = &Route{limiter: r.limiter}
	}
	return cmp.Or(r.operations[hash], r)
}

func (r *Route) answered(latency time.Duration, now time.Time) {
	r.heardAt, r.stalledAt = now, time.Time{}
	if latency < instantLatency && r.limiter.phase == watching {
		r.skipped.Store(skippedCalls)
	}
}

// add counts an answer in the round, while the limiter's other calls take ratio times their usual latency.
func (r *Route) add(latency, ratio float64) {
	if r.usual == 0 {
		r.usual = latency / max(ratio, 1)
	}
	r.sum += latency
	r.answers++
}

// compare counts an answer that came while the limiter's slow routes had a queue.
func (r *Route) compare(latency float64) {
	r.fresh++
	r.recent += (latency - r.recent) / min(r.fresh, recentAnswers)
	if latency-r.usual < r.limiter.delay/2 {
		r.allowance = min(r.allowance+2, float64(2*r.exempted+spareExempt))
	} else {
		r.allowance *= 0.75
	}
}

// learn takes this round's answers into the usual latency, after keeping that share of the earlier ones.
func (r *Route) learn(keep float64) {
	if r.known *= keep; r.answers > 0 {
		r.known += r.answers
		change := (r.sum - r.answers*r.usual) / r.known
		r.usual, r.recent = r.usual+change, r.recent+change
	}
}

// isFast reports whether the route's calls cannot have met the delay that the slow routes' have. It then does
// not use what is overloaded, so refusing its calls would help nobody.
func (r *Route) isFast() bool {
	delay := r.limiter.delay
	if delay == 0 || r.usual == 0 {
		return false
	}
	most := r.recent - (1-usualError)*r.usual
	return r.fresh == 0 || most < delay/20 || most < delay/2 && r.recent < slowRatio*r.usual
}

// exempt reports whether another call may go around the limit.
func (r *Route) exempt() bool { return float64(r.exempted) <= r.allowance && r.isFast() }

func (r *Route) stallTime(latency float64) time.Duration {
	return max(seconds(stallFactor*max(r.usual, r.recent, latency)), minStall)
}

func (r *Route) stalled() bool { return !r.stalledAt.IsZero() }

// free stops counting p against the limit.
func (r *Route) free(p *Pass, now time.Time) {
	last := r.held[len(r.held)-1]
	r.held[p.slot-1], last.slot = last, p.slot
	r.held, p.slot = slices.Delete(r.held, len(r.held)-1, len(r.held)), 0
	r.limiter.held--
	r.limiter.tenants.finish(p.tenant, now.Sub(p.since))
}

// queueDelay is how much longer than usual the slow routes' calls took in this round, or 0 if none is slow.
func queueDelay(routes []*Route) float64 {
	var delay, weight float64
	for _, r := range routes {
		if r.answers > 0 && r.sum >= slowRatio*r.answers*r.usual {
			delay, weight = delay+r.sum*(r.sum/r.answers-r.usual), weight+r.sum
		}
	}
	return delay / max(weight, 1e-9)
}
