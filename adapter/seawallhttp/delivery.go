package seawallhttp

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/replica"
)

// send sends one attempt's request, to a replica if its host has them.
func (x *exchange) send(call *seawall.Call, out *http.Request) (*http.Response, error) {
	if x.service == nil {
		return x.transport.options.Base.RoundTrip(out)
	}
	d := &delivery{exchange: x, out: out, body: out.Body}
	d.trace.GetConn = func(string) { d.traced.Store(true) }
	d.trace.WroteHeaders = func() { d.written.Store(true) }
	err := x.replicas.Attempt(out.Context(), call, d.isRead(), d.sendTo)
	if hasBody(d.body) {
		d.body.Close()
	}
	return d.resp, err
}

// A delivery is one attempt's request, on its way to the first replica that can be reached.
type delivery struct {
	*exchange
	out  *http.Request
	body io.ReadCloser            // unread, and ours to close; nil once a request has taken it
	loan atomic.Pointer[lentBody] // the latest, if the body is lent
	resp *http.Response

	trace   httptrace.ClientTrace
	traced  atomic.Bool // the base transport reports its progress, so written can be trusted
	written atomic.Bool
	resent  bool // a replica may have seen the request already
}

func (d *delivery) sendTo(ctx context.Context, address string, _ time.Duration) (err error) {
	req := addressed(d.out.WithContext(httptrace.WithClientTrace(ctx, &d.trace)), address)
	base := d.transport.options.Base
	keepsName := d.service.byName != nil && isIP(req.URL)
	if keepsName {
		base = d.service.byName
	}
	if req.Host == "" || req.Host == d.out.URL.Host {
		if req.Host = address; keepsName {
			req.Host = d.out.URL.Host
		}
	}
	if hasBody(d.out.Body) {
		if err := d.giveBody(req); err != nil {
			return seawall.BadRequest(err)
		}
	}

	d.resp, err = base.RoundTrip(req) //nolint:bodyclose // send returns it
	if err == nil && d.resp.Request == req {
		d.resp.Request = d.out
	}
	again := err != nil && d.maySendAgain(err)
	if loan := d.loan.Load(); loan != nil {
		if again = again && loan.recall(); again {
			d.body = loan.body
		} else {
			loan.giveUp()
		}
	}
	if again {
		return replica.Failover(err)
	}
	return err
}

// giveBody gives req a body. One that is in memory is made again, and any other is only lent.
func (d *delivery) giveBody(req *http.Request) (err error) {
	body, remake := d.body, req.GetBody
	d.body = nil
	switch _, streamed := body.(*upload); {
	case body == nil:
		req.Body, err = remake()
	case remake == nil:
		req.Body = d.lend(body)
	case streamed:
		req.Body = d.lend(body)
		req.GetBody = func() (io.ReadCloser, error) { // for when net/http tries another connection
			if d.loan.Load().recall() {
				return d.lend(body), nil
			}
			return remake()
		}
	}
	return err
}

func (d *delivery) lend(body io.ReadCloser) *lentBody {
	loan := &lentBody{body: body}
	d.loan.Store(loan)
	return loan
}

// maySendAgain reports whether a request that got no response can go to another replica. It can if none of it
// was written. A read can go once more in any case, as net/http itself does when a connection breaks.
func (d *delivery) maySendAgain(err error) bool {
	traced, written := d.traced.Swap(false), d.written.Swap(false)
	switch {
	case !traced || unsendable(err):
		return false
	case !written || err.Error() == "http: server closed idle connection":
		return true
	}
	again := !d.resent && d.isRead()
	d.resent = true
	return again
}

func (d *delivery) isRead() bool {
	method := d.out.Method
	read := method == "" || method == http.MethodGet || method == http.MethodHead
	return read && !hasBody(d.out.Body) && d.transport.options.Retryable(d.req)
}

// The states of a lentBody.
const (
	lent     int32 = iota // not yet read
	returned              // closed before it was read, and the real body is still open
	taken                 // it now acts as the real body
	recalled              // the real body has gone to another request
)

var errRecalled = errors.New("the request's body has gone to another replica")

// A lentBody keeps a body open when net/http closes it unread, as it does when it cannot connect.
type lentBody struct {
	body  io.ReadCloser
	state atomic.Int32
}

func (b *lentBody) Read(p []byte) (int, error) {
	if b.state.CompareAndSwap(lent, taken); b.state.Load() != taken {
		return 0, errRecalled
	}
	return b.body.Read(p)
}

func (b *lentBody) Close() error {
	if b.state.CompareAndSwap(lent, returned) || b.state.Load() != taken {
		return nil
	}
	return b.body.Close()
}

// recall takes the real body back, and reports false if it has been read.
func (b *lentBody) recall() bool {
	return b.state.CompareAndSwap(lent, recalled) || b.state.CompareAndSwap(returned, recalled)
}

// giveUp leaves the real body to its request.
func (b *lentBody) giveUp() {
	if b.state.Swap(taken) == returned {
		b.body.Close()
	}
}
