package limit

import "time"

// Bounds on each of the dashboard's paths.
const (
	FeedClients  = 1_000
	MinFeedDelay = 100 * time.Millisecond
	MaxFeedDelay = 30 * time.Second
	FeedStall    = 5 * time.Second // that a client may take over 64 KB
	// FeedWrite is how long a client may take over one tick of a feed, or one whole response.
	FeedWrite = 2 * time.Minute
	// FeedBacklogBytes bounds the encoded ticks that slow clients keep in memory. The two newest are always kept.
	FeedBacklogBytes = 128 << 20
	// PageCommands is how many commands a page may ask for in full, which is more than fit on a screen.
	PageCommands = 400
)

// Bounds on the controls.
const (
	NoteBytes     = 500
	OverrideBytes = 16 << 10 // the body of a request that sets one
	TokenBytes    = 4 << 10
)

// Bounds on the scrapes of /metrics.
const (
	Scrapes    = 32 // at once
	ScrapeTime = 2 * time.Minute
	// ScrapedCommands bounds the reports that scrapes hold. Past it, no more than two are held.
	ScrapedCommands = 100_000
)
