package seawallhttp

import (
	"net/http"
	"strconv"
	"time"

	"github.com/seawall-go/seawall/internal/hop"
	"github.com/seawall-go/seawall/internal/inbound"
)

// WriteError answers a request whose call ended with err, as the middleware does: 503 for an open circuit
// or a full bulkhead and 429 for a rate limit, both with Retry-After, 504 for a timeout, 400 for a bad
// request, and otherwise 502. It tells the client only the kind of trouble, since err may hold names and
// addresses that are not the client's business.
func WriteError(w http.ResponseWriter, err error) {
	code, why := inbound.Explain(err)
	if code == http.StatusServiceUnavailable || code == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", RetryAfter(err))
	}
	if inbound.IsShed(err) {
		w.Header().Set(hop.Shed, "1")
	}
	w.Header().Set("Cache-Control", "no-store")
	http.Error(w, http.StatusText(code)+": "+why, code)
}

// RetryAfter is that header's value for a call that ended with err: the seconds until the circuit's next
// probe or the rate limit's next turn, rounded up, and at least 1.
func RetryAfter(err error) string {
	wait, _ := inbound.RetryDelay(err)
	return strconv.FormatInt(int64((max(wait, time.Second)+time.Second-1)/time.Second), 10)
}
