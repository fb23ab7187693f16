// Package stream describes what happened to calls, as a [Record] of each attempt, and carries values to
// the code that watches them.
//
// A [Topic] never blocks its publisher. Each subscriber to its [Feed] has a goroutine and a bounded queue
// of its own. It gets values in the order they were published, and when its queue is full the newest are
// dropped and counted. A handler that blocks or panics affects no other. [Hub.Close] delivers what is
// queued, and ends every subscription. Counting does not depend on any of that, and loses nothing.
//
// All types here are safe for concurrent use.
package stream
