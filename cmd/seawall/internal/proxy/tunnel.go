package proxy

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
)

// tunnel joins the client to an upstream that has agreed to switch protocols.
func (x *exchange) tunnel(resp *http.Response) {
	defer resp.Body.Close()
	x.body.Keep()
	x.w.Header().Del("Connection") // of a server that is shutting down
	joiner := httputil.ReverseProxy{
		Rewrite:      func(*httputil.ProxyRequest) {},
		Transport:    sentTransport{resp},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) { x.refuse(err) },
	}
	joiner.ServeHTTP(tunnelWriter{x.w, resp}, x.in)
}

// A sentTransport is a transport whose request has been sent already.
type sentTransport struct{ resp *http.Response }

func (t sentTransport) RoundTrip(*http.Request) (*http.Response, error) { return t.resp, nil }

// A tunnelWriter passes on what the client sent ahead of the switch, which ReverseProxy would drop.
type tunnelWriter struct {
	http.ResponseWriter
	resp *http.Response
}

func (w tunnelWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffer, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if upstream, ok := w.resp.Body.(io.Writer); ok && err == nil {
		_, _ = io.CopyN(upstream, buffer, int64(buffer.Reader.Buffered())) // if it fails, so does the tunnel
	}
	return conn, buffer, err
}
