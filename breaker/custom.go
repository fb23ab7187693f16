package breaker

import (
	"runtime/debug"
	"time"
)

// tripPatience is how long a call waits for the Trip rule.
const tripPatience = 100 * time.Millisecond

// A question is a run of the Trip rule. It is closed when that ends, and nil if none was started.
type question chan struct{}

// askTrip runs the user's Trip rule on a goroutine of its own, so that a rule may block, panic or call
// back. If the rule is still running, the next tick asks again.
func (b *Breaker) askTrip() question {
	b.mu.Lock()
	defer b.mu.Unlock()
	rule, generation := b.rules.Trip, b.generation
	if rule == nil || !b.canTrip() || b.judged.Calls == 0 {
		return nil
	}
	if b.asking {
		b.stale = true
		return nil
	}
	b.asking = true
	s, done := b.snapshot(nil), make(question)
	go func() {
		held := false
		defer func() {
			if p := recover(); p != nil {
				b.group.log.Error("seawall: panic in the trip rule", "command", b.name, "panic", p, "stack", string(debug.Stack()))
			}
			b.mu.Lock()
			defer b.mu.Unlock()
			if b.asking = false; held && b.generation == generation {
				b.trip(Reason{Cause: CustomRule, Count: s.Errors, Of: s.Calls})
			}
			close(done)
		}()
		held = rule(s)
	}()
	return done
}

func (q question) wait() {
	if q != nil {
		select {
		case <-q:
		case <-time.After(tripPatience):
		}
	}
}
