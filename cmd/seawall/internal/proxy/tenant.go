package proxy

import (
	"net/http"
	"regexp"
	"strings"
	"sync"

	"github.com/seawall-go/seawall/internal/bulkhead"
	"github.com/seawall-go/seawall/internal/label"
)

// A callContext gives a call its route's priority and its client as tenant. It also lets the call take a slow
// client's slot, and tells its dial which route it is for.
type callContext struct {
	bulkhead.Evicting
	exchange *exchange
	naming   sync.Once // most calls are never asked for their tenant
	tenant   any
}

type routeKey struct{}

func (c *callContext) Value(key any) any {
	switch x := c.exchange; key {
	case routeKey{}:
		return x.route
	case label.PriorityKey{}:
		return x.route.Priority
	case label.TenantKey{}:
		c.naming.Do(func() { c.tenant = x.route.tenantOf(x.in) })
		return c.tenant
	}
	return c.Evicting.Value(key)
}

// secretHeader matches the names of headers whose values must not be shown.
var secretHeader = regexp.MustCompile(`(?i)auth|cookie|credential|jwt|key|pass|secret|session|signature|token`)

// tenantOf names the client of a request that has been rewritten.
func (r *route) tenantOf(req *http.Request) string {
	h := req.Header
	if named := h.Get(r.TenantHeader); named != "" && r.secretTenant {
		return r.hash(named)
	} else if named != "" {
		return named
	}
	addresses := h.Get("X-Forwarded-For") // which now ends with the client's own
	credential := h.Get("X-Api-Key")
	if authorization := h.Get("Authorization"); authorization != r.authorization {
		credential += authorization
	}
	if credential == "" {
		credential = strings.Join(h["Cookie"], "; ")
	}
	if credential == "" {
		return addresses
	}
	return r.hash(addresses + "\n" + credential)
}

// hash names a credential, in the same way on every proxy unless it has a password. Guesses at one could be
// checked against its hash, so that also takes a secret of this process.
func (r *route) hash(credential string) string {
	if strings.Contains(strings.ToLower(credential), "basic ") {
		credential += r.proxy.secret
	}
	return label.Hash(credential)
}
