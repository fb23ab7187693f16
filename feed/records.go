package feed

// Version is the version of the format. It changes only when the meaning of a field does.
const Version = 1

// A Report is all that a source knows at one moment. Each list is in order of name or ID. A report that
// has been handed on is shared, and must not be changed.
type Report struct {
	Tick
	Commands   []Command   `json:"commands,omitempty"`
	Details    []Detail    `json:"details,omitempty"`
	Bulkheads  []Bulkhead  `json:"bulkheads,omitempty"`
	Collapsers []Collapser `json:"collapsers,omitempty"`
	Targets    []Target    `json:"targets,omitempty"`
	Incidents  []Incident  `json:"incidents,omitempty"`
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
	Time        int64   `json:"time"`
	Dropped     uint64  `json:"dropped,omitempty"`
	Subscribers int     `json:"subscribers,omitempty"`
	Reloads     Reloads `json:"reloads,omitzero"`
	// Hosts and Clusters are for fleets. Hosts counts those reporting in the chosen cluster.
	Hosts    int       `json:"hosts,omitempty"`
	Clusters []Cluster `json:"clusters,omitempty"`
	// TargetsError is why a fleet refused the last edit of its list of targets, if it did.
	TargetsError string `json:"targets_error,omitempty"`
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
