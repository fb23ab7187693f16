package limit

// Bounds on the request bodies that the proxy holds in memory so that it can retry. A request past
// either is still forwarded, once.
const (
	ReplayBytes      = 1 << 20
	TotalReplayBytes = 64 << 20
)
