package outages

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// A service gives calls their labels. In a route, {id} stands for a number and {word} for an arbitrary word.
type service struct {
	name            string
	broken, working []string
	tenants         int  // how many, or 0 for calls with none
	badTenant       bool // the broken calls all come from one more
}

var (
	shop = []string{
		"GET /products", "GET /products/{id}", "GET /cart", "POST /cart/items", "GET /orders/{id}", "GET /pay/{id}", "POST /login",
		"GET /users/{id}/profile", "PUT /users/{id}/profile", "GET /help",
	}

	// In these, only some calls are broken.
	partial = []service{
		{name: "one operation", broken: []string{"POST /pay/{id}/confirm"}, working: shop},
		{name: "five operations", broken: shop[:5], working: shop[5:]},
		{name: "five, 500 tenants", broken: shop[:5], working: shop[5:], tenants: 500},
		{name: "broken words", broken: []string{"GET /search/{word}"}, working: shop, tenants: 3},
		{name: "working words", broken: []string{"GET /search"}, working: []string{"GET /{word}", "GET /wiki/{word}/history"}},
		{name: "a tenant", broken: []string{"POST /graphql"}, working: []string{"POST /graphql"}, tenants: 20, badTenant: true},
		{name: "a tenant, all routes", broken: shop, working: shop, tenants: 500, badTenant: true},
	}

	// In these, all are.
	total = []service{
		{name: "one operation", broken: shop[:1]},
		{name: "ten operations", broken: shop},
		{name: "ten, 500 tenants", broken: shop, tenants: 500},
		{name: "words, 3 tenants", broken: []string{"GET /{word}", "GET /wiki/{word}/{word}", "POST /{word}/{id}"}, tenants: 3},
	}
)

// label gives w's calls the service's labels, and makes that share of them the broken ones.
func (s service) label(w workload, share float64) workload {
	unlabeled := w.calls
	w.calls = func(r *rand.Rand) []call {
		calls := unlabeled(r)
		for i := range calls {
			c, routes := &calls[i], s.broken
			if c.immune = r.Float64() >= share; c.immune {
				routes = s.working
			}
			c.method, c.path, _ = strings.Cut(routes[r.IntN(len(routes))], " ")
			c.path = strings.Replace(c.path, "{id}", fmt.Sprint(r.IntN(1e6)), 1)
			for strings.Contains(c.path, "{word}") {
				c.path = strings.Replace(c.path, "{word}", word(r), 1)
			}
			if s.badTenant && !c.immune {
				c.tenant = "bad"
			} else if s.tenants > 0 {
				c.tenant = fmt.Sprint("tenant", r.IntN(s.tenants))
			}
		}
		return calls
	}
	return w
}

func word(r *rand.Rand) string {
	letters := make([]byte, 6)
	for i := range letters {
		letters[i] = byte('a' + r.IntN(26))
	}
	return string(letters)
}

// checked adds a health check that always passes, every 2 s.
func checked(w workload) workload {
	unchecked := w.calls
	w.calls = func(r *rand.Rand) []call {
		var checks []call
		for t := 1.0; t < w.length; t += 2 {
			c := w.call(r, t)
			c.method, c.path, c.immune = "GET", "/healthz", true
			checks = append(checks, c)
		}
		return merge(unchecked(r), checks)
	}
	return w
}

// brief leaves out most of the calm before and after w's fault.
func brief(w workload) workload {
	all, from, to := w.calls, faultFrom-12, faultFrom+w.fault+6
	w.calls = func(r *rand.Rand) (calls []call) {
		for _, c := range all(r) {
			if c.at >= from && c.at < to {
				calls = append(calls, c)
			}
		}
		return calls
	}
	return w
}
