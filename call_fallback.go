package seawall

import (
	"fmt"

	"github.com/seawall-go/seawall/stream"
)

// fallBack ends a call whose last attempt, a, ended with v and e.
func (j *job[T]) fallBack(a *attempt, v T, e ending) (T, error) {
	c, s, cause := a.cmd, a.settings, e.err
	if j.set&hasFallback == 0 || !e.fallback || s.Fallbacks != On {
		a.note(a.unanswered(e) &^ e.kind) // the end of a stream has counted its own error
		return v, cause
	}
	j.discard(v, cause)
	if j.fallback == nil {
		a.note(stream.FallbackSuccess) // a value takes no time, so it needs no slot
		return j.value, nil
	}

	if s.MaxFallbacks != Off {
		defer c.fallbacks.Add(-1)
		if int(c.fallbacks.Add(1)) > s.MaxFallbacks {
			a.note(stream.FallbackRejected | stream.ErrorReturned)
			what := fmt.Sprintf("%d fallbacks already running, so none for", s.MaxFallbacks)
			return *new(T), &callError{command: c.name, what: what, kind: ErrFallbackRejected, cause: cause}
		}
	}
	kinds := stream.FallbackFailure | stream.ErrorReturned // also if it panics
	defer func() { a.note(kinds) }()
	v, err := j.fallback(a.parent, cause)
	if err != nil {
		return v, &callError{command: c.name, what: fmt.Sprintf("fallback failed (%v) after", err), kind: err, cause: cause}
	}
	kinds = stream.FallbackSuccess
	return v, nil
}

// note counts how the call of which a is the last attempt ended.
func (a *attempt) note(kinds stream.Kind) { a.cmd.note(a.parent, kinds) }
