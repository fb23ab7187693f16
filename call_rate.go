package seawall

import (
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall/internal/bulkhead"
)

// minShareBurst is the least that a share of a fleet's burst is cut to. With less, calls that come at random
// would waste much of a small share.
const minShareBurst = 3

// A rateLimit is a command's token bucket, for the lesser of its Rate and its share of the FleetRate.
type rateLimit struct {
	tokens  *bulkhead.Rate
	refusal atomic.Pointer[callError]

	mu       sync.Mutex
	settings *settings
	share    float64
}

// setRate applies s to the command's rate limit, and keeps the tokens that are in it. engine.mu is held.
func (c *Command) setRate(s *settings) {
	if s.Rate == Off && s.FleetRate == Off {
		c.rate.Store(nil)
		return
	}
	l := c.rate.Load()
	if l == nil {
		l = &rateLimit{share: 1}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.settings = s
	l.apply(c.name)
	c.rate.Store(l)
}

// setRateShare sets the part of the FleetRate that this instance may use. It is 1 until then.
func (c *Command) setRateShare(share float64) {
	if l := c.rate.Load(); l != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.share = share
		l.apply(c.name)
	}
}

func (c *Command) rateShare() float64 {
	l := c.rate.Load()
	if l == nil {
		return 1
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.share
}

// rateDemand counts the attempts that have come to the rate limit since the command last had none.
func (c *Command) rateDemand() uint64 {
	if l := c.rate.Load(); l != nil {
		return l.tokens.Asked()
	}
	return 0
}

// apply sizes the bucket from the settings and the share. l.mu is held.
func (l *rateLimit) apply(command string) {
	s := l.settings
	rate, burst := s.Rate, max(s.Burst, 0)
	what := fmt.Sprintf("over the rate of %g calls a second", rate)
	if share := s.FleetRate * l.share; s.FleetRate != Off && (rate == Off || share < rate) {
		if s.Burst == Off {
			burst = int(math.Ceil(s.FleetRate))
		}
		rate, burst = share, max(int(math.Ceil(float64(burst)*l.share)), min(burst, minShareBurst))
		what = fmt.Sprintf("over this instance's share, %g, of the fleet's %g calls a second", math.Round(100*share)/100, s.FleetRate)
	}
	l.refusal.Store(&callError{command: command, what: what, kind: ErrLimited, local: true})
	if l.tokens == nil {
		l.tokens = bulkhead.NewRate(rate, burst, max(s.queue(), 0))
	} else {
		l.tokens.Set(rate, burst, max(s.queue(), 0))
	}
}

// passRate takes a token. It waits for one if the queue lets it, and the attempt has the time.
func (a *attempt) passRate(p *passes) (err error) {
	c, l := a.cmd, a.cmd.rate.Load()
	if l == nil || l.tokens.Try(c.engine.epoch.Add(a.start)) {
		return nil
	}
	request := a.request(a.settings.queue())
	if a.settings.queue() > 0 && l.tokens.RetryAfter() > 0 { // a token is wasted on a call that then has no time to run
		request.Patience -= min(c.Snapshot().UsualTail, request.Patience/4*3)
	}
	if p.waited, err = l.tokens.Enter(request); bulkhead.Refused(err) {
		return &limitedError{l.refusal.Load(), l.tokens.RetryAfter()}
	}
	return err
}

type limitedError struct {
	*callError
	wait time.Duration
}

func (e *limitedError) Unwrap() error { return e.callError }

// RetryAfter is the time until a call would be let through.
func (e *limitedError) RetryAfter() time.Duration { return e.wait }
