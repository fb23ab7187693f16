package limit

import "time"

// Bounds on a feed.
const (
	FeedClients  = 1_000
	MinFeedDelay = 100 * time.Millisecond
	MaxFeedDelay = 30 * time.Second
	FeedStall    = 5 * time.Second // that a client may take over 64 KB
)

// Bounds on a fleet.
const (
	FleetTargets       = 10_000
	FleetRecords       = 250_000 // live commands, bulkheads and collapsers, over all hosts
	FleetHostRecords   = 50_000  // the same, of one host
	FleetSilentRecords = 50_000  // commands that are remembered in case their hosts return
	FleetRecordBytes   = 1 << 20 // one event of a feed, or one message
	FleetTargetsBytes  = 4 << 20
)
