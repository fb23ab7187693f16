package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/config"
)

// documents joins YAML documents, in which "T" stands for the key of the default timeout.
func documents(texts ...string) string {
	return strings.NewReplacer("T:", timeout+":", "T=", timeout+"=").Replace(strings.Join(texts, "\n---\n")) + "\n"
}

// loadFolder writes the files, and loads application.yml.
func loadFolder(t *testing.T, files map[string]string, profiles ...string) *config.File {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	file, err := config.Load(filepath.Join(dir, "application.yml"), &config.Options{Profiles: profiles})
	require.NoError(t, err)
	return file
}

func TestTheOldProfileKeyOrdersDocumentsByProfile(t *testing.T) {
	const old, modern = "spring.profiles: ", "spring.config.activate.on-profile: "
	for _, c := range []struct {
		text, chosen string
		want         time.Duration
	}{
		{documents(old+"prod\nT: 9000", "T: 500"), "prod", 9000},
		{documents(modern+"prod\nT: 9000", "T: 500"), "prod", 500},
		{documents(old+"prod\nT: 9000", "T: 500", modern+"dev"), "prod", 500},
		{documents(old+"prod\nT: 9000", "T: 500\nspring.config.use-legacy-processing: true", modern+"dev"), "prod", 9000},
		{documents(old+"a\nT: 1", old+"b\nT: 2"), "b,a", 1},
		{documents(old+"a\nT: 1", old+"b\nT: 2"), "a,b", 2},
		{documents(modern+"a\nT: 1", modern+"b\nT: 2"), "b,a", 2},
		{documents(old+"a\nT: 1", old+"a\nT: 2"), "a", 2},
		{documents(old+"a,c\nT: 1", old+"b\nT: 2"), "a,b,c", 1},
		{documents(old+"default\nT: 1", "T: 2"), "", 1},
		{documents(old+"db\nT: 1", old+"prod\nspring.profiles.include: db\nT: 2"), "prod", 1},
		{documents("spring.profiles.include: db", old+"prod\nT: 2", old+"db\nT: 1"), "prod", 2},
		{documents(old+"'!dev'\nT: 1", "T: 2"), "", 1},
		{documents(old+"prod\nT: 1", old+"'!dev'\nT: 2"), "prod", 1},
		{documents(old+"a\nT: 1", "spring.profiles.active: a", "spring.profiles.active: b", old+"b\nT: 2"), "", 1},
		{documents(old+"prod\napp.ms: 9000", "app.ms: 500\nT: ${app.ms}"), "prod", 9000},
	} {
		file := parse(t, "a.yml", c.text, strings.FieldsFunc(c.chosen, func(r rune) bool { return r == ',' })...)
		assert.Equal(t, c.want*ms, settings(t, file, "c").Timeout, "%s under %s", c.text, c.chosen)
		assert.Empty(t, file.Warnings)
	}
}

func TestAPlaceholderInKebabCaseFindsOtherSpellings(t *testing.T) {
	for text, want := range map[string]time.Duration{
		documents("T: ${app.read-timeout:500}\napp.readTimeout: 9000"):                      9000,
		documents("T: ${app.read-timeout:500}\napp.read_timeout: 9000"):                     9000,
		documents("T: ${app.readTimeout:500}\napp.read-timeout: 9000"):                      500,
		documents("T: ${app.read-timeout}\napp: {read-timeout: 1, readTimeout: 2}"):         1,
		documents("T: ${app.read-timeout}\napp.read-timeout: 1", "app.readTimeout: 2"):      2,
		documents("T: ${app.read-timeout:500}\napp.readTimeout: 9s # Hystrix ignores this"): 1000,
	} {
		assert.Equal(t, want*ms, settings(t, parse(t, "a.yml", text), "c").Timeout, text)
	}
}

func TestProfileFilesAreReadInTheOrderOfTheirProfiles(t *testing.T) {
	files := map[string]string{
		"application.yml":            documents("T: ${app.ms:500}\nspring.profiles.group.all: b,a", "spring.config.activate.on-profile: a\nT: 7"),
		"application-a.yml":          documents("T: 1"),
		"application-b.yaml":         documents("T: 2"),
		"application-c.yml":          documents("T: 3"),
		"application-c.properties":   documents("T=4"),
		"application-d.yml":          "app.ms: 5",
		"application-e.yml":          "spring.profiles.include: b",
		"application-f.yml":          documents("T: 8", "spring.config.activate.on-profile: d\nT: 9"),
		"application-empty.yml":      "",
		"application-comment.yml":    "# later",
		"application-default.yml":    documents("T: 6"),
		"application-broken.yml":     "{",
		"application-a/../other.yml": documents("T: 10"),
	}
	for chosen, want := range map[string]time.Duration{
		"": 6, "a": 1, "a,b": 2, "b,a": 1, "all": 1, "c": 4, "d": 5, "e": 2, "f": 8, "f,d": 9, "empty,comment": 500, "a/../other,d": 5,
	} {
		file := loadFolder(t, files, chosen)
		assert.Equal(t, want*ms, settings(t, file, "c").Timeout, chosen)
		if chosen != "" {
			assert.Empty(t, file.Warnings, chosen)
		}
	}
	assert.Regexp(t, `timeout 1ms \S+application-a.yml:1`, fmt.Sprint(loadFolder(t, files, "a").Explain("c")))
}

func TestABadProfileFileDoesNotStopAGoodFileFromOpening(t *testing.T) {
	for _, bad := range []string{"\n{", documents("\nT: soon"), "\nhystrix.command.c.metrics.rollingStats.numBuckets: 0"} {
		file := loadFolder(t, map[string]string{"application.yml": documents("T: 500"), "application-prod.yml": bad}, "prod")
		assert.Equal(t, 500*ms, settings(t, file, "c").Timeout)
		assert.Regexp(t, `application-prod.yml: line 2: .*no profile file is read$`, file.Warnings[0])
	}
}

func TestWhatIsNotFollowedGetsAWarning(t *testing.T) {
	base := documents("T: ${app.ms:500}")
	for _, c := range []struct{ main, beside, text, want string }{
		{main: "spring.config.import: optional:file:more.yml", want: "line 2: spring.config.import is not followed"},
		{main: "spring.config.import: [a, b]", want: "spring.config.import[0] is not followed"},
		{main: "feign.hystrix.enabled: ${SEAWALL_UNSET:false}", want: "feign.hystrix.enabled is not followed"},
		{main: "feign.hystrix.enabled: true"},
		{main: "feign.circuit-breaker.enabled: off", want: "turns Hystrix off"},
		{main: "spring.cloud.config: {uri: 'http://c', label: main}", want: "spring.cloud.config.uri is not followed"},
		{main: "spring.cloud.config: {uri: 'http://c', enabled: false}"},
		{main: "spring.cloud.config.server.git.uri: x"},
		{main: "---\nspring.profiles: dev\nfeign.hystrix.enabled: false"},
		{beside: "bootstrap.yml", text: "spring.cloud.nacos.config.server-addr: n", want: "bootstrap.yml is not read"},
		{beside: "bootstrap.yml", text: "spring.application.name: shop"},
		{beside: "application.properties", text: "app.ms=9", want: "it sets app.ms"},
		{beside: "config/application.yml", text: "spring.profiles.active: prod", want: "it sets spring.profiles.active"},
		{beside: "application-default.yml", text: "spring.profiles.active: prod", want: "spring.profiles.active is ignored"},
	} {
		files := map[string]string{"application.yml": base + c.main}
		if c.beside != "" {
			files[c.beside] = c.text
		}
		if warnings := loadFolder(t, files).Warnings; c.want == "" {
			assert.Empty(t, warnings, "%+v", c)
		} else if assert.Len(t, warnings, 1, "%+v", c) {
			assert.ErrorContains(t, warnings[0], c.want)
		}
	}
}

func TestAVariableThatSpringWouldReadGetsAWarning(t *testing.T) {
	for _, name := range []string{"HYSTRIX_THREADPOOL_DEFAULT_CORESIZE", timeout, "SPRING_APPLICATION_JSON", "ZUUL_SEMAPHORE_MAXSEMAPHORES"} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, "5")
			t.Setenv("HYSTRIX_DASHBOARD_PORT", "80")
			warnings := parse(t, "a.yml", documents("T: 1")).Warnings
			require.Len(t, warnings, 1)
			assert.Contains(t, warnings[0].Message, name+" is not followed")
			assert.Empty(t, parse(t, "a.yml", documents("T: ${"+name+"}")).Warnings)
		})
	}
}

func TestInactiveProfilesAreNamedWhenNothingApplies(t *testing.T) {
	file := loadFolder(t, map[string]string{
		"application.yml":       documents("server.port: 80", "spring.profiles: prod\nT: 1", "spring.profiles: dev"),
		"application-stage.yml": documents("T: 2"),
		"application-test.yml":  "server.port: 81",
	})
	require.Len(t, file.Warnings, 1)
	assert.Contains(t, file.Warnings[0].Message, `not active: ["prod" "stage"]`)
}

func TestZuulsRoutes(t *testing.T) {
	type limits struct {
		isolation seawall.Isolation
		slots     int
		pool      string
		ms        time.Duration
	}
	const (
		inline, thread, off = seawall.Inline, seawall.Goroutine, seawall.Off
		route, threads      = "zuul.routes.users: /users/**\n", "zuul.ribbonIsolationStrategy: thread\n"
	)
	for _, c := range []struct {
		text, name string
		want       limits
		warning    string
	}{
		{"zuul.semaphore.max-semaphores: 400\nT: 8000", "users", limits{inline, 400, "", 8000}, ""},
		{"zuul: {semaphore.maxSemaphores: 400}", "users", limits{inline, 400, "", 4000}, ""},
		{route + "T: 8000", "users", limits{inline, 100, "", 8000}, ""},
		{route + "T: 8000", "Users#get()", limits{thread, off, "Users#get()", 8000}, ""},
		{"zuul.eureka.users.semaphore.maxSemaphores: 7", "users", limits{inline, 7, "", 4000}, ""},
		{"zuul.eureka.users.semaphore.maxSemaphores: 7", "orders", limits{inline, 100, "", 4000}, ""},
		{route + "hystrix.command.users.execution.isolation.semaphore.maxConcurrentRequests: 3", "users", limits{inline, 3, "", 4000}, ""},
		{route + "hystrix.command.default.execution.isolation.semaphore.maxConcurrentRequests: 3", "users", limits{inline, 100, "", 4000}, "max-semaphores"},
		{route + "hystrix.command.default.execution.isolation.strategy: THREAD", "users", limits{inline, 100, "", 4000}, "ribbonIsolationStrategy"},
		{route + "hystrix.command.users.execution.isolation.strategy: THREAD", "users", limits{thread, off, "RibbonCommand", 4000}, ""},
		{threads, "users", limits{thread, off, "RibbonCommand", 4000}, ""},
		{threads + "zuul.threadPool: {useSeparateThreadPools: true, thread-pool-key-prefix: gw-}", "users", limits{thread, off, "gw-users", 4000}, ""},
		{route + "ribbon: {ReadTimeout: 3000, MaxAutoRetries: 1}", "users", limits{inline, 100, "", 16000}, ""},
		{route + "ribbon.ReadTimeout: 3000\nusers.ribbon.MaxAutoRetriesNextServer: 0", "users", limits{inline, 100, "", 4000}, ""},
		{route + "ribbon.ReadTimeout: 3000\nT: 700", "users", limits{inline, 100, "", 700}, ""},
		{route + "hystrix.command.default.execution.timeout.enabled: false", "users", limits{inline, 100, "", 0}, ""},
		{"zuul.semaphore.max-semaphores: many\nT: 1", "users", limits{inline, 100, "", 1}, "not a whole number"},
	} {
		file := parse(t, "a.yml", documents(c.text))
		s := settings(t, file, c.name)
		assert.Equal(t, c.want, limits{s.Isolation, s.MaxConcurrent, s.Bulkhead, s.Timeout / ms}, c.text)
		if c.warning == "" {
			assert.Empty(t, file.Warnings, c.text)
		} else if assert.Len(t, file.Warnings, 1, c.text) {
			assert.Contains(t, file.Warnings[0].Message, c.warning)
		}
	}
	explained := fmt.Sprint(parse(t, "a.yml", "zuul.semaphore.max-semaphores: 400").Explain())
	assert.Contains(t, explained, "{isolation inline Zuul's default} {max_concurrent 400 a.yml:1}")
}

func TestWhatHystrixIgnoresIsIgnored(t *testing.T) {
	file := properties(t, "command.default.threadPoolKeyOverride=all", "command.named.threadPoolKeyOverride=own")
	assert.Equal(t, []string{"c", "own"}, []string{settings(t, file, "c").Bulkhead, settings(t, file, "named").Bulkhead})
	require.Len(t, file.Warnings, 1)

	const strategy = ".execution.isolation.strategy="
	file = properties(t, "command.default"+strategy+"SEMAPHORE", "command.lower"+strategy+"semaphore")
	assert.Equal(t, seawall.Inline, settings(t, file, "c").Isolation)
	assert.Equal(t, seawall.Goroutine, settings(t, file, "lower").Isolation, "Hystrix takes its built-in default, not the file's")
	require.Len(t, file.Warnings, 1)

	for _, name := range []string{"Default", "defaults", "db*"} {
		assert.Len(t, properties(t, "command."+name+"."+timeoutKey+"=5").Warnings, 1, name)
	}
}

func TestValuesAreReadAsJavaReadsThem(t *testing.T) {
	assert.EqualValues(t, seawall.Off, settings(t, properties(t, "command.default.fallback.enabled=N"), "c").Fallbacks)
	for text, want := range map[string]time.Duration{"0x10": 16, "0100": 64, "'0100'": 100, "0900": 900, "1_000": 1000} {
		assert.Equal(t, want*ms, settings(t, parse(t, "a.yml", timeout+": "+text), "c").Timeout, text)
	}
}

func TestHystrixsDefaultsBeatAnAdapters(t *testing.T) {
	s := define(t, properties(t, "threadpool.default.coreSize=3"), nil, "c", seawall.Config{Role: seawall.Client}).Settings()
	assert.Equal(t, []any{time.Second, seawall.On}, []any{s.Timeout, s.CountLocal})
}

func TestAServerFollowsItsOwnKeysAndNotTheDefaults(t *testing.T) {
	file := properties(t, "command.default."+timeoutKey+"=70", "command.timed."+timeoutKey+"=90",
		"command.forced.circuitBreaker.forceOpen=true", "command.ruled.circuitBreaker.requestVolumeThreshold=5")
	const off = time.Duration(seawall.Off)
	for name, want := range map[string][]any{
		"other": {off, seawall.Disabled}, "timed": {90 * ms, seawall.Disabled}, "forced": {off, seawall.ForcedOpen}, "ruled": {off, seawall.Auto},
	} {
		s := define(t, file, nil, name, seawall.Config{Role: seawall.Server}).Settings()
		assert.Equal(t, want, []any{s.Timeout, s.Mode}, name)
	}
}

func TestThePoolsDefaultsAreExplained(t *testing.T) {
	explained := fmt.Sprint(properties(t, "threadpool.default.coreSize=30").Explain())
	assert.Contains(t, explained, "{bulkhead defaults [{max_concurrent 30 a.properties:1} {queue off Hystrix default}]}")
}
