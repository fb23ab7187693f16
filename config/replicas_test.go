package config_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall/config"
)

func routeTo(upstream string) (*config.File, error) {
	return config.Parse("seawall.yaml", []byte("routes:\n- name: a\n  upstream: "+upstream+"\n"), nil)
}

func TestAnUpstreamIsOneURLAListOrADNSName(t *testing.T) {
	for upstream, want := range map[string]string{
		"http://a/?ids=1,2":                             "http://a",
		"[http://a]":                                    "http://a",
		"[http://A:1/, http://b:2, http://a:1]":         "http://{a:1,b:2}",
		"\n  - https://u:p@a/v1\n  - https://u:p@b/v1/": "https://{a,b}",
		"dns+https://a:8443/v1":                         "dns+https://a:8443",
	} {
		file, err := routeTo(upstream)
		require.NoError(t, err, upstream)
		assert.Equal(t, want, file.Routes[0].Hosts())
	}
}

func TestAListThatIsNotOfReplicasIsRefused(t *testing.T) {
	for upstream, want := range map[string]string{
		"[]":                            "no upstream",
		"http://a,http://b":             "on its own",
		"http://a:1, http://b:2":        "on its own",
		"[http://a, https://b]":         "only in host and port",
		"[http://a/v1, http://b/v2]":    "only in host and port",
		"[http://u:secret@a, http://b]": "only in host and port",
		"[dns+http://a, http://b]":      "the only upstream",
		"[http://a, b]":                 "want an http",
	} {
		_, err := routeTo(upstream)
		require.ErrorContains(t, err, want, upstream)
		assert.NotContains(t, err.Error(), "secret")
	}
}
