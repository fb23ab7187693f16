package stream

import "time"

// A Record says what happened to one attempt, or to its call.
type Record struct {
	Kind Kind
	// Generation is how often the circuit had closed when the attempt was admitted.
	Generation uint32
	// At is when it happened, counted from the start of its engine. If it is zero, it is filled in.
	At time.Duration
	// Latency is how long the attempt ran, or zero if it was not timed. Queued is the part of that
	// which it spent waiting for a slot or for the rate limit.
	Latency, Queued time.Duration
	// InFlight and BulkheadInFlight count the calls in the command and in its bulkhead once this one
	// had started.
	InFlight, BulkheadInFlight int32
	// BatchSize is the number of calls that a Batch record stands for.
	BatchSize int32
	// Attempt is the attempt's number in its call, from 1. It is 0 if the record has no outcome.
	Attempt uint8
	// Priority is the call's, in the record of one that was rejected or shed, or failed under the adaptive policy.
	Priority Priority
	// Streamed means that a record of the kind Began came before this outcome, and gave the attempt's latency.
	Streamed bool
	// Replaces means that the stream's beginning is still in the window as a success, and this error takes its place.
	Replaces bool
	// Excused means that the circuit ignores the record. It is no evidence about the dependency, or
	// is the end of a stream whose beginning was.
	Excused bool
	// Running means that the attempt timed out and has not returned yet. Its whole latency follows in
	// a record with no outcome.
	Running bool
	// Forced means that the circuit is forced closed, and would otherwise have refused the attempt.
	Forced bool
	// Delegated means that a guard nearer to the cause judges this outcome, so the adaptive policy takes it as an answer.
	Delegated bool

	// Err is the whole error, if the attempt ended with one. It may hold URLs and users' data.
	Err error
	// Cause describes Err in a few words that are safe to show, such as "connection refused".
	Cause string
}

// Blamed reports whether the record counts as an error of the dependency's.
func (r *Record) Blamed() bool { return r.Kind.Has(Errors) && !r.Excused }

// Healthy reports whether the record counts as a success of the dependency's.
func (r *Record) Healthy() bool { return r.Kind.Has(Success|Began) && !r.Excused }

// An Event is a record as subscribers get it.
type Event struct {
	Command string
	Time    time.Time
	Record
}
