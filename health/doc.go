// Package health describes how a dependency is doing: a [Snapshot] sums a command's rolling windows of
// counts and latencies. Package breaker keeps those windows, and judges them. Snapshots are immutable.
package health
