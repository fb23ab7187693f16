package seawallhttp

import (
	"context"
	"net/http"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/replica"
)

// sendTo sends the attempt's request to one replica.
func (a *attempt) sendTo(ctx context.Context, address string, connectLimit time.Duration) error {
	x := a.exchange
	out, err := a.prepare(ctx)
	if err != nil {
		return err
	}
	out.URL = new(*x.req.URL)
	out.URL.Host = address
	base := x.transport.options.Base
	keepsName := x.service.byName != nil && isIP(out.URL)
	if keepsName {
		base = x.service.byName
	}
	if out.Host == "" || out.Host == x.req.URL.Host {
		if out.Host = address; keepsName {
			out.Host = x.req.URL.Host
		}
	}
	if connectLimit > 0 {
		a.trip.ConnectLimit = halfTheTime(a.ctx.call, connectLimit)
	}

	if err = a.send(base); err != nil && a.maySendAgain(err) {
		return replica.Failover(err)
	}
	return err
}

// maySendAgain reports whether a request that got no response can go to another replica. It can if no server
// has seen it. A read can go once more in any case, as net/http itself does when a connection breaks.
func (a *attempt) maySendAgain(err error) bool {
	x := a.exchange
	sends, known := a.trip.Sends()
	switch {
	case unsendable(err), x.stream != nil && !x.stream.CanOpen():
		return false
	case !known: // the base may have made tries of its own
		return x.isRead() && neverConnected(err)
	default:
		return sends == 0 || a.sends == 1 && x.isRead()
	}
}

func (x *exchange) isRead() bool {
	method := x.req.Method
	read := method == "" || method == http.MethodGet || method == http.MethodHead
	return read && !hasBody(x.req.Body) && x.transport.options.Retryable(x.req)
}

// halfTheTime is half of what the call has left, or most if that is less.
func halfTheTime(call *seawall.Call, most time.Duration) time.Duration {
	if due, ok := call.Deadline(); ok {
		return min(max(time.Until(due)/2, time.Millisecond), most)
	}
	return most
}
