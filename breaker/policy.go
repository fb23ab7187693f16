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
	return &standard{breaker: b, rules: &b.rules}
}

// A policy makes a breaker's decisions. Its methods run under the breaker's lock.
type policy interface {
	// judge returns the reason to open the circuit, if the window gives one, and the fewest further errors
	// or slow calls that could. Zero means that a success could, too.
	judge(v view) (trip Reason, errors int64)
	// throttle returns what decides on each call while the circuit is closed, or nil to admit them all.
	throttle() throttle
	// doubts reports whether the throttle is at work because calls have failed or stalled.
	doubts() bool
	// successWeight is how much of an error a success makes up for, in calls that are just bad enough to refuse.
	successWeight() float32

	// issue returns the ticket for a probe.
	issue(now time.Duration) *Ticket
	// ended takes the outcome of each call that it follows, and while it throttles, of every error that comes after another.
	ended(t *Ticket, r stream.Record)

	// opened and closed are told of the start and the end of an outage.
	opened()
	closed()
	// sleep is the time until the next probe.
	sleep(o *outage) time.Duration
	// admitsProbe reports whether another probe may join those in flight.
	admitsProbe(t *trial) bool
	// stateAfter is the state that a trial's results so far call for.
	stateAfter(t *trial, last stream.Kind) State
}

// A throttle sheds some of the calls to a closed circuit. It is safe for concurrent use.
type throttle interface {
	// admit returns nil to refuse the call. It runs under no lock, and may wait for a moment.
	admit(ctx context.Context, g *gate) *Ticket
	// describe sets the fields of s that are about the throttle. The breaker's lock is held.
	describe(s *Status)
}

// A view is the part of a snapshot that policies judge.
type view struct {
	health.Tally
	streak int64
}

// unbounded is a number of errors that never comes.
const unbounded = 1 << 62
