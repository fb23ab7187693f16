package bulkhead

import (
	"time"

	"golang.org/x/time/rate"

	"github.com/seawall-go/seawall/internal/limit"
)

// A Rate is a token bucket. It is safe for concurrent use.
type Rate struct {
	queue
	tokens *rate.Limiter
	burst  int
	now    time.Time // the latest that a call has told of; the bucket would hand out tokens twice if time went back
	asked  uint64
	timer  *time.Timer // for the next token, while calls wait
}

// NewRate returns a rate whose bucket is full.
func NewRate(perSecond float64, burst, queue int) *Rate {
	r := &Rate{tokens: rate.NewLimiter(rate.Limit(perSecond), burst), burst: burst}
	r.room = queue
	return r
}

// Set changes the rate, also for the calls that wait, and keeps as many of the tokens as fit.
func (r *Rate) Set(perSecond float64, burst, queue int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.now, r.burst, r.room = time.Now(), burst, queue
	r.tokens.SetLimitAt(r.now, rate.Limit(perSecond))
	r.tokens.SetBurstAt(r.now, burst)
	r.serve(r)
}

// Asked counts the calls to Try.
func (r *Rate) Asked() uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.asked
}

// Try takes a token if half the bucket is left, when it cannot yet matter whose call this is. If not, the call
// goes on to [Rate.Enter].
func (r *Rate) Try(now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.asked++; now.After(r.now) {
		r.now = now
	}
	return r.queued.Load() == 0 && r.tokens.TokensAt(r.now)-1 >= float64(r.burst)/2 && r.tokens.AllowN(r.now, 1)
}

// Enter takes a token, and waits for one if it may. It fails with [ErrFull], [ErrExpired] or the context's error.
func (r *Rate) Enter(request Request) (waited bool, _ error) {
	p := newPass(request)
	_, err := r.enter(r, p, request)
	if err == nil {
		r.Release(p)
	}
	return p.Waited, err
}

// RetryAfter is the time until the calls that wait have had their tokens, and there is another.
func (r *Rate) RetryAfter() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.soonest(int(r.queued.Load()))
}

func (r *Rate) take(p *Pass) bool {
	r.now = time.Now()
	if r.tokens.AllowN(r.now, 1) {
		return true
	}
	switch {
	case !p.Waited:
	case r.timer == nil:
		r.timer = time.AfterFunc(r.soonest(0)+1, func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.serve(r)
		})
	default:
		r.timer.Reset(r.soonest(0) + 1)
	}
	return false
}

func (r *Rate) soonest(ahead int) time.Duration {
	perSecond := float64(r.tokens.Limit())
	if perSecond <= 0 || r.burst < 1 {
		return limit.MaxDuration
	}
	seconds := (float64(ahead+1) - r.tokens.TokensAt(r.now)) / perSecond
	return time.Duration(min(max(seconds, 0), limit.MaxDuration.Seconds()) * float64(time.Second))
}

// Release charges p's tenant for its token, which does not come back. Enter has called it.
func (r *Rate) Release(p *Pass) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tenants.finish(p.tenant, 0)
}
