// Package health folds one command's records into rolling windows, and sums those into snapshots.
//
// A [Tracker] is only arithmetic: it takes no lock and reads no clock, so it is not safe for concurrent
// use. Package breaker has one for each command. Snapshots are immutable.
package health
