package seawallhttp

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/replica"
)

// A service is a host whose requests go to replicas.
type service struct {
	set *replica.Set
	// byName reaches replicas that are IP addresses, and checks their certificates against the host's name.
	// It is nil if the host is itself an IP address.
	byName http.RoundTripper
}

func newServices(sets map[string]*replica.Set, base http.RoundTripper) (map[string]*service, error) {
	services := make(map[string]*service, len(sets))
	for host, set := range sets {
		u, err := url.Parse("//" + strings.ToLower(host))
		if err != nil || u.Host == "" || !strings.EqualFold(u.Host, host) || set == nil {
			return nil, fmt.Errorf("seawall: Replicas[%.100q] needs a set, and a host as its key, such as orders.internal:8080", host)
		}
		s := &service{set: set}
		if !isIP(u) {
			s.byName = withServerName(base, u.Hostname())
		}
		services[u.Host] = s
	}
	return services, nil
}

func isIP(u *url.URL) bool {
	host := u.Hostname()
	if last := len(host) - 1; last >= 0 && host[last] > '9' && !strings.Contains(host, ":") {
		return false // a name, and ParseAddr would allocate an error
	}
	_, err := netip.ParseAddr(host)
	return err == nil
}

// withServerName returns a copy of base that treats every address as the named host.
func withServerName(base http.RoundTripper, name string) http.RoundTripper {
	t, ok := base.(*http.Transport)
	if !ok {
		return base
	}
	t = t.Clone()
	if t.TLSClientConfig == nil {
		t.TLSClientConfig = new(tls.Config)
	}
	if t.TLSClientConfig.ServerName == "" {
		t.TLSClientConfig.ServerName = name
	}
	// Having a TLS config would turn off the HTTP/2 that base had turned on for itself.
	t.ForceAttemptHTTP2 = t.ForceAttemptHTTP2 || slices.Contains(t.TLSClientConfig.NextProtos, "h2")
	if proxy := t.Proxy; proxy != nil {
		t.Proxy = func(req *http.Request) (*url.URL, error) { return proxy(addressed(req, req.Host)) } // NO_PROXY has names
	}
	return t
}

// addressed returns a copy of req whose URL has another host.
func addressed(req *http.Request, host string) *http.Request {
	copied := &struct {
		http.Request
		url url.URL
	}{*req, *req.URL}
	copied.url.Host, copied.URL = host, &copied.url
	return &copied.Request
}

// serviceOf returns nil unless req's host has replicas.
func (t *Transport) serviceOf(req *http.Request) *service {
	if len(t.services) == 0 || req.URL == nil {
		return nil
	}
	if s := t.services[strings.ToLower(req.URL.Host)]; s != nil {
		return s
	}
	return t.services[hostOf(req)]
}

// send sends one attempt's request, to a replica if its host has them.
func (x *exchange) send(out *http.Request) (*http.Response, error) {
	if x.service == nil {
		return x.transport.options.Base.RoundTrip(out)
	}
	d := &delivery{exchange: x, out: out, body: out.Body}
	d.trace.GetConn = func(string) { d.traced.Store(true) }
	d.trace.WroteHeaders = func() { d.written.Store(true) }
	err := x.replicas.Attempt(out.Context(), d.sendTo)
	if hasBody(d.body) {
		d.body.Close()
	}
	return d.resp, err
}

// A delivery is one attempt's request, on its way to the first replica that can be reached.
type delivery struct {
	*exchange
	out  *http.Request
	body io.ReadCloser // unread, and ours to close; nil once a request has taken it
	resp *http.Response

	trace   httptrace.ClientTrace
	traced  atomic.Bool // the base transport reports its progress, so written can be trusted
	written atomic.Bool
	resent  bool // a replica may have seen the request already
}

func (d *delivery) sendTo(address string) (err error) {
	req := addressed(d.out.WithContext(httptrace.WithClientTrace(d.out.Context(), &d.trace)), address)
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
	var loan *lentBody
	if hasBody(d.out.Body) {
		if loan, err = d.giveBody(req); err != nil {
			return seawall.BadRequest(err)
		}
	}

	d.resp, err = base.RoundTrip(req)
	if err == nil && d.resp.Request == req {
		d.resp.Request = d.out
	}
	again := err != nil && d.maySendAgain(err)
	if loan != nil {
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

// giveBody gives req a body. One that cannot be made again is only lent.
func (d *delivery) giveBody(req *http.Request) (loan *lentBody, err error) {
	switch {
	case d.body == nil:
		req.Body, err = req.GetBody()
	case req.GetBody == nil:
		loan = &lentBody{body: d.body}
		req.Body = loan
	}
	d.body = nil
	return loan, err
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
	method := d.out.Method
	read := method == "" || method == http.MethodGet || method == http.MethodHead
	again := read && !d.resent && !hasBody(d.out.Body) && d.transport.options.Retryable(d.req)
	d.resent = true
	return again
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

// closeIdleReplicas closes the idle connections of the base transport's copies.
func (t *Transport) closeIdleReplicas() {
	for _, s := range t.services {
		if copied, ok := s.byName.(*http.Transport); ok {
			copied.CloseIdleConnections()
		}
	}
}
