package stream

import "time"

// A Record is what a call publishes. It holds no pointers, so that buffering it is cheap.
type Record struct {
	Kind Kind
	// Generation is the breaker's generation when the attempt was admitted.
	Generation uint32
	// At is when it happened, on the clock of [Bus.Now]. Left zero, the bus fills it in, to within
	// the bus's grain.
	At time.Duration
	// Latency is how long the attempt ran, or zero if it was not timed.
	Latency time.Duration
	// InFlight and BulkheadInFlight count the calls in the command and in its bulkhead once this one
	// had started.
	InFlight, BulkheadInFlight int32
	// BatchSize is the number of calls that a Batch record stands for.
	BatchSize int32
}

// An Event is a record as subscribers get it.
type Event struct {
	Command string
	Time    time.Time
	Record
	// Attempt is the attempt's number in its call, from 1. It is 0 if the event is not an outcome.
	Attempt int
	// Err is the whole error of an attempt that ended with one. It may hold URLs and users' data.
	Err error
	// Cause describes Err in a few words that are safe to show, such as "connection refused".
	Cause string
}
