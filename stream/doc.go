// Package stream carries what happened to calls, from the goroutines that made them to the code that
// counts and watches them.
//
// It has two halves, with different promises.
//
// A [Bus] is for counting, and loses nothing. Each published [Record] reaches its [Sink] exactly once:
// when a buffer fills, on [Bus.Flush], and in any case within 100 ms. Records may arrive a little out of
// order, unless the publisher asks otherwise.
//
// A [Topic] is for watching, and never blocks its publisher. Each subscriber has a goroutine and a
// bounded queue of its own. It gets values in the order they were published, and when its queue is
// full the newest are dropped and counted. A handler that blocks or panics affects no other.
// [Hub.Close] delivers what is queued, and ends every subscription.
//
// All types here are safe for concurrent use.
package stream
