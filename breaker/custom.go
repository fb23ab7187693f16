package breaker

import (
	"runtime/debug"
	"time"
)

// tripPatience is how long a call waits for the Trip rule.
const tripPatience = 100 * time.Millisecond

// A tripRun is one run of the Trip rule. It is closed when that ends, and nil if none was started.
type tripRun chan struct{}

// runTrip runs the user's Trip rule on a goroutine of its own, so that a rule may block, panic or call
// back. If the rule is still running, the next tick runs it again.
func (b *Breaker) runTrip() tripRun {
	b.mu.Lock()
	defer b.mu.Unlock()
	rule, generation := b.rules.Trip, b.generation
	if rule == nil || !b.canTrip() || b.judged.Calls == 0 {
		return nil
	}
	if b.tripRunning {
		b.stale = true
		return nil
	}
	b.tripRunning = true
	s, done := b.snapshot(nil), make(tripRun)
	go func() {
		trips := false
		defer func() {
			if p := recover(); p != nil {
				b.group.log.Error("seawall: panic in the trip rule", "command", b.name, "panic", p, "stack", string(debug.Stack()))
			}
			b.mu.Lock()
			defer b.mu.Unlock()
			if b.tripRunning = false; trips && b.generation == generation {
				b.trip(Reason{Cause: CustomRule, Count: s.Errors, Of: s.Calls})
			}
			close(done)
		}()
		trips = rule(s)
	}()
	return done
}

func (run tripRun) wait() {
	if run != nil {
		select {
		case <-run:
		case <-time.After(tripPatience):
		}
	}
}
