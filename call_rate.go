package seawall

import (
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/seawall-go/seawall/internal/limit"
)

// A rateLimit is a command's token bucket, and the count of calls that wait for a token.
type rateLimit struct {
	mu      sync.Mutex
	limiter *rate.Limiter
	latest  time.Duration // the limiter would hand out tokens twice if time went back
	waiting int
}

// setRate applies s to the command's rate limit, and keeps the tokens that are in it.
func (c *Command) setRate(s *settings) {
	switch l := c.rate.Load(); {
	case s.Rate == Off:
		c.rate.Store(nil)
	case l == nil:
		c.rate.Store(&rateLimit{limiter: rate.NewLimiter(rate.Limit(s.Rate), max(s.Burst, 0))})
	default:
		l.limiter.SetLimit(rate.Limit(s.Rate))
		l.limiter.SetBurst(max(s.Burst, 0))
	}
}

// passRate takes a token. It waits for one if the command's queue has room and the attempt has the time.
func (a *attempt) passRate() (waited bool, _ error) {
	c, s, l := a.cmd, a.settings, a.cmd.rate.Load()
	if l == nil {
		return false, nil
	}
	l.mu.Lock()
	l.latest = max(l.latest, a.start)
	allowed := l.limiter.AllowN(c.engine.epoch.Add(l.latest), 1)
	l.mu.Unlock()
	if allowed {
		return false, nil
	}
	var patience time.Duration
	if s.queue() > 0 { // a turn is wasted on a call that would then have no time to run
		patience = a.mayWait(a.start)
		patience -= min(c.Snapshot().UsualTail, patience/4*3)
	}

	l.mu.Lock()
	now, wait := c.engine.epoch.Add(l.latest), limit.MaxDuration
	if s.Rate > 0 {
		wait = time.Duration(min((1-l.limiter.TokensAt(now))/s.Rate, wait.Seconds()) * float64(time.Second))
	}
	if s.Rate <= 0 || l.waiting >= s.queue() || wait >= patience {
		l.mu.Unlock()
		what := fmt.Sprintf("over the rate of %g calls a second", s.Rate)
		return false, &limitedError{&callError{command: c.name, what: what, kind: ErrLimited, local: true}, max(wait, 0)}
	}
	turn := l.limiter.ReserveN(now, 1)
	l.waiting++
	l.mu.Unlock()

	served := a.sleep(min(turn.DelayFrom(now), patience)) // the rate may have been changed meanwhile
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting--; served {
		return true, nil
	}
	l.latest = max(l.latest, c.now())
	turn.CancelAt(c.engine.epoch.Add(l.latest))
	return true, a.parent.Err()
}

type limitedError struct {
	*callError
	wait time.Duration
}

func (e *limitedError) Unwrap() error { return e.callError }

// RetryAfter is the time until a call would be let through.
func (e *limitedError) RetryAfter() time.Duration { return e.wait }
