package inbound

import (
	"net/http"
	"strings"
	"time"

	"github.com/seawall-go/seawall/internal/hop"
)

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

// IsEventStream reports whether h is the header of a stream of server-sent events.
func IsEventStream(h http.Header) bool {
	const kind = "text/event-stream"
	value := hop.First(h["Content-Type"])
	return len(value) >= len(kind) && strings.EqualFold(value[:len(kind)], kind)
}

// NoteFailure adds to the headers of a failed response what its caller should know of the cause.
func NoteFailure(h http.Header, request *hop.Request) {
	shed, retried := request.Notes()
	if shed {
		h.Set(hop.Shed, "1")
	}
	if retried {
		h.Set(hop.Retried, "1")
	}
}
