package breaker

import (
	"errors"
	"fmt"
	"time"

	"github.com/seawall-go/seawall/internal/limit"
)

// Every [Refusal] matches ErrOpen. Some match one of the others as well.
var (
	ErrOpen    = errors.New("circuit open")
	ErrProbing = errors.New("probe in flight")
	ErrShed    = errors.New("load shed")
)

// A Refusal is the error for a call that the breaker turned away. One value serves all the calls
// refused in a state, so it must not be changed.
type Refusal struct {
	Command string
	// State is Closed if the call was shed.
	State State
	// Reason is why the circuit left the closed state.
	Reason Reason
	// NextProbe is zero unless State is Open.
	NextProbe time.Time
	// CutOff names the part of the calls that this one belongs to, or is empty if all are refused.
	CutOff string
}

func (r *Refusal) Error() string {
	prefix := "seawall: " + r.Command + ": "
	scope := ""
	if r.CutOff != "" {
		scope = " for " + r.CutOff
	}
	switch r.State {
	case Open:
		wait := max(time.Until(r.NextProbe), 0)
		if wait > time.Second {
			wait = wait.Round(100 * time.Millisecond)
		}
		return fmt.Sprintf("%scircuit open%s (%v), next probe in %v", prefix, scope, r.Reason, wait.Round(time.Millisecond))
	case HalfOpen:
		return fmt.Sprintf("%scircuit half-open%s (%v), probe in flight", prefix, scope, r.Reason)
	case ForcedOpen:
		return prefix + "circuit forced open"
	default:
		return prefix + "call shed to limit the load on the dependency"
	}
}

func asRefusal(err error) *Refusal {
	refusal, _ := errors.AsType[*Refusal](err)
	return refusal
}

// askedWait is the wait that an error asks for through a method RetryAfter, up to the limit, or 0.
func askedWait(err error) time.Duration {
	if asking, ok := err.(interface{ RetryAfter() time.Duration }); ok { // a search of its chain would slow every failure
		return min(max(asking.RetryAfter(), 0), limit.AskedSleep)
	}
	return 0
}

// Is lets [errors.Is] match the package's errors.
func (r *Refusal) Is(target error) bool {
	return target == ErrOpen || target == ErrProbing && r.State == HalfOpen || target == ErrShed && r.State == Closed
}
