package health

import "time"

const (
	// WarningPercent is the share of lost or slow calls at which a command is in trouble.
	WarningPercent = 10
	// IncidentGap is how long trouble must stay away for its return to be a new incident.
	IncidentGap = 45 * time.Second
)

// An Incident is a period in which a command lost calls or was in trouble. Its slices are shared, and
// must not be changed.
type Incident struct {
	Command string
	// ReplicaOf names the service's command, if this one is for one of its replicas.
	ReplicaOf string
	// End is zero while the trouble lasts, and again if it returns within [IncidentGap].
	Start, End time.Time
	// Minor means that the command lost a few percent of its calls, and was never in trouble.
	Minor bool
	// Drill means that errors or delays were injected.
	Drill bool

	// Calls counts the calls that ended during it, Lost those that got no answer from the dependency, and
	// Fallbacks those that a fallback answered.
	Calls, Lost, Fallbacks uint64
	// Cause is the commonest error or, if errors do not explain it, another few words on what was wrong.
	Cause string
	// Causes are the commonest errors, in the order in which they first came.
	Causes []Cause
	// Operations are the operations and tenants that were failing, if the rest were served.
	Operations []string
	// Trips is how often the circuit opened.
	Trips int
	// Actions are what the circuit and the operators did, oldest first. A long list loses its middle.
	Actions []Action
}

// An Action is something that a circuit or an operator did.
type Action struct {
	Time time.Time
	// Text is a phrase, such as "circuit closed: 1 of 1 probes passed".
	Text string
}
