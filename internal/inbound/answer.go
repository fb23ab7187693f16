package inbound

import "time"

// StallTime is how long a caller must have waited for more of an answer before it left, for that to be
// evidence. It is just under a second, which is a common timeout.
const StallTime = 900 * time.Millisecond

// An Answer is the body of a response from the HTTP transport, as the proxy sees it.
type Answer interface {
	// ExpectProgress holds back the call's outcome if the body stalls at its start. By itself the transport does so
	// only for a body of declared length, since it would never give up on one.
	ExpectProgress()
	// GiveUp makes the call a timeout, if its outcome is still held. The body must be closed as well.
	GiveUp(err error, pause time.Duration)
}
