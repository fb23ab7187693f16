// Package limit states every bound on what Seawall accepts. docs/limits.md explains them to users.
package limit

import "time"

// Bounds on an engine.
const (
	NameBytes     = 256
	Commands      = 100_000
	DefaultKeys   = 1_000
	Subscribers   = 1_000
	Buckets       = 100_000
	MinBucket     = time.Millisecond
	MinInterval   = 10 * time.Millisecond
	MaxDuration   = 365 * 24 * time.Hour
	MaxCount      = 1<<31 - 1
	ScopedResults = 100_000
)
