package seawallhttp

import (
	"cmp"
	"context"
	"net/http"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/label"
	"github.com/seawall-go/seawall/replica"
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
	bodyTaken atomic.Bool // whoever sets it must see that req.Body is closed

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
	ctx  attemptContext
	out  http.Request
	resp *http.Response
	body body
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
	a.ctx = attemptContext{Context: call.StreamContext(), call: call}
	a.out = *x.req.WithContext(&a.ctx)
	if runtime.GOOS == "js" {
		a.out.Header = a.out.Header.Clone() // there net/http deletes the js.fetch options, which a retry needs
	}
	up, err := x.attachBody(&a.out, call)
	if err != nil {
		return nil, false, err
	}
	a.ctx.slow = up != nil
	setHopHeaders(&a.out, x.transport.options.Internal)

	resp, err := x.send(call, &a.out)
	if err != nil {
		return nil, false, judgeError(&a.ctx, x.Context, err, up)
	}
	if a.resp = resp; resp.Request == &a.out {
		resp.Request = x.req
	}
	err = x.judgeResponse(resp, up)
	if more = hasBody(resp.Body); more {
		a.body.attach(resp, call, x.Context, up)
	}
	return a, more, err
}

// attachBody gives out a body that no other attempt has read, and returns the upload if it needs watching.
func (x *exchange) attachBody(out *http.Request, call *seawall.Call) (up *upload, err error) {
	if !hasBody(out.Body) {
		return nil, nil
	}
	if x.bodyTaken.Swap(true) {
		if out.GetBody == nil {
			return nil, context.Canceled // the caller left before this goroutine started
		}
		if out.Body, err = out.GetBody(); err != nil {
			return nil, seawall.BadRequest(err)
		}
	}
	if !hasBody(out.Body) || inMemory(out) {
		return nil, nil
	}
	return watchUpload(out, call), nil
}

func (x *exchange) fallBack(_ context.Context, cause error) (*attempt, error) {
	resp, err := x.transport.options.Fallback(x.req, cause)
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
