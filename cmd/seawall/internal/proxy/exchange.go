package proxy

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"strconv"
	"sync"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallhttp"
	"github.com/seawall-go/seawall/internal/bulkhead"
	"github.com/seawall-go/seawall/internal/hop"
	"github.com/seawall-go/seawall/internal/inbound"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/stream"
)

// An exchange is one request and its answer.
type exchange struct {
	proxy    *Proxy
	route    *route // nil if none matches
	w        http.ResponseWriter
	in       *http.Request
	body     *inbound.Body // nil if in has none
	held     int64         // bytes taken from proxy.replays
	protocol protocol
	caller   context.Context // ends when the client leaves, or its deadline passes
	request  *hop.Request    // nil unless the client is internal, or has sent Seawall's headers

	// These are parts of the upstream's request, kept here to save allocations.
	ctx    callContext
	url    url.URL
	trace  httptrace.ClientTrace
	values [5]string

	mu       sync.Mutex // guards w against the goroutines of the transport and of timers, and the fields below
	answered bool       // it is too late for a 1xx response
	progress progress
}

// forward sends the request to the upstream, and its answer to the client.
func (x *exchange) forward() {
	x.ctx.Evicting, x.ctx.exchange = bulkhead.Evicting{Context: x.in.Context(), Evictor: x.proxy.options.Stalls}, x
	x.caller = &x.ctx
	if x.request = hop.Receive(x.caller, x.asked(), x.proxy.options.Internal); x.request != nil {
		defer x.request.Close()
		x.caller = x.request
	}
	if wait, ok := rpcTimeout(x.in.Header); ok {
		var cancel context.CancelFunc
		x.caller, cancel = context.WithTimeout(x.caller, wait)
		defer cancel()
	}
	x.trace.Got1xxResponse = x.inform
	out := x.in.WithContext(httptrace.WithClientTrace(x.caller, &x.trace))
	x.rewrite(out)
	if err := x.attachBody(out); err != nil {
		x.route.command.Record(stream.Record{Kind: stream.Canceled})
		x.refuse(err)
		return
	}

	resp, err := x.roundTrip(out)
	x.request.Answer()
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

// asked returns Seawall's own headers of the request. A caller's deadline replaces the default timeout, so a
// stranger's is dropped if it is longer.
func (x *exchange) asked() hop.Headers {
	asked := hop.Read(x.in.Header)
	if asked.Timeout != "" && !x.proxy.options.Internal {
		ms, _ := strconv.ParseInt(asked.Timeout, 10, 64)
		if timeout := x.route.settings().Timeout; timeout != seawall.Off && ms > timeout.Milliseconds() {
			asked.Timeout = ""
		}
	}
	return asked
}

func (x *exchange) roundTrip(out *http.Request) (*http.Response, error) {
	r := x.route
	if streamed(out) && (x.protocol == plain || out.ContentLength > 0) && r.Guard != seawall.Off { // a quiet RPC stream frees its slot by itself
		x.body.Watch(x.proxy.options.Stalls, cmp.Or(r.command.Settings().Bulkhead, r.Name), 0)
		defer x.body.Unwatch() // it then holds no slot
	}
	resp, err := r.transport(handling{x.protocol, x.fallsBack(), out.Header["Upgrade"] != nil}).RoundTrip(out)
	if err == nil && x.protocol != plain && !r.retryable(out) && r.command.Settings().Attempts > 1 && unavailable(resp) {
		r.advice.Do(func() {
			x.proxy.engine.Logger().Warn("a gRPC call failed, and attempts does not repeat it, since it may be a write",
				"command", r.Name, "fix", "set idempotent: on for a route of the methods that are safe to repeat")
		})
	}
	return resp, err
}

func unavailable(resp *http.Response) bool {
	return resp.Header.Get("Grpc-Status") == strconv.Itoa(int(codes.Unavailable))
}

// late reports whether the client's own deadline has passed.
func (x *exchange) late() bool {
	due, ok := x.caller.Deadline()
	return ok && time.Until(due) <= 0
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
	if x.protocol == grpc {
		rejectGRPC(x.w, status, why)
	} else {
		http.Error(x.w, http.StatusText(status)+": "+why, status)
	}
}

// refuse answers a request whose call ended with err.
func (x *exchange) refuse(err error) {
	err = cmp.Or(seawall.BadRequest(x.body.Broken()), err)
	x.logError(err)
	if x.late() {
		err = context.DeadlineExceeded // whatever the upstream made of the same deadline
	}
	inbound.NoteFailure(x.w.Header(), x.request)
	x.body.Abandon()
	if x.protocol == grpc {
		refuseGRPC(x.w, err)
	} else {
		seawallhttp.WriteError(x.w, err)
	}
}

// logError says why the upstream gave no response, unless that is plain from the counts or is the client's doing.
func (x *exchange) logError(err error) {
	_, status := errors.AsType[*seawallhttp.StatusError](err)
	refused := errors.Is(err, seawall.ErrOpen) || errors.Is(err, seawall.ErrLimited)
	if !status && !refused && !seawall.IsBadRequest(err) && x.caller.Err() == nil && !x.late() {
		x.route.warn("no response from the upstream", "error", err)
	}
}

// finish follows every exchange, also one that is cut short.
func (x *exchange) finish() {
	x.body.Abandon()
	if x.held > 0 {
		x.proxy.replays.Release(x.held)
	}
	if x.in.ProtoMajor > 1 {
		// The server has the last bytes still to send, and HTTP/2 lets a client refuse them while it reads on.
		_ = http.NewResponseController(x.w).SetWriteDeadline(time.Now().Add(limit.WriteStall)) // ours supports it
	}
}
