package seawallhttp

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/hop"
	"github.com/seawall-go/seawall/internal/label"
	"github.com/seawall-go/seawall/internal/outbound"
	"github.com/seawall-go/seawall/replica"
	"github.com/seawall-go/seawall/stream"
)

// An exchange is one request, over all its attempts. These can overlap each other, and outlast RoundTrip.
// It is also the context of the call, which adds the request's operation.
type exchange struct {
	context.Context
	transport *Transport
	req       *http.Request
	command   *seawall.Command
	service   *service // nil unless the request's host has replicas
	replicas  *replica.Call
	stream    *outbound.Body // nil unless req has a body and no GetBody
	bodyTaken atomic.Bool    // for any other body; whoever sets it must see that req.Body is closed

	firstTaken atomic.Bool
	first      attempt // kept here to save an allocation
}

func (x *exchange) Value(key any) any {
	v := x.Context.Value(key)
	if key == (label.OperationKey{}) && v == nil && x.req.URL != nil {
		return label.HTTP(x.req.Method, x.req.URL.Path)
	}
	return v
}

// An attempt is one try at a request.
type attempt struct {
	exchange *exchange
	ctx      attemptContext
	trip     *outbound.Trip // the latest; only a failover makes a second
	sends    int            // how often a server may have processed the request
	upload   *upload        // the latest, or nil if the body needs no watching
	resp     *http.Response
	body     body

	firstTrip outbound.Trip
}

// An attemptContext shows the base transport the call's timeout as a deadline, for as long as that holds.
type attemptContext struct {
	context.Context
	call *seawall.Call
	slow bool // it has an upload, which can move the timeout
}

func (c *attemptContext) Deadline() (time.Time, bool) {
	if c.slow {
		return c.Context.Deadline()
	}
	return c.call.Deadline()
}

// try returns any response that comes in time, with an error beside it if that is a bad one.
func (x *exchange) try(call *seawall.Call) (_ *attempt, more bool, err error) {
	a := &x.first
	if x.firstTaken.Swap(true) {
		a = new(attempt)
	}
	a.exchange, a.ctx = x, attemptContext{Context: call.StreamContext(), call: call}
	if x.service != nil {
		err = x.replicas.Attempt(&a.ctx, call, x.isRead(), a.sendTo)
	} else if _, err = a.prepare(&a.ctx); err == nil {
		err = a.send(x.transport.options.Base)
	}
	if err != nil {
		return nil, false, judgeError(&a.ctx, x.Context, err, a.upload)
	}
	if x.transport.options.Internal && a.resp.Header[hop.Adaptive] != nil {
		call.Delegate()
	}
	err = x.judgeResponse(a.resp, a.upload)
	if more = hasBody(a.resp.Body); more {
		a.body.attach(a, err)
	} else {
		a.trip.End()
	}
	return a, more, err
}

// prepare starts a trip, and returns its request.
func (a *attempt) prepare(ctx context.Context) (out *http.Request, err error) {
	x := a.exchange
	if a.trip == nil {
		a.trip = &a.firstTrip
	} else {
		a.trip = &outbound.Trip{Resend: a.sends > 0}
	}
	out = a.trip.Prepare(ctx, x.req)
	if runtime.GOOS == "js" {
		out.Header = out.Header.Clone() // there net/http deletes the js.fetch options, which a retry needs
	}
	if x.stream != nil {
		a.trip.Stream, a.trip.Reopen = x.stream, a.openBody
	}
	if hasBody(out.Body) {
		if out.Body, err = a.openBody(); err != nil {
			return nil, seawall.BadRequest(err)
		}
	}
	setHopHeaders(out, x.transport.options.Internal)
	return out, nil
}

// openBody returns a body that nothing has read.
func (a *attempt) openBody() (body io.ReadCloser, err error) {
	switch x := a.exchange; {
	case x.stream != nil:
		body, err = x.stream.Open()
	case x.bodyTaken.Swap(true):
		body, err = x.req.GetBody()
	default:
		body = x.req.Body
	}
	if err != nil || !hasBody(body) || inMemory(body, a.exchange.req.ContentLength) {
		return body, err
	}
	if !a.ctx.slow {
		a.ctx.slow = true // it is written once, before the base transport can read it
	}
	a.upload = newUpload(a.exchange.req, body, a.ctx.call, a.exchange.stream)
	if a.upload.outgoing = true; isRPCStream(a.exchange.req) {
		a.upload.answerWhenQuiet()
	}
	return a.upload, nil
}

// send sends the trip that has been prepared.
func (a *attempt) send(base http.RoundTripper) (err error) {
	x := a.exchange
	a.resp, err = x.transport.sender.Send(a.trip, base) //nolint:bodyclose // it is the attempt's result
	if err == nil && a.resp.Request != nil && a.trip.Made(a.resp.Request) {
		a.resp.Request = x.req
	}
	sends, _ := a.trip.Sends()
	if a.sends += sends; sends > 0 && a.sends >= 2 {
		x.command.Record(stream.Record{Kind: stream.Resent})
	}
	return err
}

// mayRetryStream reports whether a request with a streamed body can be tried again after err.
func (x *exchange) mayRetryStream(err error) bool {
	return x.stream.CanOpen() && (neverConnected(err) || isRPCStream(x.req) && x.transport.options.Retryable(x.req))
}

func (x *exchange) fallBack(_ context.Context, cause error) (*attempt, error) {
	resp, err := x.transport.options.Fallback(x.req, cause) //nolint:bodyclose // it is the result
	if err != nil || resp == nil {
		return nil, cmp.Or(err, cause)
	}
	if resp.Request == nil {
		resp.Request = x.req
	}
	if resp.Body == nil {
		resp.Body = http.NoBody
	}
	return &attempt{resp: resp}, nil
}
