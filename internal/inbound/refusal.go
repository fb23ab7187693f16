package inbound

import (
	"context"
	"errors"
	"net/http"
	"os"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
)

// Explain returns the HTTP status for a call that ended with err, and the kind of trouble. That is all a client is
// told, since err may hold names and addresses that are not its business.
func Explain(err error) (status int, why string) {
	late := errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded)
	switch {
	case errors.Is(err, seawall.ErrLimited):
		return http.StatusTooManyRequests, "rate limit reached"
	case IsShed(err):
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

// IsShed reports whether a call was refused on purpose, to limit load.
func IsShed(err error) bool {
	return errors.Is(err, seawall.ErrShed) || errors.Is(err, seawall.ErrRejected) || errors.Is(err, seawall.ErrLimited)
}

// RetryDelay returns the time until the circuit's next probe, or the rate limit's next turn, if err tells of one.
func RetryDelay(err error) (_ time.Duration, known bool) {
	if refusal, ok := errors.AsType[*breaker.Refusal](err); ok {
		return max(time.Until(refusal.NextProbe), 0), !refusal.NextProbe.IsZero()
	}
	var limited interface{ RetryAfter() time.Duration }
	if errors.As(err, &limited) {
		return max(limited.RetryAfter(), 0), true
	}
	return 0, false
}
