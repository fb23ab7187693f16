package proxy

import (
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallhttp"
	"github.com/seawall-go/seawall/config"
	"github.com/seawall-go/seawall/internal/serving"
)

// flushInterval is how long part of a response of known length may wait for the rest. Event streams
// and chunked responses never wait.
const flushInterval = 20 * time.Millisecond

// A route forwards requests to one upstream, through one command.
type route struct {
	place
	strip    bool
	upstream *url.URL
	base     string // the upstream's escaped path, with no final slash
	fallback *config.Response
	command  *seawall.Command
	reverse  httputil.ReverseProxy
	proxy    *Proxy
	logged   atomic.Int64 // the second in which an error was last logged
}

// newRoute defines a command for the route, unless it is given one.
func (p *Proxy) newRoute(from config.Route, command *seawall.Command) (_ *route, err error) {
	if command == nil {
		if command, err = p.engine.Define(from.Name, p.own); err != nil {
			return nil, err
		}
	}
	prefix, err := url.PathUnescape(from.Prefix)
	if err != nil {
		prefix = from.Prefix // its percent sign means itself
	}
	r := &route{
		place: place{from.Host, strings.TrimSuffix(prefix, "/")}, strip: from.StripPrefix,
		upstream: from.Upstream, base: strings.TrimSuffix(from.Upstream.EscapedPath(), "/"),
		fallback: from.Fallback, command: command, proxy: p,
	}
	options := &seawallhttp.TransportOptions{Base: p.transport, Command: command}
	if r.fallback != nil {
		options.Fallback = r.fallBack
	}
	transport, err := seawallhttp.NewTransport(p.engine, options)
	r.reverse = httputil.ReverseProxy{
		Rewrite: r.rewrite, Transport: transport, ModifyResponse: r.prepare, ErrorHandler: r.refuse,
		FlushInterval: flushInterval, BufferPool: &p.buffers,
		ErrorLog: slog.NewLogLogger(p.engine.Logger().With("command", from.Name).Handler(), slog.LevelWarn),
	}
	return r, err
}

// confined reports whether the route exposes only a part of its upstream.
func (r *route) confined() bool { return r.prefix != "" || r.base != "" }

func (r *route) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	w.Header()["Content-Type"] = nil // or net/http would guess one where the upstream gave none
	r.reverse.ServeHTTP(w, req)
}

// prepare sees each response before the client does.
func (r *route) prepare(resp *http.Response) error {
	if body, ok := resp.Request.Body.(*serving.Body); ok && !body.Complete() && resp.StatusCode != http.StatusSwitchingProtocols {
		// To keep the connection, net/http would first read the rest of the upload and throw it away.
		resp.Header.Set("Connection", "close")
	}
	if location, ok := r.relocate(resp.Header.Get("Location")); ok {
		resp.Header.Set("Location", location)
	}
	if strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream") {
		go r.closeOnDrain(resp.Body, resp.Request.Context().Done())
	}
	return nil
}

func (r *route) closeOnDrain(stream io.Closer, done <-chan struct{}) {
	select {
	case <-r.proxy.draining:
		stream.Close()
	case <-done:
	}
}

func (r *route) fallBack(_ *http.Request, cause error) (*http.Response, error) {
	r.logError(cause)
	f := r.fallback
	header := http.Header{"Content-Length": {strconv.Itoa(len(f.Body))}, "Cache-Control": {"no-store"}}
	if f.Body != "" {
		header.Set("Content-Type", "text/plain; charset=utf-8")
	}
	if f.Status == http.StatusServiceUnavailable {
		header.Set("Retry-After", serving.RetryAfter(cause))
	}
	for name, value := range f.Headers {
		header.Set(name, value)
	}
	return &http.Response{
		StatusCode: f.Status, Header: header, ContentLength: int64(len(f.Body)), Body: io.NopCloser(strings.NewReader(f.Body)),
	}, nil
}

func (r *route) refuse(w http.ResponseWriter, req *http.Request, err error) {
	body, streamed := req.Body.(*serving.Body)
	if streamed && body.Truncated() || strings.HasPrefix(err.Error(), "client tried to switch to invalid protocol") {
		err = seawall.BadRequest(err) // httputil's error has no type
	}
	if req.Context().Err() == nil {
		r.logError(err)
	}
	serving.Refuse(w, err)
}

// logError says why the upstream gave no response, once a second at most.
func (r *route) logError(err error) {
	_, answered := errors.AsType[*seawallhttp.StatusError](err)
	if answered || errors.Is(err, seawall.ErrOpen) || seawall.IsBadRequest(err) {
		return
	}
	if now := time.Now().Unix(); r.logged.Swap(now) != now {
		r.proxy.engine.Logger().Warn("no response from the upstream", "command", r.command.Name(), "error", err)
	}
}
