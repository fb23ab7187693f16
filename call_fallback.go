package seawall

import (
	"fmt"

	"github.com/seawall-go/seawall/stream"
)

// fallBack ends a call whose last attempt, a, ended with v and cause.
func (k *call[T]) fallBack(a *attempt, v T, cause error) (T, error) {
	c, s := a.cmd, a.settings
	if k.set&hasFallback == 0 || !a.wantsFallback() {
		a.note(a.unanswered())
		return v, cause
	}
	k.discard(v, cause)
	if k.fallback == nil {
		a.note(stream.FallbackSuccess) // a value takes no time, so it needs no slot
		return k.value, nil
	}

	if s.MaxFallbacks != Off {
		defer c.fallbacks.Add(-1)
		if int(c.fallbacks.Add(1)) > s.MaxFallbacks {
			a.note(stream.FallbackRejected | stream.ErrorReturned)
			what := fmt.Sprintf("%d fallbacks already running, so none for", s.MaxFallbacks)
			return *new(T), &callError{command: c.name, what: what, kind: ErrFallbackRejected, cause: cause}
		}
	}
	ending := stream.FallbackFailure | stream.ErrorReturned // also if it panics
	defer func() { a.note(ending) }()
	v, err := k.fallback(a.parent, cause)
	if err != nil {
		return v, &callError{command: c.name, what: fmt.Sprintf("fallback failed (%v) after", err), kind: err, cause: cause}
	}
	ending = stream.FallbackSuccess
	return v, nil
}

// note counts how the call of which a is the last attempt ended.
func (a *attempt) note(kinds stream.Kind) { a.cmd.note(a.parent, kinds) }
