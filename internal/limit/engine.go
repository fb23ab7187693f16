// Package limit states every bound on what Seawall accepts. It has a file for each section of docs/limits.md.
package limit

import "time"

// Bounds on an engine.
const (
	NameBytes     = 256
	CauseBytes    = 120
	Commands      = 100_000
	DefaultKeys   = 1_000
	Subscribers   = 1_000
	QueuedBytes   = 128 << 20 // of values waiting for all subscribers together
	Buckets       = 100_000
	WindowCalls   = 100_000
	MinBucket     = time.Millisecond
	MinInterval   = 10 * time.Millisecond
	MaxDuration   = 365 * 24 * time.Hour
	AskedSleep    = 5 * time.Minute // that an error's Retry-After can keep a circuit open
	MaxCount      = 1<<31 - 1
	ScopedResults = 100_000
)

// Bounds on operations and tenants.
const (
	// OperationLabels is how many labels of an operation count. Calls that differ only in later ones share a fate.
	OperationLabels = 8
	// LabelBytes is how much of one label, or of a tenant, is shown.
	LabelBytes = 120
	// PartsShown is how many of the parts that are cut off a status or a transition names.
	PartsShown = 8
	// Parts is how many operations, tenants and groups of them a command remembers while it has errors. It
	// forgets those that were called least lately.
	Parts = 4096
	// StatementBytes is how much of an SQL statement is read to make its label.
	StatementBytes = 4 << 10
)

// Bounds on what each limit keeps, to decide which calls wait and which are refused.
const (
	// IdleTenants is how many tenants it remembers, beside those with a call running or waiting.
	IdleTenants = 1_000
	// LimitedOperations is how many of a command's operations have a usual latency of their own, under the
	// adaptive limit. The rest share one.
	LimitedOperations = 64
	// Waiters is how many calls may wait when no Queue says so.
	Waiters = 10_000
)

// Bounds on the replicas of one service.
const (
	Replicas = 1_000
	// Failovers is how many replicas one attempt may find unreachable before it gives up.
	Failovers = 16
)

// Bounds on the record of incidents.
const (
	// IncidentAge is how long an incident is kept after it ends.
	IncidentAge = 24 * time.Hour
	// Incidents is how many an engine keeps, and how many a fleet shows.
	Incidents = 1_000
	// FleetIncidents is how many of its hosts' incidents a fleet keeps.
	FleetIncidents = 20_000
	// IncidentNames bounds each of an incident's lists of operations, replicas and hosts.
	IncidentNames = 8
	// IncidentActions bounds its list of what the circuit and the operators did.
	IncidentActions = 16
)
