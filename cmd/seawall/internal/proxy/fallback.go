package proxy

import (
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/seawall-go/seawall/adapter/seawallhttp"
)

// fallsBack reports whether the route's fallback may answer the request. A 2xx would tell the client of a POST
// that its work was done.
func (x *exchange) fallsBack() bool {
	f, method := x.route.Fallback, x.in.Method
	safe := []string{http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, "QUERY"}
	return f != nil && x.protocol == plain && (f.Status >= http.StatusMultipleChoices || slices.Contains(safe, method) || slices.Contains(f.Methods, method))
}

// A fallbackBody marks a response as the fallback, and says why it was needed.
type fallbackBody struct {
	io.ReadCloser
	cause error
}

func (r *route) fallBack(_ *http.Request, cause error) (*http.Response, error) {
	f := r.Fallback
	header := http.Header{"Content-Length": {strconv.Itoa(len(f.Body))}, "Cache-Control": {"no-store"}}
	if f.Body != "" {
		header.Set("Content-Type", "text/plain; charset=utf-8")
	}
	if f.Status == http.StatusServiceUnavailable || f.Status == http.StatusTooManyRequests {
		header.Set("Retry-After", seawallhttp.RetryAfter(cause))
	}
	for name, value := range f.Headers {
		header.Set(name, value)
	}
	body := &fallbackBody{io.NopCloser(strings.NewReader(f.Body)), cause}
	return &http.Response{StatusCode: f.Status, Header: header, ContentLength: int64(len(f.Body)), Body: body}, nil
}

// causeOf is why the upstream's own answer is missing, or nil if resp is that answer.
func causeOf(resp *http.Response, err error) error {
	if err != nil {
		return err
	}
	if fallback, ok := resp.Body.(*fallbackBody); ok {
		return fallback.cause
	}
	return nil
}
