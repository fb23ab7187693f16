package bucket

import (
	"github.com/seawall-go/seawall/internal/enum"
	"github.com/seawall-go/seawall/stream"
)

// Counts holds a count for each kind of event, at its [stream.Kind.Index].
type Counts [stream.NumKinds]uint64

// Add counts n of each kind in kinds.
func (c *Counts) Add(kinds stream.Kind, n uint64) {
	for kind := range kinds.Each() {
		c[kind.Index()] += n
	}
}

// Of is the sum of the counts of the given kinds.
func (c Counts) Of(kinds stream.Kind) uint64 {
	var sum uint64
	for kind := range kinds.Each() {
		sum += c[kind.Index()]
	}
	return sum
}

// Calls is the number of calls that callers made, however many attempts each took.
func (c Counts) Calls() uint64 {
	attempts := c.Of(stream.Outcomes)
	return attempts - min(c.Of(stream.Retry|stream.Hedge), attempts)
}

// Lost is the number of those that got no answer from the dependency: they failed, timed out, or were
// refused or canceled. A fallback may have answered in its place. A call that was counted as a timeout,
// but then got its answer, is not lost.
func (c Counts) Lost() uint64 {
	calls := c.Calls()
	return calls - min(c.Of(stream.Success|stream.BadRequest|stream.Late), calls)
}

// MostlyBadRequests reports whether nine in ten calls were bad requests, of ten or more. No call is lost
// then, but it is what a lost grant or a dropped table looks like.
func (c Counts) MostlyBadRequests() bool {
	calls := c.Calls()
	return calls >= 10 && 10*c.Of(stream.BadRequest) >= 9*calls
}

// Merge adds other to c.
func (c *Counts) Merge(other *Counts) {
	for i := range c {
		c[i] += other[i]
	}
}

// Subtract takes other from c, which must include it.
func (c *Counts) Subtract(other *Counts) {
	for i := range c {
		c[i] -= other[i]
	}
}

var kindKeys = enum.KeysOf(stream.NumKinds, func(i int) string { return (stream.Kind(1) << i).String() })

// MarshalJSON gives an object with every count under its kind's name.
func (c Counts) MarshalJSON() ([]byte, error) { return kindKeys.Marshal(c[:], 0), nil }

// UnmarshalJSON reads such an object, in which a missing count is zero.
func (c *Counts) UnmarshalJSON(data []byte) error { return kindKeys.Unmarshal(c[:], data) }
