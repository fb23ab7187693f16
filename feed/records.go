// Package feed holds the records of the native feed and of a fleet's messages, and makes them from an engine.
package feed

import (
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/bucket"
)

// Version is the version of the native feed's format, which docs/feeds.md describes. In all its
// records, times are Unix milliseconds, durations are seconds, and a limit of -1 is off.
const Version = 1

// A Report is all that a source knows at one moment. Each list is in order of name. A report that
// has been handed on is shared, and must not be changed.
type Report struct {
	Tick
	Commands   []Command   `json:"commands,omitempty"`
	Details    []Detail    `json:"details,omitempty"`
	Bulkheads  []Bulkhead  `json:"bulkheads,omitempty"`
	Collapsers []Collapser `json:"collapsers,omitempty"`
	Targets    []Target    `json:"targets,omitempty"`
	// Lapsed are a fleet's commands that no live host has. They hold only totals, so that no counter disappears.
	Lapsed []Command `json:"-"`
}

// Hello opens a connection.
type Hello struct {
	Version int `json:"version"`
	// Instance is new each time the source starts, as its totals are.
	Instance      string  `json:"instance"`
	Fleet         bool    `json:"fleet,omitempty"`
	Cluster       string  `json:"cluster,omitempty"`
	Interval      float64 `json:"interval"`
	HistoryStep   float64 `json:"history_step"`
	HistoryLength float64 `json:"history_length"`
}

// A Tick ends each batch of records, and describes the source itself.
type Tick struct {
	Time    int64   `json:"time"`
	Dropped uint64  `json:"dropped,omitempty"`
	Reloads Reloads `json:"reloads,omitzero"`
	// Hosts and Clusters are for fleets. Hosts counts those reporting in the chosen cluster.
	Hosts    int       `json:"hosts,omitempty"`
	Clusters []Cluster `json:"clusters,omitempty"`
}

// Reloads describes the reloads of a config file. Error is why the last was refused, if it was.
type Reloads struct {
	Applied uint64 `json:"applied,omitempty"`
	Refused uint64 `json:"refused,omitempty"`
	Last    int64  `json:"last,omitempty"`
	Error   string `json:"error,omitempty"`
}

// Removed says that the record of that event type and name is gone.
type Removed struct {
	Type string `json:"type"`
	Name string `json:"name"`
}

// A Command is the part of a command's status that changes with its calls.
type Command struct {
	Name    string `json:"name"`
	Group   string `json:"group,omitempty"`
	Defined int64  `json:"defined,omitempty"`

	State     breaker.State `json:"state"`
	Since     int64         `json:"since,omitempty"`
	Reason    Reason        `json:"reason,omitzero"`
	Trip      *Transition   `json:"trip,omitempty"`
	NextProbe int64         `json:"next_probe,omitempty"`
	RampShare float64       `json:"ramp_share,omitempty"` // 0 unless ramping
	Probes    Probes        `json:"probes,omitzero"`
	Entered   States        `json:"entered,omitzero"`

	Window         float64 `json:"window"`
	Calls          int64   `json:"calls,omitempty"`
	Errors         int64   `json:"errors,omitempty"`
	Slow           int64   `json:"slow,omitempty"`
	ErrorPercent   float64 `json:"error_percent,omitempty"`
	ErrorThreshold int     `json:"error_threshold"`
	Rate           float64 `json:"rate,omitempty"`
	Rolling        Counts  `json:"rolling,omitzero"`
	Total          Counts  `json:"total,omitzero"`

	Latency      Distribution     `json:"latency,omitzero"`
	TotalLatency bucket.Histogram `json:"total_latency,omitzero"`

	InFlight      int    `json:"in_flight,omitempty"`
	MaxInFlight   int    `json:"max_in_flight,omitempty"`
	Queued        int    `json:"queued,omitempty"`
	MaxConcurrent int    `json:"max_concurrent"`
	Limit         int    `json:"limit,omitempty"`
	Bulkhead      string `json:"bulkhead,omitempty"`
	// Collapsed counts the calls that were sent as the window's batches.
	Collapsed uint64 `json:"collapsed,omitempty"`

	Hosts *Hosts `json:"hosts,omitempty"` // nil unless merged
}

// A Detail is the part of a command's status that seldom changes.
type Detail struct {
	Name        string       `json:"name"`
	Settings    Settings     `json:"settings"`
	Transitions []Transition `json:"transitions,omitempty"`
}

// A Transition is a [breaker.Transition]. In a fleet it names the host.
type Transition struct {
	Time   int64         `json:"time"`
	From   breaker.State `json:"from"`
	To     breaker.State `json:"to"`
	Reason Reason        `json:"reason,omitzero"`
	Host   string        `json:"host,omitempty"`
}

// A Reason is a [breaker.Reason], with its phrase.
type Reason struct {
	Cause     breaker.Cause `json:"cause"`
	Text      string        `json:"text"`
	Count     int64         `json:"count,omitempty"`
	Of        int64         `json:"of,omitempty"`
	Threshold int64         `json:"threshold,omitempty"`
}

// Probes is [breaker.Probes].
type Probes struct {
	Passed    uint64 `json:"passed,omitempty"`
	Failed    uint64 `json:"failed,omitempty"`
	Abandoned uint64 `json:"abandoned,omitempty"`
}

// A Bulkhead is a limit that commands share, or a Hystrix thread pool.
type Bulkhead struct {
	Name          string  `json:"name"`
	MaxConcurrent int     `json:"max_concurrent"`
	Queue         int     `json:"queue"`
	InFlight      int     `json:"in_flight,omitempty"`
	MaxInFlight   int     `json:"max_in_flight,omitempty"`
	Queued        int     `json:"queued,omitempty"`
	Window        float64 `json:"window"`
	Executed      uint64  `json:"executed,omitempty"`
	Rejected      uint64  `json:"rejected,omitempty"`
	TotalExecuted uint64  `json:"total_executed,omitempty"`
	Hosts         int     `json:"hosts,omitempty"`
}

// A Collapser gathers calls into batches.
type Collapser struct {
	Name       string       `json:"name"`
	Command    string       `json:"command,omitempty"`
	Calls      uint64       `json:"calls,omitempty"`
	Batches    uint64       `json:"batches,omitempty"`
	CacheHits  uint64       `json:"cache_hits,omitempty"`
	Sizes      Distribution `json:"sizes,omitzero"`
	BatchSize  int          `json:"batch_size"`
	BatchDelay float64      `json:"batch_delay"`
	Cache      bool         `json:"cache,omitempty"`
	Hosts      int          `json:"hosts,omitempty"`
}

// Hosts says how a merged command is spread over the hosts that report it.
type Hosts struct {
	Reporting int `json:"reporting"`
	// Open counts the hosts that are refusing calls: open, half-open or forced open.
	Open   int       `json:"open"`
	States States    `json:"states"`
	Odd    []OddHost `json:"odd,omitempty"`
	// Backlog is the part of Total that hosts had counted before the fleet saw them. History leaves it
	// out, so that a host which joins does not look like a burst of calls.
	Backlog Counts `json:"backlog,omitzero"`
}

// An OddHost stands out from the others that report a command. Why is "state", "errors" or "latency".
type OddHost struct {
	Host         string        `json:"host"`
	Why          string        `json:"why"`
	State        breaker.State `json:"state"`
	Calls        int64         `json:"calls"`
	ErrorPercent float64       `json:"error_percent"`
	P50          float64       `json:"p50"`
	P99          float64       `json:"p99"`
}

// A Cluster is a named group of a fleet's hosts.
type Cluster struct {
	Name  string `json:"name"`
	Hosts int    `json:"hosts"`
}

// A Target is a feed that a fleet reads, or an instance that publishes to it.
type Target struct {
	Name    string `json:"name"`
	Cluster string `json:"cluster"`
	// Kind is "seawall", "hystrix", "turbine", "nats" or "dns", or empty before the first record.
	Kind string `json:"kind,omitempty"`
	// State is "connecting", "up", "down", "silent" or "duplicate".
	State       string  `json:"state"`
	Since       int64   `json:"since"`
	Error       string  `json:"error,omitempty"`
	ReloadError string  `json:"reload_error,omitempty"`
	Skipped     Skipped `json:"skipped,omitzero"`
}

// Skipped counts what a fleet could not use.
type Skipped struct {
	Malformed uint64 `json:"malformed,omitempty"`
	Oversized uint64 `json:"oversized,omitempty"`
	Stalled   uint64 `json:"stalled,omitempty"`
	Repeated  uint64 `json:"repeated,omitempty"`
	OverLimit uint64 `json:"over_limit,omitempty"`
}
