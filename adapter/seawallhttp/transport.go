package seawallhttp

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/outbound"
	"github.com/seawall-go/seawall/replica"
	"github.com/seawall-go/seawall/stream"
)

// TransportOptions configure a [Transport]. The zero value is fine.
type TransportOptions struct {
	// Base sends the requests. Nil means [http.DefaultTransport].
	Base http.RoundTripper

	// Internal says that the servers are our own, and use Seawall. Each request then carries its priority, tenant
	// and timeout, and what a server has shed on purpose or has already retried is not retried here.
	Internal bool

	// Name gives the key of a request's command. Nil, or an empty result, means the URL's host in lower
	// case, with its port unless that is the scheme's default.
	Name func(*http.Request) string
	// Prefix comes before the key in each command's name.
	Prefix string
	// Commands holds the settings of those commands, and says how many are kept and for how long. Their
	// default Timeout is that of [seawall.Client].
	Commands seawall.KeyedConfig
	// Command, unless nil, guards every request, and the three fields above are not used.
	Command *seawall.Command
	// Replicas sends the requests for each of these hosts, written as in their URLs, to the replicas in a set,
	// through its service's command unless Name gives another. Their addresses are host:port. For one that is an IP address, Host and
	// the certificate's name stay the URL's. Over TLS, that needs a Base that is an [*http.Transport], or that
	// sets the server name itself.
	Replicas map[string]*replica.Set

	// Failing reports whether a 4xx or 5xx status is a failure, rather than a bad request. Nil means [Failing].
	Failing func(code int) bool
	// Classify sorts responses into Success, BadRequest and Failure, or returns 0 to leave one to Failing. It is
	// for a service whose status does not say enough. If it reads the body, it must put another in its place.
	Classify func(*http.Response) stream.Kind
	// Retryable reports whether a request may be sent more than once, if its command retries or hedges.
	// Nil means [Idempotent]. Whatever it says, a request that found no connection can be tried again.
	// Otherwise a body with no GetBody is tried once, unless it is a small one of gRPC.
	Retryable func(*http.Request) bool
	// Fallback, unless nil, answers in place of a refusal, a timeout, a transport error, or a response
	// that counts as a failure, for which cause is a [*StatusError]. It must not read the request's body.
	Fallback func(req *http.Request, cause error) (*http.Response, error)
}

// A Transport is an [http.RoundTripper] that sends each request through a command.
//
// Transport errors, [Failing] statuses and bodies that break are failures, and any other 4xx or 5xx
// is a bad request. Whichever it is, the caller gets the response. Seawall's own errors match
// [seawall.ErrOpen], [seawall.ErrTimeout], [seawall.ErrRejected] or [seawall.ErrLimited].
type Transport struct {
	options  TransportOptions
	commands *seawall.Keyed // nil if options has a Command
	services map[string]*service
	made     time.Time
	sender   outbound.Sender
}

// NewTransport returns a transport whose commands are in eng. The options may be nil.
func NewTransport(eng *seawall.Engine, options *TransportOptions) (*Transport, error) {
	t := &Transport{made: time.Now()}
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
	if t.options.Name != nil {
		if key := t.options.Name(req); key != "" {
			return t.commands.Get(key)
		}
	}
	if s := t.serviceOf(req); s != nil {
		return s.set.Service()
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
	var repeats, fallback seawall.Option[*attempt]
	x := &exchange{Context: req.Context(), transport: t, req: req, command: t.Command(req)}
	switch {
	case hasBody(req.Body) && req.GetBody == nil:
		x.stream = t.sender.NewBody(req)
		repeats = seawall.RetryIf[*attempt](x.mayRetryStream)
	case !t.options.Retryable(req):
		repeats = seawall.RetryIf[*attempt](neverConnected)
	}
	if x.service = t.serviceOf(req); x.service != nil {
		x.replicas = x.service.set.NewCall(x, x.command)
	}
	if t.options.Fallback != nil {
		fallback = seawall.Fallback(x.fallBack)
	}

	last, err := seawall.DoCall(x, x.command, x.try, seawall.Release(discard), repeats, fallback)
	if x.stream != nil {
		x.stream.Settle()
	} else if req.Body != nil && !x.bodyTaken.Swap(true) {
		req.Body.Close()
	}
	if last != nil {
		return last.resp, nil // its status is the caller's to judge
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
