package seawall

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"time"

	"github.com/seawall-go/seawall/stream"
)

// retry makes further attempts after a, which ended with v and err, and leaves the last that ran in a.
func (k *call[T]) retry(a *attempt, v T, err error) (T, error) {
	c, s := a.cmd, a.settings
	for n := 1; n < s.Attempts && err != nil; n++ {
		wait, ok := a.backoff(n, err)
		if !ok || k.retryIf != nil && !k.retryIf(err) || c.State().Refusing() || !c.retries.spend(s, c.now()) {
			break
		}
		next := a.next(stream.Retry)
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

// next returns the attempt that follows a in its call, as a retry or a hedge.
func (a *attempt) next(kind stream.Kind) attempt {
	return attempt{
		cmd: a.cmd, settings: a.settings, parent: a.parent, ownContext: a.ownContext, leased: a.leased,
		record: stream.Record{Kind: kind, Attempt: min(a.record.Attempt, math.MaxUint8-1) + 1},
	}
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
	if !a.record.Kind.Has(stream.Failure|stream.Timeout) || a.callerLeft || is[*permanent](err) {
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
