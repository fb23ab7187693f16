package limit

// Bounds on the replicas of one service.
const (
	Replicas = 1_000
	// Failovers is how many replicas one attempt may find unreachable before it gives up.
	Failovers = 16
)
