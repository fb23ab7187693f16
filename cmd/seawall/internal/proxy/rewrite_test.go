package proxy_test

import (
	"io"
	"net/http"
	"strings"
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

func TestAnEscapedSlashStaysEscapedAfterTwoSlashes(t *testing.T) {
	r := start(t, seawall.Config{}, echoTarget)
	_, got := r.send("GET //a%2Fb|c", "")
	assert.Equal(t, "//a%2Fb%7Cc", got)
}

func TestARedirectStaysBehindTheProxyHoweverItNamesTheUpstream(t *testing.T) {
	r := start(t, seawall.Config{}, func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Location", req.Header.Get("To"))
		w.WriteHeader(http.StatusFound)
	})
	port := r.upstream.URL[strings.LastIndex(r.upstream.URL, ":"):]
	for location, want := range map[string]string{
		"//127.0.0.1" + port + "/a": "/a", "https://localhost" + port + "/a": "/a", "https://public.test" + port + "/a": "/a",
		"https://public.test/a": "https://public.test/a", "https://localhost:1/a": "https://localhost:1/a", "//cdn.test/a": "//cdn.test/a",
	} {
		resp, _ := r.send("GET /", "", "To: "+location, "X-Forwarded-Proto: https", "X-Forwarded-Host: public.test")
		assert.Equal(t, want, resp.Header.Get("Location"), location)
	}
}

func TestBytesThatComeWithAnUpgradeReachTheUpstream(t *testing.T) {
	r := start(t, seawall.Config{}, func(w http.ResponseWriter, _ *http.Request) {
		conn := hijack(w, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
		defer conn.Close()
		_, _ = io.CopyN(conn, conn, 5)
	})
	c := r.dial()
	c.begin("GET /", "early", "Connection: Upgrade", "Upgrade: echo")
	c.write("later")
	assert.Equal(t, "early", readAll(t, io.LimitReader(c.reader, 5)))
}
