package limit

// Bounds on what each limit keeps, to decide which calls wait and which are refused.
const (
	// IdleTenants is how many tenants it remembers, beside those with a call running or waiting.
	IdleTenants = 1_000
	// Waiters is how many calls may wait when no Queue says so.
	Waiters = 10_000
)
