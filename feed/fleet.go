package feed

import "github.com/seawall-go/seawall/breaker"

// Hosts says how a merged command is spread over the hosts that report it.
type Hosts struct {
	Reporting int `json:"reporting"`
	// Open counts the hosts that are refusing calls: open, half-open or forced open.
	Open   int    `json:"open"`
	States States `json:"states"`
	// Odd lists the hosts that stand out from the others, oddest first.
	Odd []Host `json:"odd,omitempty"`
	// Worst is the host in most trouble, if any is in trouble. It need not stand out.
	Worst *Host `json:"worst,omitempty"`
	// Backlog is the part of Total that hosts had counted before the fleet saw them. History leaves it
	// out, so that a host which joins does not look like a burst of calls.
	Backlog Counts `json:"backlog,omitzero"`
}

// A Host is one host's part of a merged command.
type Host struct {
	Host string `json:"host"`
	// Why is what sets it apart from the others, if anything does: "state", "errors" or "latency".
	Why          string        `json:"why,omitempty"`
	State        breaker.State `json:"state"`
	Condition    Condition     `json:"condition,omitzero"`
	Rate         float64       `json:"rate,omitempty"`
	RateShare    float64       `json:"rate_share,omitempty"`
	LostPercent  float64       `json:"lost_percent,omitempty"`
	Calls        int64         `json:"calls"`
	ErrorPercent float64       `json:"error_percent"`
	P50          float64       `json:"p50"`
	P99          float64       `json:"p99"`
	// Approximate says that P50 and P99 are a Hystrix host's.
	Approximate bool `json:"approximate,omitempty"`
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
	// Address is where a fleet's own connection to NATS goes.
	Address string `json:"address,omitempty"`
	// State is "connecting", "up", "down", "silent" or "duplicate".
	State       string  `json:"state"`
	Since       int64   `json:"since"`
	Error       string  `json:"error,omitempty"`
	ReloadError string  `json:"reload_error,omitempty"`
	Skipped     Skipped `json:"skipped,omitzero"`
	// Via names the lower aggregator that reported this target, if the fleet does not read it itself.
	Via string `json:"via,omitempty"`
	// Failing names up to five commands that were [Down] on a lost target when it was last heard.
	Failing []string `json:"failing,omitempty"`
}

// Skipped counts what a fleet could not use.
type Skipped struct {
	Malformed uint64 `json:"malformed,omitempty"`
	Oversized uint64 `json:"oversized,omitempty"`
	Stalled   uint64 `json:"stalled,omitempty"`
	Repeated  uint64 `json:"repeated,omitempty"`
	OverLimit uint64 `json:"over_limit,omitempty"`
	// Dropped counts messages that came faster than the fleet could take them.
	Dropped uint64 `json:"dropped,omitempty"`
}
