package seawallhttp

import (
	"cmp"
	"context"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/deadline"
	"github.com/seawall-go/seawall/replica"
)

// TransportOptions configure a [Transport]. The zero value is fine.
type TransportOptions struct {
	// Base sends the requests. Nil means [http.DefaultTransport].
	Base http.RoundTripper

	// Name gives the key of a request's command. Nil, or an empty result, means the URL's host in lower
	// case, with its port unless that is the scheme's default.
	Name func(*http.Request) string
	// Prefix comes before the key in each command's name.
	Prefix string
	// Commands holds the settings of those commands, and says how many are kept and for how long. Their
	// Timeout is 15 s unless a setting says otherwise.
	Commands seawall.KeyedConfig
	// Command, unless nil, guards every request, and the three fields above are not used.
	Command *seawall.Command
	// Replicas sends the requests for each of these hosts, written as in their URLs, to the replicas in a set,
	// through its service's command. Their addresses are host:port. For one that is an IP address, Host and
	// the certificate's name stay the URL's. Over TLS, that needs a Base that is an [*http.Transport], or that
	// sets the server name itself.
	Replicas map[string]*replica.Set

	// Failing reports whether a 4xx or 5xx status is a failure, rather than a bad request. Nil means [Failing].
	Failing func(code int) bool
	// Retryable reports whether a request may be sent more than once, if its command retries or hedges.
	// Nil means [Idempotent]. Whatever it says, a request that found no connection can be tried again,
	// and a body with no GetBody is tried once.
	Retryable func(*http.Request) bool
	// Fallback, unless nil, answers in place of a refusal, a timeout, a transport error, or a response
	// that counts as a failure, for which cause is a [*StatusError]. It must not read the request's body.
	Fallback func(req *http.Request, cause error) (*http.Response, error)
}

// A Transport is an [http.RoundTripper] that sends each request through a command.
//
// Transport errors, [Failing] statuses and bodies that break early are failures, and any other 4xx or 5xx
// is a bad request. Whichever it is, the caller gets the response. Seawall's own errors match
// [seawall.ErrOpen], [seawall.ErrTimeout], [seawall.ErrRejected] or [seawall.ErrLimited].
type Transport struct {
	options  TransportOptions
	commands *seawall.Keyed // nil if options has a Command
	services map[string]*service
}

// NewTransport returns a transport whose commands are in eng. The options may be nil.
func NewTransport(eng *seawall.Engine, options *TransportOptions) (*Transport, error) {
	t := new(Transport)
	if options != nil {
		t.options = *options
	}
	o := &t.options
	if o.Base == nil {
		o.Base = http.DefaultTransport
	}
	if o.Failing == nil {
		o.Failing = Failing
	}
	o.Commands.Config.Role = cmp.Or(o.Commands.Config.Role, seawall.Client)
	if o.Retryable == nil {
		o.Retryable = Idempotent
	}
	var err error
	if t.services, err = newServices(o.Replicas, o.Base); err != nil {
		return nil, err
	}
	if o.Command == nil {
		if t.commands, err = eng.DefineKeyed(o.Prefix, o.Commands); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// Command returns the command that guards req, and makes it if need be.
func (t *Transport) Command(req *http.Request) *seawall.Command {
	if t.commands == nil {
		return t.options.Command
	}
	if s := t.serviceOf(req); s != nil {
		return s.set.Service()
	}
	if t.options.Name != nil {
		if key := t.options.Name(req); key != "" {
			return t.commands.Get(key)
		}
	}
	return t.commands.Get(hostOf(req))
}

func hostOf(req *http.Request) string {
	if req.URL == nil || req.URL.Host == "" {
		return "(no host)"
	}
	defaultPort := ":80"
	if req.URL.Scheme == "https" {
		defaultPort = ":443"
	}
	return strings.ToLower(strings.TrimSuffix(req.URL.Host, defaultPort))
}

// RoundTrip implements [http.RoundTripper].
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	var repeats, fallback seawall.Option[*http.Response]
	switch {
	case hasBody(req.Body) && req.GetBody == nil:
		repeats = seawall.NoRetry[*http.Response]()
	case !t.options.Retryable(req):
		repeats = seawall.RetryIf[*http.Response](neverConnected)
	}
	x := &exchange{transport: t, req: req, parent: deadline.Pausable(req.Context())}
	cmd := t.Command(req)
	if x.service = t.serviceOf(req); x.service != nil {
		x.replicas = x.service.set.NewCall(cmd)
	}
	if t.options.Fallback != nil {
		fallback = seawall.Fallback(x.fallBack)
	}

	resp, err := seawall.Do(x.parent, cmd, x.attempt, seawall.Release(discard), repeats, fallback)
	if req.Body != nil && !x.bodyTaken.Swap(true) {
		req.Body.Close()
	}
	if resp != nil {
		return resp, nil // its status is the caller's to judge
	}
	return nil, err
}

// CloseIdleConnections passes [http.Client.CloseIdleConnections] on to the base transport.
func (t *Transport) CloseIdleConnections() {
	if base, ok := t.options.Base.(interface{ CloseIdleConnections() }); ok {
		base.CloseIdleConnections()
	}
	t.closeIdleReplicas()
}

// An exchange is one request, over all its attempts. Under goroutine isolation these can overlap each
// other, and outlast RoundTrip.
type exchange struct {
	transport *Transport
	req       *http.Request
	parent    context.Context
	service   *service // nil unless the request's host has replicas
	replicas  *replica.Call
	bodyTaken atomic.Bool // whoever sets it must see that req.Body is closed
}

// attempt returns any response that comes in time, with an error beside it if its status is bad.
func (x *exchange) attempt(ctx context.Context) (*http.Response, error) {
	lease := deadline.Keep(ctx, x.parent)
	out := x.req.WithContext(ctx)
	if runtime.GOOS == "js" {
		out.Header = out.Header.Clone() // there net/http deletes the js.fetch options, which a retry needs
	}
	up, err := x.attachBody(out, lease)
	if err != nil {
		return nil, err
	}

	resp, err := x.send(out)
	if err != nil {
		return nil, judgeError(ctx, x.parent, err, up)
	}
	streams := hasBody(resp.Body) && resp.StatusCode != http.StatusSwitchingProtocols
	if streams && !lease.Trial() || !streams && !lease.Commit() {
		if resp.Body != nil {
			resp.Body.Close()
		}
		return nil, cmp.Or(ctx.Err(), context.DeadlineExceeded)
	}
	if resp.Request == out {
		resp.Request = x.req
	}
	if streams {
		resp.Body = newLeasedBody(resp, lease, up)
	} else {
		lease.Release() // an upgraded connection is the caller's, and no longer follows the context
	}
	return resp, judgeResponse(resp, x.transport.options.Failing, up)
}

// attachBody gives out a body that no other attempt has read, and returns the upload if it needs watching.
func (x *exchange) attachBody(out *http.Request, lease deadline.Lease) (up *upload, err error) {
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
	return watchUpload(out, lease), nil
}

func (x *exchange) fallBack(_ context.Context, cause error) (*http.Response, error) {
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
	return resp, nil
}
