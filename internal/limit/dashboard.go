package limit

import "time"

// Bounds on each of the dashboard's paths, beside FeedClients and FeedStall.
const (
	// FeedWrite is how long a client may take over one tick of a feed, or one whole response.
	FeedWrite = 2 * time.Minute
	// FeedBacklogBytes bounds the encoded ticks that slow clients keep in memory. The two newest are always kept.
	FeedBacklogBytes = 128 << 20
	// FeedRemovals is how many removed records of each type the native feed remembers for slow clients.
	FeedRemovals = 10_000
	// PageCommands is how many commands a page may ask for in full, which is more than fit on a screen.
	PageCommands = 400
)
