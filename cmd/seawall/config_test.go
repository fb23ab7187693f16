package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func checkConfig(t *testing.T, name, text string, args ...string) (stdout, stderr string, err error) {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	var out, errOut strings.Builder
	root := newRoot()
	root.SetOut(&out)
	root.SetErr(&errOut)
	root.SetArgs(append([]string{"config", path}, args...))
	err = root.ExecuteContext(t.Context())
	return out.String(), errOut.String(), err
}

func TestConfigPrintsEachValueWithItsOrigin(t *testing.T) {
	stdout, stderr, err := checkConfig(t, "application.yml", `hystrix.shareSecurityContext: true
hystrix.command.default.circuitBreaker.requestVolumeThreshold: 5
---
spring.profiles: prod
hystrix.threadpool.pay.coreSize: 30
`, "--profile", "prod", "pay")
	require.NoError(t, err)
	assert.Regexp(t, `(?s)^command pay\n.*min_calls +5 +\S+application.yml:2\n.*sleep +5s +Hystrix default\n`, stdout)
	assert.Regexp(t, `attempts +1 +built-in default\n`, stdout)
	assert.Regexp(t, `bulkhead pay\n +max_concurrent +30 +\S+application.yml:5\n`, stdout)
	assert.Regexp(t, `^warning: \S+: line 1: "hystrix.shareSecurityContext" is ignored`, stderr)
}

func TestConfigFailsOnAnError(t *testing.T) {
	stdout, _, err := checkConfig(t, "seawall.yml", "defaults:\n  timeot: 1s\n")
	assert.ErrorContains(t, err, `line 2: unknown key "timeot": did you mean "timeout"?`)
	assert.Empty(t, stdout)
}

func TestConfigQuestionsANearMissOfANamedCommand(t *testing.T) {
	_, stderr, err := checkConfig(t, "seawall.yml", "commands:\n  user: {timeout: 2s}\n", "users")
	require.NoError(t, err)
	assert.Contains(t, stderr, `line 2: "user" matches no command: did you mean "users"?`)
}

func TestConfigWarnsOfAMissingTLSFile(t *testing.T) {
	_, stderr, err := checkConfig(t, "seawall.yml", "routes: [{name: a, upstream: 'https://localhost', tls: {ca: missing.pem}}]")
	require.NoError(t, err)
	assert.Contains(t, stderr, `route "a": the upstream's CA: open missing.pem`)
}
