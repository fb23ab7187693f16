package seawall

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall/stream"
)

// retry makes further attempts after a, which ended with v and err, and leaves the last that ran in a.
func (k *call[T]) retry(a *attempt, v T, err error) (T, error) {
	c, s := a.cmd, a.settings
	c.retries.earn(s)
	for n := 1; n < s.Attempts && err != nil; n++ {
		wait, ok := a.backoff(n, err)
		if !ok || c.State().Refusing() || !c.retries.spend(s) {
			break
		}
		next := attempt{cmd: c, settings: s, parent: a.parent, record: stream.Record{Kind: stream.Retry}}
		if !a.sleep(wait) || next.begin() != nil {
			if !errors.Is(a.parent.Err(), context.Canceled) {
				break // the last real answer says more than a refusal does
			}
			k.discard(v, err)
			a.record.Kind = stream.Canceled // so that no fallback answers a caller who has left
			return *new(T), &callError{command: c.name, what: "canceled before a retry", kind: context.Canceled, cause: err}
		}
		*a = next
		v, err = k.tryAgain(a, v, err)
	}
	return v, err
}

// tryAgain releases the last result before it runs, since that may hold the only connection.
func (k *call[T]) tryAgain(a *attempt, last T, err error) (T, error) {
	defer a.abort()
	k.discard(last, err)
	return k.try(a)
}

// backoff is the wait before retry n of an attempt that ended with err, if there should be one.
func (a *attempt) backoff(n int, err error) (wait time.Duration, ok bool) {
	s := a.settings
	if !a.record.Kind.Has(stream.Failure|stream.Timeout) || is[*permanent](err) {
		return 0, false
	}
	longest := s.MaxBackoff
	if longest == Off {
		longest = math.MaxInt64 / 2
	}
	ceiling := min(math.Ldexp(float64(max(s.Backoff, 0)), n-1), float64(longest))
	wait = time.Duration(ceiling * (1 - rand.Float64()/2))
	if asked, ok := errors.AsType[*delayed](err); ok {
		if asked.wait > longest {
			return 0, false
		}
		wait = max(wait, asked.wait)
	}
	due, bounded := a.parent.Deadline()
	return wait, !bounded || wait < time.Until(due)
}

// sleep reports false if the caller leaves first.
func (a *attempt) sleep(wait time.Duration) bool {
	select {
	case <-time.After(wait):
		return true
	case <-a.parent.Done():
		return false
	}
}

// retryBurst is how many retries a full budget allows, unless one call may make more.
const retryBurst = 10

// A retryBudget is a token bucket, in hundredths of a retry. It counts what is missing from a full
// one, so that calls do not write to it while all is well.
type retryBudget struct{ spent atomic.Int64 }

func (b *retryBudget) earn(s *settings) {
	for spent := b.spent.Load(); spent > 0 && s.RetryPercent > 0; spent = b.spent.Load() {
		if b.spent.CompareAndSwap(spent, max(spent-int64(s.RetryPercent), 0)) {
			return
		}
	}
}

func (b *retryBudget) spend(s *settings) bool {
	if s.RetryPercent == Off {
		return true
	}
	full := 100 * int64(max(retryBurst, s.Attempts-1))
	for spent := b.spent.Load(); spent+100 <= full; spent = b.spent.Load() {
		if b.spent.CompareAndSwap(spent, spent+100) {
			return true
		}
	}
	return false
}
