package health

import (
	"math"
	"time"

	"github.com/seawall-go/seawall/bucket"
)

// A Tally is the part of the window that a breaker judges. It leaves out short-circuited, bad and
// canceled calls, and everything from an earlier generation.
type Tally struct {
	Calls  int64 // successes and errors
	Errors int64 // failures, timeouts and rejections
	Slow   int64
}

// ErrorPercent is the share of calls that were errors, from 0 to 100.
func (t Tally) ErrorPercent() float64 { return float64(100*t.Errors) / float64(max(t.Calls, 1)) }

// Load is the calls that hold a command's slots at one moment.
type Load struct {
	InFlight int
	// Parked counts those in flight that are not waiting for the dependency on a caller's behalf: they
	// have overrun, their caller has left, or they are waiting for the caller's own upload.
	Parked int
}

// A Snapshot is one command's health at one moment.
type Snapshot struct {
	Command string
	Time    time.Time
	// Generation is the newest seen in any record. A new generation starts Tally and Streak afresh.
	Generation uint32
	Tally
	// Streak counts the errors since the last success, however long ago that was.
	Streak int64
	Load

	// Rolling counts every event in the window, and Total every event ever.
	Rolling, Total bucket.Counts
	// Span is the time that Rolling covers, for working out rates: the window, less what the newest
	// bucket has still to run or the tracker is too young for, but one bucket at the least.
	Span time.Duration
	// Stale counts the failures and timeouts in Total that came from a generation already past.
	Stale uint64
	// SuccessTime and ErrorTime are the summed latencies of all successes and all errors ever. They
	// wrap around, so use only their differences.
	SuccessTime, ErrorTime time.Duration
	// Slowest is the longest success since the observer's previous snapshot.
	Slowest time.Duration

	Detail
}

// Detail is the part of a snapshot that takes longer to sum. An observer gets it only if its
// tracker's Config asks; everyone else always does.
type Detail struct {
	// MaxInFlight and MaxBulkheadInFlight are the highest concurrency in the window.
	MaxInFlight, MaxBulkheadInFlight int
	// Latency is in seconds, over the latency window.
	Latency bucket.Histogram
	// BatchSizes are the numbers of calls collapsed into each batch in the window.
	BatchSizes bucket.Histogram
}

// Percentile is the latency that p percent of calls did not exceed, or 0 if none was timed.
func (d Detail) Percentile(p float64) time.Duration {
	return time.Duration(math.Round(d.Latency.Percentile(p) * float64(time.Second)))
}

// A Bucket is a finished slice of a command's window. Slices in which nothing happened make none.
type Bucket struct {
	Command     string
	Start, End  time.Time
	Counts      bucket.Counts
	MaxInFlight int
}
