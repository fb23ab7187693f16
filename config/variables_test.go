package config_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall/config"
)

func TestVariablesInSettings(t *testing.T) {
	t.Setenv("WAIT", "250ms")
	t.Setenv("NUMBER", "3")
	t.Setenv("EMPTY", "")
	for text, want := range map[string]time.Duration{
		"${WAIT}": 250, "${WAIT:1s}": 250, "${NUMBER}ms": 3, "${SEAWALL_UNSET:5ms}": 5, "${SEAWALL_UNSET:-5ms}": 5,
		"${EMPTY:5ms}": 5, "${SEAWALL_UNSET:${WAIT}}": 250, "${wait:5ms}": 5,
	} {
		file := parse(t, "a.yml", "commands:\n  a: &a\n    timeout: "+text+"\n  fallback: {<<: *a}")
		assert.Equal(t, want*ms, settings(t, file, "fallback").Timeout, text)
		assert.Empty(t, file.Warnings)
	}
}

func TestAVariableStaysText(t *testing.T) {
	const value = `a: [b] # ${HOME}`
	t.Setenv("GROUP", value)
	assert.Equal(t, value+value, settings(t, parse(t, "a.yml", "defaults:\n  group: ${GROUP}${GROUP}"), "c").Group)
}

func TestUpstreamsAreExpandedAndFallbacksAreNot(t *testing.T) {
	t.Setenv("USERS_HOST", "users.test")
	file := parse(t, "a.yml", `routes:
  - name: a
    upstream: &url http://${USERS_HOST}:${USERS_PORT:8080}
    fallback:
      headers: {X-Note: "${USERS_HOST}"}
      body: *url
`)
	assert.Empty(t, file.Warnings)
	assert.Contains(t, explained(file), "http://users.test:8080")
	assert.Equal(t, "http://${USERS_HOST}:${USERS_PORT:8080}", file.Routes[0].Fallback.Body)
	assert.Equal(t, "${USERS_HOST}", file.Routes[0].Fallback.Headers["X-Note"])
}

func TestAnUnsetVariableIsAnErrorUnlessTheValueIsValidAsWritten(t *testing.T) {
	for text, want := range map[string]string{
		"defaults:\n  timeout: ${SEAWALL_UNSET}":               "line 2: ${SEAWALL_UNSET} is not set in the environment",
		"routes:\n- upstream: http://${SEAWALL_UNSET}":         "line 2: ${SEAWALL_UNSET} is not set in the environment",
		"routes:\n- upstream: http://u:${secret@h":             "line 2: a placeholder has no closing brace",
		"version: 1\ndefaults: {timeout: ${SEAWALL_UNSET:1s}}": "line 2: between brackets or braces",
	} {
		_, err := config.Parse("a.yml", []byte(text), nil)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "secret")
	}
	file := parse(t, "a.yml", "defaults:\n  group: ${SEAWALL_UNSET}")
	assert.Equal(t, "${SEAWALL_UNSET}", settings(t, file, "c").Group)
	assert.Len(t, file.Warnings, 1)
}

func TestSettingsFromAnotherHostCannotReadTheEnvironment(t *testing.T) {
	t.Setenv("PASSWORD", "secret")
	cfg, err := config.ParseCommand([]byte("group: ${PASSWORD}"))
	require.NoError(t, err)
	assert.Equal(t, "${PASSWORD}", cfg.Group)
}

func TestANameThatHasAnEntryStaysAsItIsWritten(t *testing.T) {
	t.Setenv("SERVICE", "users")
	file := parse(t, "a.yml", `
routes:
  - {name: "${SERVICE}", upstream: "http://127.0.0.1:1"}
  - {name: "${SERVICE}-v2", upstream: "http://127.0.0.1:1", prefix: /v2}
commands:
  ${SERVICE}: {timeout: 2s, bulkhead: "${POOL:db}"}
bulkheads:
  ${POOL:db}: {max_concurrent: 3}
`)
	assert.Empty(t, file.Warnings)
	got := settings(t, file, file.Routes[0].Name)
	assert.Equal(t, 2*time.Second, got.Timeout)
	assert.Equal(t, "${POOL:db}", got.Bulkhead)
	assert.Equal(t, "users-v2", file.Routes[1].Name)
}

func TestANameThatWouldExpandToNothingStaysAsItIsWritten(t *testing.T) {
	file := parse(t, "a.yml", "routes:\n- {name: '${SEAWALL_UNSET:}', upstream: 'http://127.0.0.1:1'}")
	assert.Equal(t, "${SEAWALL_UNSET:}", file.Routes[0].Name)
	assert.Len(t, file.Warnings, 1)
}
