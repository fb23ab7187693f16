package seawall

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"time"

	"github.com/seawall-go/seawall/stream"
)

// retry makes further attempts after a, which ended with v and e, and leaves the last that ran in a.
func (j *job[T]) retry(a *attempt, v T, e ending) (T, ending) {
	c, s := a.cmd, a.settings
	for n := 1; n < s.Attempts && e.err != nil && e.retry; n++ {
		wait, ok := a.backoff(n, e)
		if !ok || j.retryIf != nil && !j.retryIf(e.err) || c.breaker.Refuses(a.parent) || !c.retries.spend(s, c.now()) {
			break
		}
		next := a.next(stream.Retry)
		if !sleep(a.parent, wait) || next.admit().err != nil {
			if !errors.Is(a.parent.Err(), context.Canceled) {
				break // the last real answer says more than a refusal does
			}
			j.discard(v, e.err)
			err := &callError{command: c.name, what: "canceled before a retry", kind: context.Canceled, cause: e.err}
			return *new(T), ending{kind: stream.Canceled, err: err}
		}
		*a = next
		j.discardBefore(a, v, e.err)
		v, e = j.try(a)
	}
	return v, e
}

// discardBefore releases the last result before a runs, since that may hold the only connection.
func (j *job[T]) discardBefore(a *attempt, last T, err error) {
	released := false
	defer a.abort(&released)
	j.discard(last, err)
	released = true
}

// backoff is the wait before retry n of an attempt that ended with e, if there should be one.
func (a *attempt) backoff(n int, e ending) (wait time.Duration, ok bool) {
	s := a.settings
	if is[*permanent](e.err) {
		return 0, false
	}
	longest := s.MaxBackoff
	if longest == Off {
		longest = math.MaxInt64 / 2
	}
	ceiling := min(math.Ldexp(float64(max(s.Backoff, 0)), n-1), float64(longest))
	wait = time.Duration(ceiling * (1 - rand.Float64()/2))
	if asked, ok := errors.AsType[*delayed](e.err); ok && !e.elsewhere {
		if asked.wait > longest {
			return 0, false
		}
		wait = max(wait, asked.wait)
	}
	due, bounded := a.parent.Deadline()
	return wait, !bounded || wait < time.Until(due)
}

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, wait time.Duration) bool {
	select {
	case <-time.After(wait):
		return true
	case <-ctx.Done():
		return false
	}
}
