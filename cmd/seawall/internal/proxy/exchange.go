package proxy

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"sync"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallhttp"
	"github.com/seawall-go/seawall/internal/bulkhead"
	"github.com/seawall-go/seawall/internal/inbound"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/stream"
)

// An exchange is one request and its answer.
type exchange struct {
	proxy *Proxy
	route *route // nil if none matches
	w     http.ResponseWriter
	in    *http.Request
	body  *inbound.Body // nil if in has none
	held  int64         // bytes taken from proxy.replays
	grpc  bool

	began   time.Time
	verdict verdict // that the route's sideline has yet to get

	// These are parts of the upstream's request, kept here to save allocations.
	ctx    callContext
	url    url.URL
	trace  httptrace.ClientTrace
	values [5]string

	mu       sync.Mutex // guards w against the goroutines of the transport and of timers, and the fields below
	answered bool       // it is too late for a 1xx response
	progress progress
}

// A callContext lets a call take a slow client's slot, and tells its dial which route it is for.
type callContext struct {
	bulkhead.Evicting
	route *route
}

type routeKey struct{}

func (c *callContext) Value(key any) any {
	if key == (routeKey{}) {
		return c.route
	}
	return c.Evicting.Value(key)
}

// forward sends the request to the upstream, and its answer to the client.
func (x *exchange) forward() {
	x.trace.Got1xxResponse = x.inform
	x.ctx = callContext{bulkhead.Evicting{Context: x.in.Context(), Evictor: x.proxy.options.Stalls}, x.route}
	out := x.in.WithContext(httptrace.WithClientTrace(&x.ctx, &x.trace))
	x.rewrite(out)
	if err := x.attachBody(out); err != nil {
		x.route.command.Record(stream.Record{Kind: stream.Canceled}) // only a guarded route waits for a body
		x.refuse(err)
		return
	}

	resp, err := x.roundTrip(out)
	x.body.Unwatch() // it holds no slot now
	x.mu.Lock()
	x.answered = true
	x.mu.Unlock()

	switch cause := causeOf(resp, err); {
	case cause == nil && resp.StatusCode == http.StatusSwitchingProtocols:
		x.tunnel(resp)
	case cause == nil:
		x.relay(resp)
	case err != nil || x.body.Broken() != nil:
		x.refuse(cause)
	default:
		x.logError(cause)
		x.body.Abandon()
		x.relay(resp)
	}
}

func (x *exchange) roundTrip(out *http.Request) (*http.Response, error) {
	r := x.route
	if r.command == nil {
		return r.transport(x, nil).RoundTrip(out)
	}
	x.began = time.Now()
	cmd, err := r.sideline.choose(x.in, x.began)
	if err != nil {
		return x.refuseUnsent(err)
	}
	if streamed(out) && !x.grpc { // a gRPC stream may be quiet, and frees its slot after its trial
		x.body.Watch(x.proxy.options.Stalls, cmp.Or(cmd.Settings().Bulkhead, cmd.Name()), 0)
	}
	resp, err := r.transport(x, cmd).RoundTrip(out)
	cause := causeOf(resp, err)
	if x.verdict = x.judge(resp, cause); x.verdict != served {
		x.report(cause) // otherwise the body has yet to show
	}
	return resp, err
}

// refuseUnsent counts a refusal that the command did not make itself, and returns what the transport would.
func (x *exchange) refuseUnsent(refusal error) (*http.Response, error) {
	r := x.route
	r.command.Record(stream.Record{Kind: stream.ShortCircuited})
	if x.fallsBack() && r.settings().Fallbacks != seawall.Off {
		r.command.Record(stream.Record{Kind: stream.FallbackSuccess})
		return r.fallBack(x.in, refusal)
	}
	return nil, refusal
}

// inform passes on a 1xx response.
func (x *exchange) inform(code int, header textproto.MIMEHeader) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	// net/http answers Expect itself, when the upstream's 100 lets the transport read the body.
	expected := code == http.StatusContinue && x.body != nil && x.in.Header.Get("Expect") != ""
	if x.answered || !x.in.ProtoAtLeast(1, 1) || expected && x.body.Started() {
		return nil
	}
	removeHopByHop(http.Header(header))
	h := x.w.Header()
	final := maps.Clone(h)
	clear(h)
	maps.Copy(h, header)
	x.w.WriteHeader(code)
	clear(h)
	maps.Copy(h, final)
	return nil
}

// reject answers a request that no upstream will see.
func (x *exchange) reject(status int, why string) {
	x.body.Abandon()
	if x.grpc {
		rejectGRPC(x.w, status, why)
	} else {
		http.Error(x.w, http.StatusText(status)+": "+why, status)
	}
}

// refuse answers a request whose call ended with err.
func (x *exchange) refuse(err error) {
	err = cmp.Or(seawall.BadRequest(x.body.Broken()), err)
	x.logError(err)
	x.body.Abandon()
	if x.grpc {
		refuseGRPC(x.w, err)
	} else {
		seawallhttp.WriteError(x.w, err)
	}
}

// logError says why the upstream gave no response, unless that is plain from the counts or is the client's doing.
func (x *exchange) logError(err error) {
	_, status := errors.AsType[*seawallhttp.StatusError](err)
	refused := errors.Is(err, seawall.ErrOpen) || errors.Is(err, seawall.ErrLimited)
	if !status && !refused && !seawall.IsBadRequest(err) && x.in.Context().Err() == nil {
		x.route.warn("no response from the upstream", "error", err)
	}
}

// finish follows every exchange, also one that is cut short.
func (x *exchange) finish() {
	if x.verdict != unclear {
		x.report(nil)
	}
	x.body.Abandon()
	if x.held > 0 {
		x.proxy.replays.Release(x.held)
	}
	if x.in.ProtoMajor > 1 {
		// The server has the last bytes still to send, and HTTP/2 lets a client refuse them while it reads on.
		_ = http.NewResponseController(x.w).SetWriteDeadline(time.Now().Add(limit.WriteStall)) // ours supports it
	}
}
