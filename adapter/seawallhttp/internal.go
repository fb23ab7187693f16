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
	if want == hop.Read(out.Header) {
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
