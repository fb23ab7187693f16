package proxy

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallhttp"
	"github.com/seawall-go/seawall/config"
	"github.com/seawall-go/seawall/replica"
)

// Unless a route says otherwise, a body may pause for this many timeouts, and always for minSilence. A slow
// stream is more common than a slow start, so a tight timeout should not cut it.
const (
	silenceTimeouts = 3
	minSilence      = 5 * time.Second
	// defaultSilence goes with the default timeout, which is far longer than it takes to count a hang.
	defaultSilence = 45 * time.Second
)

// A route forwards requests to one upstream, or to its replicas.
type route struct {
	config.Route
	place
	proxy         *Proxy
	base          string // the upstream's escaped path, with no final slash
	keepHost      bool
	via           string // its name in the Via header
	authorization string // from the upstream's URL
	secretTenant  bool   // the value of its TenantHeader is a credential
	upstreams     *upstreams
	command       *seawall.Command // in the proxy's hidden engine if the route is not guarded
	replicas      *replica.Set     // nil unless it has some
	transports    sync.Map         // by handling
	logging       rate.Sometimes
	advice        sync.Once
}

// newRoute takes over the command of old, which is the route that had its name, or nil.
func (p *Proxy) newRoute(from config.Route, old *route) (_ *route, err error) {
	if err := checkReplicas(from); err != nil {
		return nil, fmt.Errorf("route %.40q: %w", from.Name, err)
	}
	prefix, err := url.PathUnescape(from.Prefix)
	if err != nil {
		prefix = from.Prefix // its percent sign means itself
	}
	// One request may rightly pass through two routes, so each has a name of its own.
	via := sha256.Sum256([]byte(p.secret + from.Name))
	r := &route{
		Route: from, place: place{from.Host, strings.TrimSuffix(prefix, "/")}, proxy: p,
		base: strings.TrimSuffix(from.Upstream.EscapedPath(), "/"), keepHost: keepsHost(from),
		via: fmt.Sprintf("seawall-%x", via[:5]), upstreams: p.upstreams, logging: rate.Sometimes{Interval: time.Second},
		secretTenant: secretHeader.MatchString(from.TenantHeader),
	}
	if user := from.Upstream.User; user != nil {
		password, _ := user.Password()
		r.authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password))
	}
	if from.TLS != (config.UpstreamTLS{}) || from.DNS || from.Socket != "" || from.IdleTimeout != 0 {
		secure, err := loadTLS(from.TLS, p.engine.Logger())
		if err != nil {
			return nil, err
		}
		if from.DNS {
			secure.ServerName = from.Upstream.Hostname() // requests go to its addresses
		}
		r.upstreams = newUpstreams(p.options.Stalls, from, secure)
	}
	eng, own := p.engine, p.options.Config
	if from.Guard == seawall.Off {
		eng, own = p.hidden, seawall.Config{Mode: seawall.Disabled, Timeout: seawall.Off, MaxConcurrent: seawall.Off}
	}
	if old != nil && old.command.Engine() == eng {
		r.command = old.command
	} else if r.command, err = eng.Define(from.Name, own); err != nil {
		return nil, err
	}
	return r, nil
}

// keepsHost reports whether the upstream gets the client's Host. One that is known only by its address
// cannot be a virtual host, and may compare Host with Origin.
func keepsHost(r config.Route) bool {
	if r.HostHeader != "" {
		return r.HostHeader == "client"
	}
	return !slices.ContainsFunc(hostsOf(r), func(host string) bool {
		name := (&url.URL{Host: host}).Hostname()
		_, err := netip.ParseAddr(name)
		return err != nil && !strings.EqualFold(name, "localhost")
	})
}

// A handling is all that decides which transport a request gets.
type handling struct {
	protocol  protocol
	fallsBack bool
	upgrades  bool
}

func (r *route) transport(h handling) http.RoundTripper {
	transport, ok := r.transports.Load(h)
	if !ok {
		transport, _ = r.transports.LoadOrStore(h, r.newTransport(h))
	}
	return transport.(http.RoundTripper)
}

func (r *route) newTransport(h handling) http.RoundTripper {
	options := seawallhttp.TransportOptions{
		Base:    r.upstreams.base(r.Upstream.Scheme, h),
		Command: r.command, Failing: r.failing, Retryable: r.retryable, Internal: r.internal(),
	}
	if h.protocol != plain {
		options.Classify = h.protocol.watchStatus
	}
	if r.replicas != nil {
		options.Replicas = map[string]*replica.Set{r.Upstream.Host: r.replicas}
	}
	if h.fallsBack {
		options.Fallback = r.fallBack
	}
	guarded, _ := seawallhttp.NewTransport(r.proxy.engine, &options) // with a Command it cannot fail
	return guarded
}

// internal reports whether the upstream is one of our own.
func (r *route) internal() bool {
	return r.Internal == seawall.On || r.Internal == 0 && r.proxy.options.Internal
}

func (r *route) retryable(req *http.Request) bool { return r.Idempotent || seawallhttp.Idempotent(req) }

// failing leaves 429 out unless the route lists it, since one client's quota is no reason to refuse the rest.
func (r *route) failing(code int) bool {
	if r.Failures != nil {
		return slices.Contains(r.Failures, code)
	}
	return code != http.StatusTooManyRequests && seawallhttp.Failing(code)
}

// confined reports whether the route exposes only a part of its upstream.
func (r *route) confined() bool { return r.prefix != "" || r.base != "" }

// forwarded reports whether req has been through this route before.
func (r *route) forwarded(req *http.Request) bool {
	return slices.ContainsFunc(req.Header["Via"], func(via string) bool { return strings.Contains(via, r.via) })
}

// settings are those of the route's command. An unguarded route has only a timeout, which bounds its pauses.
func (r *route) settings() seawall.Config {
	if r.Guard == seawall.Off {
		return seawall.Config{Timeout: cmp.Or(r.proxy.options.Config.Timeout, config.ProxyTimeout)}
	}
	return r.command.Settings()
}

// silence is the longest pause in the body of an answer, or Off.
func (r *route) silence() time.Duration {
	timeout := r.settings().Timeout
	if timeout == seawall.Off {
		return cmp.Or(r.Silence, seawall.Off)
	}
	if timeout == config.ProxyTimeout {
		return cmp.Or(r.Silence, defaultSilence)
	}
	return cmp.Or(r.Silence, max(silenceTimeouts*timeout, minSilence))
}

// warn logs once a second at most.
func (r *route) warn(message string, args ...any) {
	r.logging.Do(func() { r.proxy.engine.Logger().With("command", r.Name).Warn(message, args...) })
}
