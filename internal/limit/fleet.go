package limit

// Bounds on a fleet.
const (
	FleetTargets       = 10_000
	FleetRecords       = 100_000 // live commands, bulkheads and collapsers, over all hosts
	FleetHostRecords   = 20_000  // the same, of one host
	FleetCommands      = 20_000  // different names among the live commands
	FleetSilentRecords = 50_000  // commands that are remembered in case their hosts return
	FleetRecordBytes   = 1 << 20 // one event of a feed, or one message
	FleetRecordObjects = 25_000  // JSON objects in one of those, since each may take 1 KB when decoded
	FleetTargetsBytes  = 4 << 20
	BucketBytes        = 16 << 20 // the overrides in NATS, if the account demands a limit

	// Only FleetLargeFeeds feeds at once may send events over FleetSmallRecordBytes.
	FleetLargeFeeds       = 100
	FleetSmallRecordBytes = 32 << 10
)

// Bounds on what the instances of a fleet share.
const (
	SharedCommands    = 1000      // names in one message
	ShareMessageBytes = 512 << 10 // room for that many of the longest names
	ShareGroupMembers = 1000      // in each of the 32 groups, the lost ones included
	NewsPerSecond     = 200       // messages about one command's outcomes, from the whole fleet
)
