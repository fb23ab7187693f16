package seawallhttp

import (
	"net/http"

	"github.com/seawall-go/seawall/internal/hop"
)

// setHopHeaders tells an internal server about the call. Any such headers that the request already has are
// dropped, since a proxy may have copied them from a stranger, or be about to pass them to one.
func setHopHeaders(out *http.Request, internal bool) {
	var want hop.Headers
	if internal {
		due, _ := out.Context().Deadline()
		want = hop.Outgoing(out.Context(), due)
	}
	if want == hopHeaders(out.Header) {
		return
	}
	if out.Header = out.Header.Clone(); out.Header == nil {
		out.Header = http.Header{}
	}
	for _, h := range [...][2]string{{hop.Priority, want.Priority}, {hop.Tenant, want.Tenant}, {hop.Timeout, want.Timeout}} {
		if delete(out.Header, h[0]); h[1] != "" {
			out.Header[h[0]] = []string{h[1]}
		}
	}
}

func hopHeaders(h http.Header) hop.Headers {
	if len(h) == 0 {
		return hop.Headers{}
	}
	return hop.Headers{Priority: first(h[hop.Priority]), Tenant: first(h[hop.Tenant]), Timeout: first(h[hop.Timeout])}
}

func first(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[0]
}
