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
	// TroubleSince is when the present spell of lost calls began. A spell ends when the window holds no
	// lost call, and this is then zero.
	TroubleSince time.Time

	Flow Flow
	Detail
}

// Flow is for observers that follow single calls rather than the window, as the adaptive policy does. Its
// totals can wrap around, so use only their differences.
type Flow struct {
	Started uint32
	// Answers are successes and bad requests. AnswerLoad sums the concurrency that each of them met.
	Answers, AnswerLoad uint64
	// Errors are failures and timeouts, but not those of a generation already past.
	Errors                uint64
	AnswerTime, ErrorTime time.Duration
	// Slowest and Peak are the highest latency and concurrency of an answer since the observer's last snapshot.
	Slowest time.Duration
	Peak    int32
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
	// Causes are the commonest reasons for which calls were lost lately, commonest first.
	Causes []Cause
}

// A Cause is one reason for which calls were lost.
type Cause struct {
	// Text is safe to show outside the process, such as "connection refused" or "HTTP 503".
	Text        string
	Count       uint64
	First, Last time.Time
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
