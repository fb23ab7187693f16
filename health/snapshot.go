package health

import (
	"math"
	"time"

	"github.com/seawall-go/seawall/bucket"
)

// A Snapshot is one command's health at one moment.
type Snapshot struct {
	Command string
	Time    time.Time
	Tally
	// Streak counts the errors since the last success, however long ago that was.
	Streak int64
	Load

	// Rolling counts every event in the window, and Total every event ever.
	Rolling, Total bucket.Counts
	// Span is the time that Rolling covers, for working out rates. It leaves out the rest of the newest
	// bucket, and any time before the command was defined, but is at least one bucket.
	Span time.Duration
	// StreamsEnded counts the outcomes in Rolling that were the ends of streams.
	StreamsEnded uint64
	// Shed counts the attempts in the window that were rejected or shed, by priority, and TotalShed all such ever.
	Shed, TotalShed Priorities
	// RecentCalls and RecentLost are [Offered] and [bucket.Counts.Lost] over the last two
	// seconds or two buckets, whichever is longer.
	RecentCalls, RecentLost uint64
	// Stuck counts the calls in flight that have piled up with no answer for far longer than usual.
	Stuck int
	// TroubleSince is the start of the present [Incident], or of the losses that may become one.
	TroubleSince time.Time
	// Causes are the reasons for which calls were lost in the last minute or so, commonest first.
	Causes []Cause
	// Cause is the commonest in the window.
	Cause string

	// MaxInFlight and MaxBulkheadInFlight are the highest concurrency in the window.
	MaxInFlight, MaxBulkheadInFlight int
	// Latency is in seconds, over the latency window.
	Latency bucket.Histogram
	// UsualTail is a latency that 99% of the last thousand or so successes stayed under, however long ago
	// they were, leaving out time in a queue. It is at least 50 ms, or 0 if there has been no success.
	UsualTail time.Duration
	// BatchSizes are the numbers of calls collapsed into each batch in the window.
	BatchSizes bucket.Histogram
}

// Percentile is the latency that p percent of calls did not exceed, or 0 if none was timed.
func (s Snapshot) Percentile(p float64) time.Duration {
	return time.Duration(math.Round(s.Latency.Percentile(p) * float64(time.Second)))
}

// A Tally is the calls that a breaker judges: the successes and errors in its window, since the circuit
// last closed. It leaves out the errors that were excused.
type Tally struct {
	Calls, Errors, Slow int64
}

// ErrorPercent is the share of calls that were errors, from 0 to 100.
func (t Tally) ErrorPercent() float64 { return float64(100*t.Errors) / float64(max(t.Calls, 1)) }

// Load is the calls that a command has under way at one moment.
type Load struct {
	InFlight int
	// Parked counts those in flight that are not waiting for the dependency on a caller's behalf:
	// their caller has left, or they are waiting for the caller's own upload.
	Parked int
	// Streams counts the answers that have begun and not ended. They are not in flight, and hold no slot.
	Streams int
}

// A Bucket is a finished slice of a command's window. Slices in which nothing happened make none.
type Bucket struct {
	Command     string
	Start, End  time.Time
	Counts      bucket.Counts
	MaxInFlight int
}

// A Cause is one reason for which calls were lost.
type Cause struct {
	// Text is safe to show outside the process, such as "connection refused" or "HTTP 503".
	Text string
	// Count is how often it came, from First to Last.
	Count       uint64
	First, Last time.Time
}

// Windows are the shapes of a command's rolling windows.
type Windows struct {
	// Window is how far back the counts go, in Buckets steps.
	Window  time.Duration
	Buckets int
	// WindowCalls, if positive, makes the tally that many of the latest calls, in place of those in Window.
	WindowCalls int
	// LatencyWindow and LatencyBuckets are the same for latencies. If the first is negative, none are kept.
	LatencyWindow  time.Duration
	LatencyBuckets int
}
