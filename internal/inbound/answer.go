package inbound

import "time"

// StallTime is how long a caller must have waited for more of an answer before it left, for that to be
// evidence. It is just under a second, which is a common timeout.
const StallTime = 900 * time.Millisecond

// An Answer is the body of a response from the HTTP transport, as the proxy sees it.
type Answer interface {
	// GiveUp ends the call as a timeout. The body must be closed as well.
	GiveUp()
}

// A Judged is a body that the proxy gives a response whose status says nothing, as in gRPC.
type Judged interface {
	// Failure is what the response's headers mean to the command, or nil.
	Failure() error
}
