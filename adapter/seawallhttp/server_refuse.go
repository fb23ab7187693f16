package seawallhttp

import (
	"context"
	"errors"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/internal/hop"
)

// WriteError answers a request whose call ended with err, as the middleware does: 503 for an open circuit
// or a full bulkhead and 429 for a rate limit, both with Retry-After, 504 for a timeout, 400 for a bad
// request, and otherwise 502. It tells the client only the kind of trouble, since err may hold names and
// addresses that are not the client's business.
func WriteError(w http.ResponseWriter, err error) {
	code, why := explain(err)
	if code == http.StatusServiceUnavailable || code == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", RetryAfter(err))
	}
	if errors.Is(err, seawall.ErrLimited) || errors.Is(err, seawall.ErrShed) || errors.Is(err, seawall.ErrRejected) {
		w.Header().Set(hop.Shed, "1")
	}
	w.Header().Set("Cache-Control", "no-store")
	http.Error(w, http.StatusText(code)+": "+why, code)
}

func explain(err error) (code int, why string) {
	late := errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded)
	switch {
	case errors.Is(err, seawall.ErrLimited):
		return http.StatusTooManyRequests, "rate limit reached"
	case errors.Is(err, seawall.ErrShed), errors.Is(err, seawall.ErrRejected):
		return http.StatusServiceUnavailable, "too many requests in flight"
	case errors.Is(err, seawall.ErrOpen):
		return http.StatusServiceUnavailable, "circuit open"
	case errors.Is(err, seawall.ErrInjected):
		return http.StatusServiceUnavailable, "error injected by a drill"
	case seawall.IsBadRequest(err) && !errors.Is(err, seawall.ErrTimeout):
		if late {
			return http.StatusRequestTimeout, "the request's body stopped coming"
		}
		return http.StatusBadRequest, "the request is broken"
	case late:
		return http.StatusGatewayTimeout, "no answer in time"
	case errors.Is(err, context.Canceled):
		return http.StatusServiceUnavailable, "request canceled"
	default:
		return http.StatusBadGateway, "no answer from the upstream"
	}
}

// RetryAfter is that header's value for a call that ended with err: the seconds until the circuit's next
// probe or the rate limit's next turn, rounded up, and at least 1.
func RetryAfter(err error) string {
	type limited interface {
		error
		RetryAfter() time.Duration
	}
	wait := time.Second
	if refusal, ok := errors.AsType[*breaker.Refusal](err); ok {
		wait = max(wait, time.Until(refusal.NextProbe))
	} else if refusal, ok := errors.AsType[limited](err); ok {
		wait = max(wait, refusal.RetryAfter())
	}
	return strconv.FormatInt(int64((wait+time.Second-1)/time.Second), 10)
}
