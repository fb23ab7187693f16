package stream

import (
	"iter"
	"math/bits"
	"strings"
)

// A Kind is a set of things that happened. Combine kinds with |.
type Kind uint32

// Every attempt has exactly one of these outcomes.
const (
	Success        Kind = 1 << iota // a nil error, in time
	Failure                         // an error, a panic or Goexit
	Timeout                         // past the timeout, or the caller left after a long wait
	Rejected                        // the bulkhead was full, or the rate limit was reached
	ShortCircuited                  // the breaker refused
	BadRequest                      // the caller's fault
	Canceled                        // the caller left early, or another attempt answered first

	// The rest come beside an outcome, or in a record of their own.

	Slow             // the attempt took at least the command's SlowCall
	Shed             // short-circuited to limit load, with the circuit closed
	Retry            // the attempt was not the call's first
	CacheHit         // answered from the request cache
	FallbackSuccess  // the fallback gave the answer
	FallbackFailure  // the fallback failed too
	FallbackRejected // too many fallbacks were running
	FallbackMissing  // the call had no fallback
	ErrorReturned    // the caller got an error
	Batch            // a collapser sent a batch
	Limited          // rejected by the rate limit, not by a bulkhead
	Local            // a failure or timeout that our own process caused, as by running out of descriptors
	Hedge            // the attempt ran beside an earlier one of the same call
	Overrun          // a function that had timed out held its caller much longer
	Began            // an answer began, and goes on as a stream; its outcome follows in another record
	Broken           // the failure or timeout came after the answer had begun
	Late             // an attempt that was counted as a timeout, but not cut off, has succeeded after all
	Stale            // the fallback gave the last good answer
	Resent           // a request was sent again within one attempt, because its connection had failed
	Injected         // a drill failed or delayed the attempt

	// These are only in counts, where they stand for the records that are Forced.

	WouldRefuse      // the circuit is forced closed, and would otherwise have refused the attempt
	WouldRefuseError // and the attempt did fail or time out

	// NumKinds is the number of single kinds.
	NumKinds = iota
)

// Sets of outcomes.
const (
	Outcomes = Errors | Success | ShortCircuited | BadRequest | Canceled
	Errors   = Failure | Timeout | Rejected             // count against a dependency's health, unless excused
	Executed = Success | Failure | Timeout | BadRequest // ran to an answer or a deadline, and so have a latency
	AllKinds = Kind(1<<NumKinds - 1)
)

var kindNames = [NumKinds]string{
	"success", "failure", "timeout", "rejected", "short_circuited", "bad_request", "canceled",
	"slow", "shed", "retry", "cache_hit",
	"fallback_success", "fallback_failure", "fallback_rejected", "fallback_missing",
	"error_returned", "batch",
	"limited", "local", "hedge", "overrun", "began", "broken", "late", "stale", "resent", "injected",
	"would_refuse", "would_refuse_error",
}

// Has reports whether k holds any of the given kinds.
func (k Kind) Has(kinds Kind) bool { return k&kinds != 0 }

// Each yields the single kinds in k, in the order of their declaration.
func (k Kind) Each() iter.Seq[Kind] {
	return func(yield func(Kind) bool) {
		for rest := k & AllKinds; rest != 0 && yield(rest&-rest); rest &= rest - 1 {
		}
	}
}

// Index is the position of a single kind, from 0 to NumKinds-1.
func (k Kind) Index() int { return bits.TrailingZeros32(uint32(k)) }

// String gives the names used in metrics and feeds, joined by "+".
func (k Kind) String() string {
	names := make([]string, 0, 4)
	for one := range k.Each() {
		names = append(names, kindNames[one.Index()])
	}
	return strings.Join(names, "+")
}

// MarshalText returns the same text as String.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }
