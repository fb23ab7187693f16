package limit

import "time"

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
