package breaker

import (
	"context"
	"time"

	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/internal/enum"
	"github.com/seawall-go/seawall/stream"
)

// A Policy decides when a circuit opens and how it recovers.
type Policy int

// The policies.
const (
	// Standard follows the thresholds in the rules.
	Standard Policy = iota + 1
	// Adaptive learns from the traffic, in place of ErrorPercent and the rules for recovery.
	Adaptive
)

var policyNames = []string{"", "standard", "adaptive"}

func (p Policy) String() string { return enum.Name(p, policyNames...) }

// MarshalText returns the same text as String.
func (p Policy) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (p *Policy) UnmarshalText(text []byte) error { return enum.Parse(p, text, policyNames...) }

// start returns a policy for b, whose rules it reads as they change.
func (p Policy) start(b *Breaker) policy {
	if p == Adaptive {
		return newAdaptive(b)
	}
	return &standard{rules: &b.rules}
}

// A policy makes a breaker's decisions. Its methods run under the breaker's lock.
type policy interface {
	// fold sees each record, as the windows do.
	fold([]stream.Record)
	// judge returns the reason to open the circuit, if there is one, and when to be asked again. While
	// the circuit is not closed, it is asked on ticks and after probes, and its reason is ignored.
	judge(v view, closed bool) (trip Reason, _ margin)
	// throttle returns what decides on each call while the circuit is closed, or nil to admit them all.
	throttle() throttle

	// opened and closed are told of the start and the end of an outage.
	opened(now time.Time)
	closed(now time.Time)
	// sleep is the time until the next probe.
	sleep(o *outage) time.Duration
	// admitsProbe reports whether another probe may join those in flight.
	admitsProbe(o *outage, t *trial, now time.Time) bool
	// verdict is the state that a trial's results so far call for.
	verdict(t *trial, last stream.Kind, now time.Time) State
}

// A throttle sheds some of the calls to a closed circuit. It is safe for concurrent use.
type throttle interface {
	// admit runs under no lock.
	admit(ctx context.Context) bool
	// describe sets the fields of s that are about the throttle.
	describe(s *Status)
}

// A view is the part of a snapshot that policies judge.
type view struct {
	now time.Duration // on the bus's clock
	health.Tally
	streak int64
}

// A margin says how much can happen before a policy must judge again. It also lapses when the current
// bucket ends, because old calls then leave the window.
type margin struct {
	// errors is the fewest further errors or slow calls that could open the circuit. Zero means that a
	// success could, too.
	errors int64
	// lasts, if positive, makes the margin lapse after that long at most.
	lasts time.Duration
}

// unbounded is a number of errors that never comes.
const unbounded = 1 << 62
