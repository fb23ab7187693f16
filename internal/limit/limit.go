// Package limit states every bound on what Seawall accepts. docs/limits.md explains them to users.
package limit

import "time"

// Bounds on an engine.
const (
	NameBytes     = 256
	CauseBytes    = 120
	Commands      = 100_000
	DefaultKeys   = 1_000
	Subscribers   = 1_000
	QueuedBytes   = 128 << 20 // of values waiting for all subscribers together
	Buckets       = 100_000
	WindowCalls   = 100_000
	MinBucket     = time.Millisecond
	MinInterval   = 10 * time.Millisecond
	MaxDuration   = 365 * 24 * time.Hour
	AskedSleep    = 5 * time.Minute // that an error's Retry-After can keep a circuit open
	MaxCount      = 1<<31 - 1
	ScopedResults = 100_000
)

// Bounds on a config file.
const (
	ConfigBytes = 16 << 20
	// ConfigItems bounds the lines, commas and starts of lists in a file, which decide how long it takes
	// to parse.
	ConfigItems = 1_000_000
	// ConfigDepth bounds the nesting of YAML.
	ConfigDepth = 100
	// ConfigExpandedBytes bounds a YAML file with its aliases expanded and each key spelled in full.
	ConfigExpandedBytes = 128 << 20
	// Placeholders and PlaceholderBytes bound the expansion of one value.
	Placeholders     = 200
	PlaceholderBytes = 4 << 10
	// ConfigProblems is how many errors, and how many warnings, are listed.
	ConfigProblems = 100
)

// Bounds on the request bodies that the proxy holds in memory so that it can retry. A request past
// either is still forwarded, once.
const (
	ReplayBytes      = 1 << 20
	TotalReplayBytes = 64 << 20
)

// Scrapes is how many requests for /metrics are served at once. More get 503.
const Scrapes = 32

// Bounds on a feed.
const (
	FeedClients  = 1_000
	MinFeedDelay = 100 * time.Millisecond
	MaxFeedDelay = 30 * time.Second
	FeedStall    = 5 * time.Second // that a client may take over 64 KB
)
