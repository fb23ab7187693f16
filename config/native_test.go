package config_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/config"
)

const ms = time.Millisecond

func parse(t testing.TB, name, text string, profiles ...string) *config.File {
	t.Helper()
	file, err := config.Parse(name, []byte(text), &config.Options{Profiles: profiles})
	require.NoError(t, err)
	return file
}

// define returns a command of an engine that has the file as its source.
func define(t *testing.T, file *config.File, options *seawall.Options, name string, own seawall.Config) *seawall.Command {
	t.Helper()
	eng := seawall.New(options)
	t.Cleanup(eng.Close)
	require.NoError(t, eng.Reload(func() (seawall.Source, error) { return file, nil }))
	cmd, err := eng.Define(name, own)
	require.NoError(t, err)
	return cmd
}

func settings(t *testing.T, file *config.File, name string) seawall.Config {
	t.Helper()
	return define(t, file, nil, name, seawall.Config{}).Settings()
}

func TestOurFormat(t *testing.T) {
	file, err := config.Load("testdata/seawall.yml", nil)
	require.NoError(t, err)
	assert.Empty(t, file.Warnings)

	var none seawall.Config
	assert.Equal(t, seawall.Config{Timeout: 800 * ms, MinCalls: 10}, file.Command("other", none, none))
	assert.Equal(t, seawall.Config{Timeout: 200 * ms, MinCalls: 10, Attempts: 3, Policy: seawall.Adaptive, Bulkhead: "database"},
		file.Command("orders", none, none))
	assert.Equal(t, seawall.Config{Timeout: seawall.Off, MinCalls: 10, Mode: seawall.ForcedOpen, Sleep: seawall.Zero},
		file.Command("reports", none, none))
	assert.Equal(t, seawall.BulkheadConfig{MaxConcurrent: 20, Queue: 5}, file.Bulkhead("database", seawall.BulkheadConfig{Queue: 1}))

	assert.EqualExportedValues(t, []config.Route{
		{
			Name: "users", Prefix: "/users", StripPrefix: true, Upstream: &url.URL{Scheme: "http", Host: "127.0.0.1:9001"},
			Fallback: &config.Response{Status: 200, Headers: map[string]string{"Content-Type": "application/json"}, Body: `{"name": "guest"}`},
		},
		{Name: "site", Host: "shop.example.com", Prefix: "/", Upstream: &url.URL{Scheme: "http", Host: "127.0.0.1:9002"}},
	}, file.Routes)
}

func TestLaterLayersWinInEveryFormat(t *testing.T) {
	for name, text := range map[string]string{
		"a.yml": "defaults: {timeout: 2ms, sleep: 2ms, min_calls: 2}\ncommands: {c: {min_calls: 4}}",
		"a.properties": `hystrix.command.default.execution.isolation.thread.timeoutInMilliseconds=2
			hystrix.command.default.circuitBreaker.sleepWindowInMilliseconds=2
			hystrix.command.default.circuitBreaker.requestVolumeThreshold=2
			hystrix.command.c.circuitBreaker.requestVolumeThreshold=4`,
	} {
		options := &seawall.Options{Defaults: seawall.Config{MaxFallbacks: 1, Timeout: ms, Sleep: ms, MinCalls: 1}}
		s := define(t, parse(t, name, text), options, "c", seawall.Config{Sleep: 3 * ms, MinCalls: 3}).Settings()
		assert.Equal(t, []any{1, 2 * ms, 3 * ms, 4}, []any{s.MaxFallbacks, s.Timeout, s.Sleep, s.MinCalls}, name)
	}
}

func TestEveryPrintedValueReadsBack(t *testing.T) {
	file := parse(t, "a.yml", "commands: {c: {policy: adaptive, group: g, sleep: 0, queue: 0, cache: off, slow_call: 1.5 s, error_percent: 29%}}")
	var text strings.Builder
	for _, s := range file.Explain("c")[0].Settings {
		if s.Value != "-" {
			fmt.Fprintf(&text, "%s: %s\n", s.Key, s.Value)
		}
	}
	cfg, err := config.ParseCommand([]byte(text.String()))
	require.NoError(t, err)
	cfg, err = cfg.Resolve()
	require.NoError(t, err)
	assert.Equal(t, settings(t, file, "c"), cfg)
	assert.Equal(t, []any{1500 * ms, 29, time.Duration(0)}, []any{cfg.SlowCall, cfg.ErrorPercent, cfg.Sleep})
}

func TestErrorsNameTheLineAndTheCure(t *testing.T) {
	const route = "routes:\n- name: a\n  upstream: http://h\n"
	for text, want := range map[string]string{
		"":                                       "the file is empty",
		"# later\n---\n":                         "only comments",
		"a\x00b":                                 "zero bytes",
		"defaults:\n\ttimeout: 1s":               "line 2: this line is indented with a tab",
		"version:\u00a01\ndefaults: {}":          "line 1: this line has a no-break space",
		"```yaml\ndefaults: {}\n```":             "line 1: this line is a Markdown fence",
		"version: 1\ndefaults: a: b":             "line 2: this is not valid YAML",
		"{\n// why\n\"version\": 1}":             `line 2: a comment must start with "#"`,
		"version: 1.0\ndefaults: {queue: 1.000}": `line 2: queue: "1.000" is not a whole number`,
		"version: 2\nnovelty: 1":                 `line 1: the version is "2"`,
		"defaults: {}\n---\ndefaults: {}":        "line 3: a second document",
		"hystrix.command.a.b=1":                  `must end in ".properties"`,
		"comands: {}":                            `line 1: unknown key "comands": did you mean "commands"?`,
		"timeout: 1s":                            "it belongs under defaults",
		"defaults:\n  timeot: 1s":                `line 2: unknown key "timeot": did you mean "timeout"?`,
		"defaults:\n  maxConcurrent: 1":          `did you mean "max_concurrent"?`,
		"defaults:\n  timeout_ms: 1":             `did you mean "timeout"?`,
		"defaults:\n  colour: red":               "the keys here are group, policy",
		"defaults:\n  timeout:1s":                "a space after the colon",
		"defaults:\n  timeout: 200":              `line 2: timeout: "200" is not a duration with a unit`,
		"defaults:\n  timeout: false":            "write off",
		"defaults:\n  timeout:":                  "line 2: timeout has no value",
		"defaults:\n  timeout: [1s]":             "must be a single value",
		"defaults:\n  timeout: -1ns":             "is negative",
		"defaults:\n  queue: -2":                 "is negative",
		"defaults:\n  queue: 1.5":                "not a whole number",
		"defaults:\n  queue: 99999999999":        "too large",
		"defaults:\n  policy: clever":            "not one of standard, adaptive",
		"defaults:\n  cache: maybe":              "not true, false, on or off",
		"defaults:\n  sleep: off":                "line 2: sleep cannot be off",
		"defaults:\n  group: caf\xe9":            "save the file as UTF-8",
		"commands:\n  a:\n    attempts: 0":       "line 3: attempts is 0, but must be from 1",
		"commands:\n  a:\n    buckets: 20000":    "line 3: window of 10s in 20000 buckets",
		"commands:\n  a: {}\n  a: {}":            `line 3: "a" is already set on line 2`,
		"commands:\n  \"a\\nb\": {}":             "control character",
		"bulkheads:\n  b:\n    timeout: 1s":      `line 3: unknown key "timeout"`,

		"routes:\n  a: {}":                                    "must be a list",
		"routes:\n- name: a":                                  `line 2: route "a" has no upstream`,
		"routes:\n- upstream: http://h":                       "has no name",
		"routes:\n- upstream: localhost:80":                   "line 2: upstream: want an http or https URL",
		"routes:\n- upstream: http://a:99999":                 "line 2: upstream: the port must be from 1 to 65535",
		"routes:\n- upstream: http://a/b#c":                   `line 2: upstream: the URL has a "#"`,
		"version: 1\n# a \u0096 b":                            "line 2: this line has a control character",
		route + "  prefix: /api/*":                            "line 4: prefix",
		route + "  host: http://h":                            "line 4: host",
		route + "  fallback: {status: 99}":                    "from 200 to 599",
		route + "  fallback: {status: 204, body: x}":          "cannot have a body",
		route + "  fallback: {headers: {a: \"b\\r\\nc: d\"}}": "line break",
		route + "  fallback: {headers: {content-length: 1}}":  "sets this header",
		route + "- {name: a, upstream: 'http://h', host: h}":  "line 4: route \"a\" has the same name as the one on line 2",
		route + "- {name: b, upstream: 'http://h'}":           "same host and prefix",
	} {
		_, err := config.Parse("a.yml", []byte(text), nil)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestAllErrorsAreListedOnceAndInOrder(t *testing.T) {
	_, err := config.Parse("a.yml", []byte("commands:\n  a: &a\n    sleep: 1\n  b: *a\ncolour: red"), nil)
	assert.Regexp(t, `^a.yml: line 3: [^\n]*\na.yml: line 5: [^\n]*$`, err)
	var first config.Problem
	require.ErrorAs(t, err, &first)
	assert.Equal(t, 3, first.Line)
}

func TestAnUpstreamsSecretsAreNeverShown(t *testing.T) {
	_, err := config.Parse("a.yml", []byte("routes: [{name: a, upstream: 'ftp://u:secret@h'}]"), nil)
	require.Error(t, err)
	assert.NotContains(t, err.Error(), "secret")
	file := parse(t, "a.yml", "routes: [{name: a, upstream: 'http://u:secret@h?key=secret'}]")
	assert.NotContains(t, fmt.Sprint(file.Explain()), "secret")
}

func TestParseCommand(t *testing.T) {
	cfg, err := config.ParseCommand([]byte("version: 1\nmode: forced_open\n"))
	require.NoError(t, err)
	assert.Equal(t, seawall.Config{Mode: seawall.ForcedOpen}, cfg)
	for text, want := range map[string]string{"": "empty", "version: 2": "version", "mod: auto": `"mode"`, "probes: 0": "line 1: probes"} {
		_, err := config.ParseCommand([]byte(text))
		assert.ErrorContains(t, err, want)
	}
}

func TestAFileWithRoutesIsExplainedWithTheProxysTimeout(t *testing.T) {
	file := parse(t, "a.yml", "routes: [{name: a, upstream: 'http://a.test'}]\ncommands: {b: {timeout: 1s}}")
	sections := file.Explain("a", "b")
	assert.Contains(t, sections[0].Settings, config.Setting{Key: "timeout", Value: "1m0s", Origin: "the proxy's default"})
	assert.Contains(t, sections[1].Settings, config.Setting{Key: "timeout", Value: "1s", Origin: "a.yml:2"})

	proxy := &seawall.Options{Defaults: seawall.Config{Role: seawall.Client}}
	for _, file := range []*config.File{file, parse(t, "a.properties", "hystrix.command.b.fallback.enabled=false")} {
		assert.Equal(t, config.ProxyTimeout, define(t, file, proxy, "a", seawall.Config{}).Settings().Timeout)
	}
}

func explained(file *config.File) string { return fmt.Sprint(file.Explain()) }

func TestATimeoutOfZeroIsOff(t *testing.T) {
	for _, text := range []string{"defaults:\n  timeout: 0", "commands:\n  c: {timeout: 0ms}"} {
		file := parse(t, "a.yml", text)
		assert.EqualValues(t, seawall.Off, settings(t, file, "c").Timeout)
		require.Len(t, file.Warnings, 1)
		assert.ErrorContains(t, file.Warnings[0], "line 2: a timeout of 0 is read as off")
	}
	cfg, err := config.ParseCommand([]byte("timeout: 0s"))
	require.NoError(t, err)
	assert.EqualValues(t, seawall.Off, cfg.Timeout)
}

func TestEachPercentageCanHaveItsSign(t *testing.T) {
	file := parse(t, "a.yml", "defaults: {inject_errors: 30%, hedge_percentile: 95 %, slow_percent: 40%}")
	cfg := settings(t, file, "c")
	assert.Equal(t, []any{30, 95.0, 40}, []any{cfg.InjectErrors, cfg.HedgePercentile, cfg.SlowPercent})
}

func TestASettingThatLetsNoCallSucceedOpensWithAWarning(t *testing.T) {
	for _, line := range []string{"timeout: 50us", "max_concurrent: 0", "rate: 0", "max_streams: 0", "fleet_rate: 0"} {
		file := parse(t, "a.yml", "commands:\n  c:\n    "+line)
		assert.Len(t, file.Warnings, 1, line)
		settings(t, file, "c")
	}
}

func TestAnyValidJSONIsRead(t *testing.T) {
	file := parse(t, "a.json", "{\n\t\"commands\":\t{\"db\\/\\ud83d\\ude00\\\\/\": {\n\t\t\"timeout\":\"2s\"}}}")
	assert.Contains(t, fmt.Sprint(file.Explain(`db/😀\/`)), "{timeout 2s a.json:3}")
}
