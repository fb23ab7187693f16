package proxy_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
)

// HTTP/2 can carry a space, which in HTTP/1 would end the target and let the client write the rest of the line.
func TestATargetWithASpaceNeverReachesTheUpstream(t *testing.T) {
	r := start(t, seawall.Config{}, echoTarget)
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	defer transport.CloseIdleConnections()
	for _, target := range []string{"/a HTTP/1.0", "/a?b c"} {
		req, err := http.NewRequest(http.MethodGet, r.front.URL, nil)
		require.NoError(t, err)
		req.URL.Opaque = target
		resp, err := transport.RoundTrip(req)
		require.NoError(t, err)
		assert.Equal(t, "Bad Request: the path or query has a space\n", readAll(t, resp.Body))
	}
}

func TestAFragmentDoesNotHideAClimb(t *testing.T) {
	r := start(t, seawall.Config{}, echoTarget, "name: all, prefix: /public, upstream: http://UPSTREAM")
	assert.Equal(t, 400, r.status("GET /public/..#a", ""))
}
