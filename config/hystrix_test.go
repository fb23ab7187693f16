package config_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/config"
)

const (
	timeoutKey = "execution.isolation.thread.timeoutInMilliseconds"
	timeout    = "hystrix.command.default." + timeoutKey
)

// properties reads lines that lack the "hystrix." before them.
func properties(t *testing.T, lines ...string) *config.File {
	t.Helper()
	return parse(t, "a.properties", "hystrix."+strings.Join(lines, "\nhystrix."))
}

func TestBothJavaFormatsMeanTheSame(t *testing.T) {
	for _, path := range []string{"testdata/hystrix.properties", "testdata/application.yml"} {
		file, err := config.Load(path, nil)
		require.NoError(t, err)
		assert.Empty(t, file.Warnings)

		orders := define(t, file, nil, "OrderClient#get(String)", seawall.Config{}).Status()
		assert.Equal(t, []any{2500 * ms, 10, seawall.Goroutine}, []any{orders.Settings.Timeout, orders.Settings.MinCalls, orders.Settings.Isolation})
		assert.Equal(t, seawall.BulkheadStatus{Name: "orders", Shared: true, BulkheadConfig: seawall.BulkheadConfig{MaxConcurrent: 20, Queue: 5}}, orders.Bulkhead)

		want := seawall.Defaults()
		want.Timeout, want.MinCalls, want.Sleep, want.MaxConcurrent, want.MaxFallbacks = 800*ms, 10, 0, 10, 10
		want.CountLocal = seawall.On
		assert.EqualExportedValues(t, want, settings(t, file, "com.shop.Users"))
		assert.Equal(t, 50, settings(t, file, "Prices").BatchSize)
		assert.Equal(t, 50, define(t, file, nil, "GetPrices", seawall.Config{Collapser: "Prices"}).Settings().BatchSize)
	}
}

func TestEachPropertyReachesItsSetting(t *testing.T) {
	for line, change := range map[string]func(*seawall.Config){
		timeoutKey + "=0":                                      func(c *seawall.Config) { c.Timeout = 0 },
		timeoutKey + `="250" `:                                 func(c *seawall.Config) { c.Timeout = 250 * ms },
		"execution.timeout.enabled=FALSE":                      func(c *seawall.Config) { c.Timeout = seawall.Off },
		"fallback.enabled=false":                               func(c *seawall.Config) { c.Fallbacks = seawall.Off },
		"fallback.isolation.semaphore.maxConcurrentRequests=0": func(c *seawall.Config) { c.MaxFallbacks = 0 },
		"circuitBreaker.requestVolumeThreshold=0":              func(c *seawall.Config) { c.MinCalls = 0 },
		"circuitBreaker.errorThresholdPercentage=0":            func(c *seawall.Config) { c.ErrorPercent = 0 },
		"circuitBreaker.errorThresholdPercentage=101":          func(c *seawall.Config) { c.ErrorPercent = seawall.Off },
		"metrics.rollingStats.timeInMilliseconds=4000":         func(c *seawall.Config) { c.Window = 4 * time.Second },
		"metrics.rollingStats.numBuckets=4":                    func(c *seawall.Config) { c.Buckets = 4 },
		"metrics.rollingPercentile.enabled=false":              func(c *seawall.Config) { c.LatencyWindow = seawall.Off },
		"metrics.rollingPercentile.timeInMilliseconds=600":     func(c *seawall.Config) { c.LatencyWindow = 600 * ms },
		"metrics.rollingPercentile.numBuckets=3":               func(c *seawall.Config) { c.LatencyBuckets = 3 },
		"metrics.healthSnapshot.intervalInMilliseconds=100":    func(c *seawall.Config) { c.SnapshotInterval = 100 * ms },
		"metrics.healthSnapshot.intervalInMilliseconds=0":      func(c *seawall.Config) { c.SnapshotInterval = 10 * ms },
		"requestCache.enabled=false":                           func(c *seawall.Config) { c.Cache = seawall.Off },

		"execution.isolation.semaphore.maxConcurrentRequests=3": func(*seawall.Config) {}, // not for a thread
	} {
		want := seawall.Defaults()
		want.Isolation, want.Bulkhead, want.MaxConcurrent, want.MaxFallbacks = seawall.Goroutine, "c", seawall.Off, 10
		want.CountLocal = seawall.On
		change(&want)
		for _, name := range []string{"default", "c"} {
			assert.EqualExportedValues(t, want, settings(t, properties(t, "command."+name+"."+line), "c"), line)
		}
	}
}

func TestEachBreakerSwitchInheritsAlone(t *testing.T) {
	switches := []string{"enabled", "forceOpen", "forceClosed"}
	for combination := range 729 { // unset, true or false, for three switches in two layers
		lines, on := []string{"command.other.fallback.enabled=true"}, []bool{true, false, false}
		for _, name := range []string{"default", "c"} {
			for i, key := range switches {
				if choice := combination % 3; choice > 0 {
					on[i] = choice == 1
					lines = append(lines, fmt.Sprintf("command.%s.circuitBreaker.%s=%v", name, key, on[i]))
				}
				combination /= 3
			}
		}
		want := seawall.Auto
		switch {
		case !on[0]:
			want = seawall.Disabled
		case on[1]:
			want = seawall.ForcedOpen
		case on[2]:
			want = seawall.ForcedClosed
		}
		require.Equal(t, want, properties(t, lines...).Command("c", seawall.Config{}, seawall.Config{}).Mode, lines)
	}
}

func TestCodeTakesPartInHystrixsLayers(t *testing.T) {
	file := properties(t, "command.default.execution.timeout.enabled=false", "command.default."+timeoutKey+"=70",
		"command.timed.execution.timeout.enabled=true", "command.long."+timeoutKey+"=9000",
		"command.default.threadPoolKeyOverride=", "command.timed.circuitBreaker.forceOpen=false")
	resolve := func(name string, own seawall.Config) seawall.Config {
		return define(t, file, nil, name, own).Settings()
	}

	assert.Equal(t, 70*ms, resolve("timed", seawall.Config{Timeout: seawall.Off}).Timeout)
	assert.EqualValues(t, seawall.Off, resolve("long", seawall.Config{}).Timeout)
	assert.Equal(t, 5*ms, resolve("c", seawall.Config{Timeout: 5 * ms}).Timeout)
	assert.Equal(t, seawall.Auto, resolve("timed", seawall.Config{Mode: seawall.ForcedOpen}).Mode)
	assert.Equal(t, seawall.Disabled, resolve("timed", seawall.Config{Mode: seawall.Disabled}).Mode)
	assert.Equal(t, "g", resolve("c", seawall.Config{Group: "g"}).Bulkhead)
	assert.Equal(t, "b", resolve("c", seawall.Config{Group: "g", Bulkhead: "b"}).Bulkhead)
	assert.Equal(t, 3, resolve("c", seawall.Config{MaxConcurrent: 3}).MaxConcurrent)
	inline := resolve("c", seawall.Config{Isolation: seawall.Inline, Group: "g"})
	assert.Equal(t, []any{"", 10}, []any{inline.Bulkhead, inline.MaxConcurrent})
}

func TestPoolSizes(t *testing.T) {
	const off = seawall.Off
	for _, c := range []struct {
		lines     string
		own, want seawall.BulkheadConfig
	}{
		{lines: "other.coreSize=1", want: size(10, off)},
		{lines: "default.coreSize=4 p.maximumSize=8", want: size(4, off)},
		{lines: "default.allowMaximumSizeToDivergeFromCoreSize=true p.maximumSize=30", want: size(30, off)},
		{lines: "p.allowMaximumSizeToDivergeFromCoreSize=true p.coreSize=30", want: size(30, off)},
		{lines: "p.coreSize=0 p.maxQueueSize=0", want: size(seawall.Zero, off)},
		{lines: "p.maxQueueSize=3", want: size(10, 3)},
		{lines: "p.maxQueueSize=100 default.queueSizeRejectionThreshold=40", want: size(10, 40)},
		{lines: "default.maxQueueSize=100 p.maxQueueSize=-1", want: size(10, off)},
		{lines: "default.coreSize=4", own: size(50, 20), want: size(50, 20)},
		{lines: "p.coreSize=4 p.maxQueueSize=9", own: size(50, off), want: size(4, 9)},
	} {
		file := properties(t, strings.Fields("threadpool."+strings.ReplaceAll(c.lines, " ", " threadpool."))...)
		assert.Equal(t, c.want, file.Bulkhead("p", c.own), c.lines)
	}
}

func size(slots, queue int) seawall.BulkheadConfig {
	return seawall.BulkheadConfig{MaxConcurrent: slots, Queue: queue}
}

func TestNamesAreTakenExactly(t *testing.T) {
	for _, name := range []string{"a.b.c", "C#get(String[],int)", "[x]", "fallback.enabled", "Default", "注文", "GET /a/{id}"} {
		escaped := strings.ReplaceAll(name, " ", `\ `)
		for _, file := range []*config.File{
			properties(t, "command."+escaped+"."+timeoutKey+"=7"),
			parse(t, "a.yml", fmt.Sprintf("hystrix.command:\n  %q:\n    %s: 7", "["+name+"]", timeoutKey)),
		} {
			assert.Equal(t, 7*ms, settings(t, file, name).Timeout, name)
			assert.Equal(t, time.Second, settings(t, file, strings.ToLower(name)+"x").Timeout, name)
		}
	}
}

func TestUnknownAndInapplicableKeysAreWarnings(t *testing.T) {
	for line, want := range map[string]string{
		"command.a.b.execution.isolation.thread.timeoutInMiliseconds=5": `did you mean "hystrix.command.a.b.` + timeoutKey + `"?`,
		"command.default.circuit-breaker.force-open=true":               `did you mean "hystrix.command.default.circuitBreaker.forceOpen"?`,
		"command." + timeoutKey + "=5":                                  "is ignored",
		"threadPool.default.coreSize=5":                                 `did you mean "hystrix.threadpool.default.coreSize"?`,
		"threadpool.coreSize=5":                                         `did you mean "hystrix.threadpool.default.coreSize"?`,
		"threadpool.default.keepAliveTimeMinutes=${UNSET}":              "goroutines are not kept",
		"shareSecurityContext=true":                                     "not a property of a command",
		"=":                                                             "not a property of a command",
		"command.default.fallback.enabled=":                             "has no value",
		"command.a.fallback.enabled=no\nhystrix.command.a.fallback.enabled=yes": "line 2 sets it again",
	} {
		file := properties(t, line)
		require.Len(t, file.Warnings, 1, line)
		assert.Contains(t, file.Warnings[0].Error(), "a.properties: line 1: ")
		assert.Contains(t, file.Warnings[0].Message, want)
		assert.Equal(t, settings(t, parse(t, "a.properties", "a=1"), "c"), settings(t, file, "c"), line)
	}
}

func TestABadValueIsAnErrorAtItsLine(t *testing.T) {
	for line, want := range map[string]string{
		timeout + "=2s":                                              "not a whole number",
		timeout + "=-1":                                              "negative",
		timeout + "=500 # half a second":                             "on a line of its own",
		timeout + `=\u12`:                                            "no valid escape",
		timeout + "=${SEAWALL_UNSET}":                                "${SEAWALL_UNSET} is set in neither",
		timeout + "=${a:1":                                           "no closing brace",
		timeout + "=${a}\na=${b}\nb=${a}":                            "in a circle",
		timeout + "=${a}\na=${a}" + strings.Repeat("x", 100):         "limit of 4096 bytes",
		"hystrix.command.x.execution.isolation.strategy=FIBER":       "not THREAD or SEMAPHORE",
		"hystrix.command.x.metrics.rollingStats.numBuckets=0":        "buckets is 0",
		"hystrix.collapser.x.maxRequestsInBatch=0":                   "batch_size is 0",
		"hystrix.command.caf\xe9.fallback.enabled=true":              "UTF-8",
		"spring.profiles=a &\nhystrix.command.x.fallback.enabled=no": "not a profile",
	} {
		_, err := config.Parse("a.properties", []byte("long=a\\\r\n  b\r\n"+line), nil)
		assert.ErrorContains(t, err, "a.properties: line 3: ", line)
		assert.ErrorContains(t, err, want, line)
	}
}

func TestPlaceholders(t *testing.T) {
	t.Setenv("FROM_ENV", "11")
	t.Setenv("APP_READ_TIMEOUT", "12")
	for value, want := range map[string]time.Duration{
		"${FROM_ENV:1}": 11, "${app.read-timeout}": 12, "${SEAWALL_UNSET:13}": 13, "${app.base}": 14, "${app.base}0": 140,
		"${SEAWALL_UNSET:${app.base:1}}": 14, "${app.${app.which}}": 14, "${FROM_ENV:${SEAWALL_UNSET}}": 11, "${SEAWALL_UNSET:}": 1000,
	} {
		file := parse(t, "a.yml", timeout+": "+value+"\napp: {base: 14, which: base, read-timeout: 1}")
		assert.Equal(t, want*ms, settings(t, file, "c").Timeout, value)
	}
}

func TestOnlyChosenProfilesApply(t *testing.T) {
	t.Setenv("SPRING_PROFILES_ACTIVE", "")
	for _, c := range []struct {
		base, condition, chosen string
		applies                 bool
	}{
		{"", "spring.profiles: prod", "", false},
		{"", "spring: {profiles: prod}", "prod", true},
		{"", "spring: {profiles: 'dev, prod'}", "prod", true},
		{"", "spring.config: {activate.on-profile: [dev, eu-west]}", "eu-west", true},
		{"", "spring.config.activate.onProfile: prod", "production", false},
		{"", "spring.profiles: '!prod'", "", true},
		{"", "spring.profiles: 'prod & !(eu | us)'", "prod,asia", true},
		{"", "spring.profiles: 'prod & !(eu | us)'", "prod,us", false},
		{"", "spring.profiles: default", "", true},
		{"", "spring.profiles: default", "prod", false},
		{"", "spring.profiles.active: prod", "", true},
		{"", "spring.config.activate.on-cloud-platform: kubernetes", "", false},
		{"spring.profiles.active: ${SEAWALL_UNSET:dev}", "spring.profiles: dev", "", true},
		{"spring.profiles.active: dev", "spring.profiles: dev", "prod", false},
		{"spring.profiles.active: @built@", "spring.profiles: dev", "", false},
		{"spring.profiles.include: [db]", "spring.profiles: db", "prod", true},
		{"spring.profiles.group.prod: db,prod", "spring.profiles: db", "prod", true},
	} {
		text := fmt.Sprintf("%s\n%s: 1\n---\n%s\n%[2]s: 2\n", c.base, timeout, c.condition)
		file := parse(t, "a.yml", text, strings.FieldsFunc(c.chosen, func(r rune) bool { return r == ',' })...)
		assert.Equal(t, c.applies, settings(t, file, "c").Timeout == 2*ms, "%+v", c)
	}

	text := timeout + "=1\n#---\nspring.config.activate.on-profile=prod\n" + timeout + "=2\n"
	assert.Equal(t, ms, settings(t, parse(t, "a.properties", text), "c").Timeout)
	assert.Empty(t, parse(t, "a.properties", text, "prod").Warnings)
	assert.Contains(t, parse(t, "a.properties", text, "prdo").Warnings[0].Message, `no document is for the profile "prdo"`)
	t.Setenv("SPRING_PROFILES_ACTIVE", "prod")
	assert.Equal(t, 2*ms, settings(t, parse(t, "a.properties", text), "c").Timeout)
}

func TestUnrelatedKeysAreNeverAnError(t *testing.T) {
	for name, others := range map[string]string{
		"a.properties": "=1\nlonely\npath=C:\\users\\\\\nloop=${loop}\nopen=${\n# a comment does not continue\\\nfeign.hystrix.enabled=true\n",
		"a.yml": "a: 1\na: 2\n? [x, y]\n: !custom {z: ~}\nloop: ${loop}\nversion: @project.version@-beta\nroutes: [1, [2]]\n" +
			"secret: '{cipher}abc'\n---\n- a list\n---\n---\nspring.profiles: ${SEAWALL_UNSET}\n---\n",
	} {
		file := parse(t, name, others+timeout+": 7")
		assert.Empty(t, file.Warnings)
		assert.Equal(t, 7*ms, settings(t, file, "c").Timeout)
	}
	assert.Contains(t, parse(t, "application.yml", "server.port: 80").Warnings[0].Message, "no hystrix.* key")
}

func TestAMisplacedKeyGetsAdvice(t *testing.T) {
	for text, want := range map[string]string{
		"hystrix.command.a.execution.isolation.timeoutInMilliseconds: 5": `"hystrix.command.a.execution.isolation.thread.timeoutInMilliseconds"?`,
		"hystrix.command.a.enabled: false":                               "it is not a property",
		"hystrix.threadpool.default:\n  coreSize:30":                     `"coreSize:30" under it needs a space after the colon`,
	} {
		warnings := parse(t, "a.yml", text).Warnings
		require.Len(t, warnings, 1)
		assert.Contains(t, warnings[0].Message, want)
	}
}
