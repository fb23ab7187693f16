package proxy

import (
	"bytes"
	"io"
	"net/http"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallhttp"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/internal/serving"
)

// serveUpload forwards a request that has a body. The body streams through, unless a retry could need
// it again.
func (p *Proxy) serveUpload(route *route, w http.ResponseWriter, r *http.Request) {
	in, size, settings := *r, r.ContentLength, route.command.Settings()
	replay := settings.Attempts > 1 && size > 0 && size <= limit.ReplayBytes && seawallhttp.Idempotent(r)
	if !replay || !p.replays.TryAcquire(size) {
		in.Body = serving.NewBody(w, r.Body)
		defer in.Body.Close()
		route.ServeHTTP(w, &in)
		return
	}

	defer p.replays.Release(size)
	data, err := readBody(w, r, settings.Timeout)
	if err != nil {
		serving.Refuse(w, seawall.BadRequest(err))
		return
	}
	in.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }
	in.Body, _ = in.GetBody()
	route.ServeHTTP(w, &in)
}

// readBody gives up if the client sends nothing for a whole timeout.
func readBody(w http.ResponseWriter, r *http.Request, timeout time.Duration) ([]byte, error) {
	conn, data := http.NewResponseController(w), make([]byte, r.ContentLength)
	for rest := data; len(rest) > 0; {
		if timeout != seawall.Off {
			_ = conn.SetReadDeadline(time.Now().Add(timeout)) // the proxy's own server supports it
		}
		n, err := io.ReadAtLeast(r.Body, rest, 1)
		if err != nil {
			return nil, err
		}
		rest = rest[n:]
	}
	return data, conn.SetReadDeadline(time.Time{})
}
