package seawall

import (
	"sync/atomic"
	"time"
)

const (
	// retryBurst is how many retries a full budget allows, unless one call may make more.
	retryBurst = 10
	// retryRefill is the time in which the budget gains one retry by itself, so that rare calls get theirs.
	retryRefill = 10 * time.Second
)

// A retryBudget is a token bucket for retries and hedges, in hundredths of one. It counts what is missing
// from a full bucket, so that calls do not write to it while all is well.
type retryBudget struct {
	spent    atomic.Int64
	refilled atomic.Int64 // when, in periods of retryRefill
}

func (b *retryBudget) earn(s *settings) { b.add(int64(s.RetryPercent)) }

func (b *retryBudget) refund() { b.add(100) }

func (b *retryBudget) add(earned int64) {
	for spent := b.spent.Load(); spent > 0 && earned > 0; spent = b.spent.Load() {
		if b.spent.CompareAndSwap(spent, max(spent-earned, 0)) {
			return
		}
	}
}

func (b *retryBudget) spend(s *settings, now time.Duration) bool {
	if s.RetryPercent == Off {
		return true
	}
	if period, last := int64(now/retryRefill), b.refilled.Load(); period > last && b.refilled.CompareAndSwap(last, period) {
		b.add(100 * (period - last))
	}
	full := 100 * int64(max(retryBurst, s.Attempts-1))
	for spent := b.spent.Load(); spent+100 <= full; spent = b.spent.Load() {
		if b.spent.CompareAndSwap(spent, spent+100) {
			return true
		}
	}
	return false
}
