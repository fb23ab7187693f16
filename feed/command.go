package feed

import (
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/health"
)

// A Command is the part of a command's status that changes with its calls.
type Command struct {
	Name    string `json:"name"`
	Group   string `json:"group,omitempty"`
	Defined int64  `json:"defined,omitempty"`
	// ReplicaOf names the service's command, if this one is for one of its replicas.
	ReplicaOf string `json:"replica_of,omitempty"`
	// EvenShare is the mean number of calls that its service's replicas have had in the window, or still have. It is 0
	// until the replica has been in service for a whole window.
	EvenShare uint64 `json:"even_share,omitempty"`

	// Condition, Offered, Lost, LostPercent and TimeoutAdvice follow from the other fields: see [Command.Assess].
	Condition Condition `json:"condition,omitzero"`
	// Offered counts the calls that callers made in the window. A call counts once, however many attempts it took.
	Offered uint64 `json:"offered,omitempty"`
	// Lost counts those that got no answer from the dependency: they failed, timed out, or were refused or canceled.
	Lost          uint64        `json:"lost,omitempty"`
	LostPercent   float64       `json:"lost_percent,omitempty"`
	TimeoutAdvice TimeoutAdvice `json:"timeout_advice,omitzero"`
	// RecentOffered and RecentLost are the same counts for about the last two seconds.
	RecentOffered uint64 `json:"recent_offered,omitempty"`
	RecentLost    uint64 `json:"recent_lost,omitempty"`
	// TroubleSince is when the present incident began, or the losses that may become one.
	TroubleSince int64 `json:"trouble_since,omitempty"`
	// Causes are the recent errors, commonest first.
	Causes []Cause `json:"causes,omitempty"`
	// Cause is the commonest in the window or, while the circuit is open, that of the trip or the last failed probe.
	Cause string `json:"cause,omitempty"`
	// Drill says that errors or delays are being injected, or were in the window.
	Drill bool `json:"drill,omitempty"`
	// Overrides are those in force, oldest first.
	Overrides []Override `json:"overrides,omitempty"`

	State     breaker.State `json:"state"`
	Since     int64         `json:"since,omitempty"`
	Reason    Reason        `json:"reason,omitzero"`
	Trip      *Transition   `json:"trip,omitempty"`
	NextProbe int64         `json:"next_probe,omitempty"`
	RampShare float64       `json:"ramp_share,omitempty"` // 0 unless ramping
	Probes    Probes        `json:"probes,omitzero"`
	Entered   States        `json:"entered,omitzero"`

	// NoCircuit marks a server's route that has not been given a circuit. Its State is closed.
	NoCircuit bool `json:"no_circuit,omitempty"`
	// CutOff names the operations and tenants that an open circuit refuses. If it is empty, all calls are refused.
	CutOff []string `json:"cut_off,omitempty"`

	// Calls, Errors and Slow are what the breaker judges. It needs MinCalls of them to open on a share.
	Window         float64 `json:"window"`
	Calls          int64   `json:"calls,omitempty"`
	Errors         int64   `json:"errors,omitempty"`
	Slow           int64   `json:"slow,omitempty"`
	ErrorPercent   float64 `json:"error_percent,omitempty"`
	ErrorThreshold int     `json:"error_threshold"`
	MinCalls       int     `json:"min_calls,omitempty"`
	Rate           float64 `json:"rate,omitempty"`
	Rolling        Counts  `json:"rolling,omitzero"`
	Total          Counts  `json:"total,omitzero"`
	// Shed counts the window's attempts that were rejected or shed, by priority, and TotalShed all such ever.
	Shed      health.Priorities `json:"shed,omitzero"`
	TotalShed health.Priorities `json:"total_shed,omitzero"`
	// Excused counts the window's rejections and local trouble that the breaker left out of Calls and Errors.
	Excused uint64 `json:"excused,omitempty"`
	// Estimated says that some of Total was worked out from a Hystrix host's rolling counts.
	Estimated bool `json:"estimated,omitempty"`

	Latency       Distribution     `json:"latency,omitzero"`
	LatencyWindow float64          `json:"latency_window,omitempty"`
	TotalLatency  bucket.Histogram `json:"total_latency,omitzero"`
	// UsualTail is what 99% of the last thousand or so successes took at most, and at least 50 ms.
	UsualTail float64 `json:"usual_tail,omitempty"`
	Timeout   float64 `json:"timeout,omitempty"` // 0 if there is none

	InFlight      int     `json:"in_flight,omitempty"`
	MaxInFlight   int     `json:"max_in_flight,omitempty"`
	Queued        int     `json:"queued,omitempty"`
	MaxConcurrent int     `json:"max_concurrent"`
	Limit         int     `json:"limit,omitempty"`
	RateLimit     float64 `json:"rate_limit,omitempty"` // 0 if there is none
	Bulkhead      string  `json:"bulkhead,omitempty"`
	// FleetRate is the limit of all instances together, and RateShare the calls a second of it that this one has.
	FleetRate float64 `json:"fleet_rate,omitempty"`
	RateShare float64 `json:"rate_share,omitempty"`
	// Stuck counts the calls in flight that have had no answer for far longer than usual.
	Stuck int `json:"stuck,omitempty"`
	// Streams counts the answers that have begun and not ended, and StreamsEnded those that ended in the window.
	Streams      int    `json:"streams,omitempty"`
	StreamsEnded uint64 `json:"streams_ended,omitempty"`
	MaxStreams   int    `json:"max_streams,omitempty"` // 0 if there is no limit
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
	Causes []Cause       `json:"causes,omitempty"`
	CutOff []string      `json:"cut_off,omitempty"`
	Host   string        `json:"host,omitempty"`
}

// A Cause is one kind of error, described in words that are safe to show, such as "connection refused".
type Cause struct {
	Text  string `json:"text"`
	Count uint64 `json:"count"`
	First int64  `json:"first"`
	Last  int64  `json:"last"`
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
