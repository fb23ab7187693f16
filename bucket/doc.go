// Package bucket has what each bucket of a rolling window holds: [Counts] by kind of event, and a
// [Histogram] that merges by addition.
//
// Nothing here reads a clock or takes a lock. A Histogram is immutable; the other types are not safe
// for concurrent use.
package bucket
