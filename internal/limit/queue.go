package limit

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
