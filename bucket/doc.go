// Package bucket has the containers that events are folded into: a rolling [Window] of buckets of any
// type, [Counts] by kind of event, and a [Histogram] that merges by addition.
//
// Nothing here reads a clock or takes a lock. A Histogram is immutable; the other types are not safe
// for concurrent use.
package bucket
