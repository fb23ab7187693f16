package limit

import "time"

// Bounds on the request bodies that the proxy holds in memory so that it can retry. A request past
// either is still forwarded, once.
const (
	ReplayBytes      = 1 << 20
	TotalReplayBytes = 64 << 20
)

// Bounds on how long a client may keep a server waiting.
const (
	// WriteStall is how long a client may read nothing of an answer before it is cut off.
	WriteStall = time.Minute
	// A client that falls SlowClientLag behind a pace of SlowClientRate bytes a second is slow. It is cut
	// off when another client needs its bulkhead slot or file descriptor.
	SlowClientRate = 1000
	SlowClientLag  = 500 * time.Millisecond
)

// Bounds on an HTTP/2 connection: the requests that a client may have open, and the bytes of a body that wait
// in the proxy for the other side to read them.
const (
	Streams     = 1000
	StreamBytes = 256 << 10
)

// OutboundHosts is how many hosts a transport remembers the connections of, such as how long they may be idle.
// Past it, it forgets them all and learns again.
const OutboundHosts = 4096
