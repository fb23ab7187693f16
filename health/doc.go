// Package health folds a command's records into rolling windows, and sums those into snapshots.
//
// A [Monitor] owns the bus, the feeds and the one goroutine that ticks. Each command has a [Tracker],
// and each tracker may have an [Observer], such as a circuit breaker, that gets snapshots
// synchronously: on the tick if anything has changed, and at once after any record that could matter
// to it. The observer says what could matter by returning a [Margin].
//
// Monitors and trackers are safe for concurrent use, and snapshots are immutable.
package health
