package limit

import "time"

// Bounds on the controls.
const (
	NoteBytes     = 500
	OverrideBytes = 16 << 10 // the body of a request that sets one
	TokenBytes    = 4 << 10
)

// Bounds on the scrapes of /metrics, beside their number.
const (
	ScrapeTime = 2 * time.Minute
	// ScrapedCommands bounds the reports that scrapes hold. Past it, no more than two are held.
	ScrapedCommands = 100_000
)
