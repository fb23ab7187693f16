package config_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall/config"
)

func TestARouteSaysHowItsUpstreamIsJudgedAndReached(t *testing.T) {
	file := parse(t, "a.yml", `routes:
- {name: a, upstream: 'https://h', failures: [429, 5XX], host_header: Client, silence: 2m, tls: {ca: ca.pem}, fallback: {methods: 'post, PUT'}}
- {name: b, prefix: /b, upstream: 'h2c://h', failures: []}`)
	a, b := file.Routes[0], file.Routes[1]
	assert.Len(t, a.Failures, 101)
	assert.Equal(t, []any{"client", 2 * time.Minute, "ca.pem", []string{"POST", "PUT"}}, []any{a.HostHeader, a.Silence, a.TLS.CA, a.Fallback.Methods})
	assert.Equal(t, []int{}, b.Failures)
	assert.Contains(t, fmt.Sprint(file.Explain()), "failures [429, 5xx]")
}

func TestARouteThatCannotWorkIsRefused(t *testing.T) {
	for keys, want := range map[string]string{
		"failures: [200]":                   "not a status from 400 to 599",
		"failures: {a: b}":                  "must be a single value",
		"host_header: shop.test":            "want client or upstream",
		"silence: 30":                       "with its unit",
		"guard: off, fallback: {body: a}":   "not guarded",
		"tls: {cert: a.pem}":                "both cert and key",
		"fallback: {methods: ['GET POST']}": "not a method",
	} {
		_, err := config.Parse("a.yml", []byte("routes: [{name: a, upstream: 'https://h', "+keys+"}]"), nil)
		require.ErrorContains(t, err, want, keys)
	}
}
