package breaker

import (
	"fmt"
	"strings"
	"time"

	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/internal/enum"
)

// A State is what a breaker is doing with calls.
type State int

// The first three are the circuit's own states. The rest are shown in their place when [Rules].Forced says so.
const (
	Closed State = iota
	Open
	HalfOpen
	ForcedOpen
	ForcedClosed
	Disabled

	// NumStates is the number of states.
	NumStates = iota
)

var stateNames = []string{"closed", "open", "half_open", "forced_open", "forced_closed", "disabled"}

// Refusing reports whether ordinary calls are turned away in this state.
func (s State) Refusing() bool { return s == Open || s == HalfOpen || s == ForcedOpen }

func (s State) String() string { return enum.Name(s, stateNames...) }

// MarshalText returns the same text as String.
func (s State) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (s *State) UnmarshalText(text []byte) error { return enum.Parse(s, text, stateNames...) }

// A Transition is a change of state.
type Transition struct {
	Command  string
	Time     time.Time
	From, To State
	Reason   Reason
	// Causes are the commonest errors behind a transition to Open.
	Causes []health.Cause
	// CutOff is what an open or half-open circuit refuses, if that is not everything.
	CutOff Parts
}

// A Cause names the rule behind a transition.
type Cause string

// The causes, with what a [Reason]'s numbers mean for each.
const (
	ErrorRate      Cause = "error_rate"      // Count of Of calls were errors, which meets Threshold percent
	SlowRate       Cause = "slow_rate"       // Count of Of calls were slow, which meets Threshold percent
	ErrorStreak    Cause = "error_streak"    // Count errors in a row, which meets Threshold
	ErrorBurst     Cause = "error_burst"     // Count of the last Of calls were errors, where Threshold percent is usual
	CustomRule     Cause = "custom_rule"     // the user's rule held, with Count errors in Of calls
	Outlier        Cause = "outlier"         // a replica kept failing while others answered
	SleepOver      Cause = "sleep_over"      // a call came after a sleep of Count milliseconds
	ProbesFailed   Cause = "probes_failed"   // Count of Of probes failed
	ProbesPassed   Cause = "probes_passed"   // Count of Of probes passed
	NothingFailing Cause = "nothing_failing" // other calls are served, and what was failing has recovered or is no longer called
	LateAnswer     Cause = "late_answer"     // a call that was counted as a timeout has succeeded after all
	FleetEvidence  Cause = "fleet_evidence"  // Count of the fleet's Of instances were failing
	FleetRecovered Cause = "fleet_recovered" // the calls of other instances work again
	ModeChanged    Cause = "mode_changed"    // an operator or a setting changed the mode, or reset the circuit
)

// A Reason says why a transition happened. The zero Reason belongs to a breaker that has had none.
type Reason struct {
	Cause                Cause
	Count, Of, Threshold int64
	// Note is what the operator who changed the mode wrote.
	Note string
}

// String gives the reason as a phrase, such as "14 of 20 calls failed".
func (r Reason) String() string {
	switch r.Cause {
	case ErrorRate:
		return fmt.Sprintf("%d of %d calls failed", r.Count, r.Of)
	case SlowRate:
		return fmt.Sprintf("%d of %d calls were slow", r.Count, r.Of)
	case ErrorStreak:
		return fmt.Sprintf("%d calls in a row failed", r.Count)
	case ErrorBurst:
		return fmt.Sprintf("%d of the last %d calls failed, against a usual %d%%", r.Count, r.Of, r.Threshold)
	case CustomRule:
		return fmt.Sprintf("the custom rule held, with %d of %d calls failed", r.Count, r.Of)
	case Outlier:
		return "it kept failing while other replicas answered"
	case SleepOver:
		return fmt.Sprintf("slept for %v", time.Duration(r.Count)*time.Millisecond)
	case ProbesFailed:
		return fmt.Sprintf("%d of %d probes failed", r.Count, r.Of)
	case ProbesPassed:
		return fmt.Sprintf("%d of %d probes passed", r.Count, r.Of)
	case NothingFailing:
		return "what was failing has recovered, or is no longer called"
	case FleetEvidence:
		return fmt.Sprintf("calls were failing on %d of the fleet's %d instances", r.Count, r.Of)
	case FleetRecovered:
		return "calls work again on other instances"
	case LateAnswer:
		return "a slow call succeeded after all"
	case ModeChanged:
		return strings.TrimSuffix("the mode was changed: "+r.Note, ": ")
	default:
		return string(r.Cause)
	}
}

// Parts names some of a command's calls, in the order that they were cut off and eight at most. A name is an operation,
// a tenant or both: "POST /pay/:id/confirm", "tenant acme" or "POST /graphql from tenant acme".
type Parts []string

// String gives the first few names as a phrase, such as "GET /search and POST /pay".
func (p Parts) String() string {
	const most = 3
	switch last := len(p) - 1; {
	case last < 1:
		return strings.Join(p, "")
	case last < most:
		return strings.Join(p[:last], ", ") + " and " + p[last]
	default:
		return strings.Join(p[:most], ", ") + " and others"
	}
}
