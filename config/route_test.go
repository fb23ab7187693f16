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

func TestAValueThatIsLikelyAMistakeOpensWithAWarning(t *testing.T) {
	route := func(keys string) string { return "routes: [{name: a, upstream: 'http://h', " + keys + "}]\n" }
	upstream := func(text string) string { return "routes: [{name: a, upstream: '" + text + "'}]" }
	for text, want := range map[string]string{
		upstream("http://a:1/, http://b:2/"):  "each replica's URL on its own",
		upstream("http://a:1/x https://b:2/"): "each replica's URL on its own",
		upstream("http://$HOST:1"):            "only ${NAME} is a variable",
		upstream("http://$host.internal"):     "only ${NAME} is a variable",
		upstream("http://$(HOST):1"):          "only ${NAME} is a variable",
		upstream("http://u:$PASSWORD@h"):      "only ${NAME} is a variable",
		upstream("http://${env:HOST}"):        "write ${NAME}",
		upstream("http://${X:=y}"):            "follows the colon",
		route("prefix: '/orders, /carts'"):    "read as one path",
		route("prefix: '/users/:id'"):         "no parameters",
		route("prefix: '/users/<id>'"):        "no parameters",
		route("host: 'a.test,b.test'"):        "read as one name",
		route("tenant_header: off"):           "leave the key out",
		route("tenant_header: host"):          "cannot tell clients apart",

		route("guard: off") + "commands: {a: {rate: 5}}":        "these settings do not apply",
		route("prefix: /a") + "defaults: {hedge: 2m}":           "never starts",
		"{defaults: {timeout: 1s}, commands: {a: {hedge: 1s}}}": "never starts",
		"commands: {a: {burst: 5}, b: {rate: 1}}":               "without a rate",

		upstream("http://u:pa$sword@h/$metadata?to=http://b,c"): "",
		route("priority: ' High '"):                             "",
		route("prefix: '/v1/orders:search'"):                    "",
		route("prefix: /a") + "defaults: {hedge: 2s}":           "",
		"commands: {a: {hedge: 2s}}":                            "",
		"{defaults: {burst: 5}, commands: {a: {rate: 1}}}":      "",
	} {
		warnings := parse(t, "a.yml", text).Warnings
		if want == "" {
			assert.Empty(t, warnings, text)
		} else if assert.Len(t, warnings, 1, text) {
			assert.Contains(t, warnings[0].Message, want, text)
			assert.NotZero(t, warnings[0].Line, text)
		}
	}
}

func TestAnUpstreamCanBeAUnixSocket(t *testing.T) {
	for text, want := range map[string]string{"unix:///run/a.sock": "/run/a.sock", "unix:/run/a.sock": "/run/a.sock", "unix://a.sock": "a.sock"} {
		var route config.Route
		require.NoError(t, route.Set("upstream", text))
		assert.Equal(t, want, route.Socket)
		require.ErrorContains(t, route.Set("upstream", "http://localhost:1"), "the only upstream")
	}
}
