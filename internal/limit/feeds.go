package limit

import "time"

// Bounds on a feed.
const (
	FeedClients  = 1_000
	MinFeedDelay = 100 * time.Millisecond
	MaxFeedDelay = 30 * time.Second
	FeedStall    = 10 * time.Second // that a client may take over 64 KB
)

// Bounds on a fleet.
const (
	FleetHosts        = 10_000
	FleetRecords      = 200_000 // commands of all reporting hosts; as many of silent ones are remembered
	FleetRecordBytes  = 1 << 20
	FleetTargetsBytes = 4 << 20
)
