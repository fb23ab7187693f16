package e2e

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func startProxy(t *testing.T, args ...string) *process {
	return startSeawall(t, append([]string{"proxy", "--listen", "0", "--admin", ":0"}, args...)...)
}

// startUpstream answers /fail with 500, and never answers /hang. Other paths are echoed.
func startUpstream(t *testing.T) *httptest.Server {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/fail":
			w.WriteHeader(http.StatusInternalServerError)
		case "/hang":
			<-r.Context().Done()
		default:
			fmt.Fprint(w, r.URL.Path)
		}
	}))
	t.Cleanup(upstream.Close)
	return upstream
}

func statusOf(t *testing.T, url string) int {
	response, err := (&http.Client{Timeout: patience}).Get(url)
	require.NoError(t, err)
	response.Body.Close()
	return response.StatusCode
}

func TestTheProxyGuardsAnUpstreamAndKeepsItsPasswordSecret(t *testing.T) {
	upstream := startUpstream(t)
	host := upstream.Listener.Addr().String()
	p := startProxy(t, "--upstream", "http://user:s3cret@"+host)
	front, admin := p.url("proxy"), p.url("admin")
	assert.Contains(t, front, "127.0.0.1:")

	assert.Equal(t, "/hello", fetch(t, front+"/hello"))
	upstream.Close()
	for range 19 {
		require.Equal(t, 502, statusOf(t, front))
	}
	assert.Equal(t, 503, statusOf(t, front))
	p.await(`circuit open" command=` + host + ` .*19 of 20`)

	var snapshots []struct{ Name string }
	require.NoError(t, json.Unmarshal([]byte(fetch(t, admin+"/snapshots")), &snapshots))
	assert.Equal(t, []struct{ Name string }{{host}}, snapshots)
	assert.NotContains(t, p.log()+fetch(t, admin+"/metrics"), "s3cret")
	assert.Zero(t, p.stop())
}

func TestTheProxyNamesTheCauseOfABadStart(t *testing.T) {
	upstream := startUpstream(t)
	busy, good := upstream.Listener.Addr().String(), "--upstream "+upstream.URL+" "
	file := func(text string) string { return "--config " + writeFile(t, "seawall.yaml", text) }
	for args, want := range map[string]string{
		"":                                        "needs --upstream",
		"http://user:s3cret@a.test":               "takes no arguments",
		"--upstream a.test:80":                    "--upstream: want an http or https URL",
		"--upstream http://user:s3cret%@a.test":   "--upstream: want an http or https URL",
		good + "--listen " + busy:                 "--listen " + busy + ": bind: address already in use",
		good + "--admin " + busy:                  "--admin " + busy + ": bind: address already in use",
		good + "--listen 99999":                   `--listen "99999": want HOST:PORT`,
		good + "--timeout 15":                     `--timeout "15": want a time above zero with its unit`,
		good + "--timeout -1ns":                   `--timeout "-1ns"`,
		good + "--policy clever":                  "want standard or adaptive",
		good + "--profile prod":                   "--profile needs --config",
		good + "--name a\x01b":                    "--name: the name",
		good + "--nats-cluster a":                 "need --nats URL",
		good + "--tls-cert a.pem":                 "--tls-cert and --tls-key go together",
		good + "--tls-cert a.pem --tls-key a.key": "open a.pem",
		good + "--upstream-ca a.pem":              "need an https upstream",
		good + "--failures 200":                   "not a status from 400 to 599",
		good + "--unguarded healthz":              "not the start of a path",
		good + "--log-format xml":                 "want text or json",
		file("routes: [{name: a, upstream: 'https://localhost', tls: {ca: a.pem}}]"): `route "a": the upstream's CA: open a.pem`,
		good + "--nonsense":                   "unknown flag: --nonsense",
		good + "--config missing.yaml":        "missing.yaml",
		good + file("defaults: {timeot: 1s}"): "timeot",
		file("defaults: {timeout: 1s}"):       "has no routes",

		good + file("routes: [{name: a, upstream: "+upstream.URL+"}]"):                           "--upstream would get none",
		good + "--name a " + file("routes: [{name: a, prefix: /a, upstream: "+upstream.URL+"}]"): "same name",
	} {
		p := startProxy(t, strings.Fields(args)...)
		p.await(`(?m)^seawall: .*\n`)
		<-p.exited
		assert.Equal(t, 1, p.stop(), args)
		assert.Contains(t, p.log(), want, args)
		assert.NotContains(t, p.log(), "s3cret", args)
	}
}

func TestOnASignalTheProxyGivesRequestsAndStreamsTheDrain(t *testing.T) {
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		release := make(chan struct{})
		upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			w.(http.Flusher).Flush()
			<-release
			fmt.Fprint(w, "data: finished\n\n")
		}))
		t.Cleanup(upstream.Close)
		p := startProxy(t, "--upstream", upstream.URL, "--drain", "1h")
		events, err := http.Get(p.url("proxy"))
		require.NoError(t, err)
		require.NoError(t, p.cmd.Process.Signal(signal))
		assert.Eventually(t, func() bool {
			conn, err := net.Dial("tcp", events.Request.URL.Host)
			return err != nil || conn.Close() != nil
		}, time.Minute, 10*time.Millisecond)
		close(release)
		body, err := io.ReadAll(events.Body)
		require.NoError(t, err)
		assert.Equal(t, "data: finished\n\n", string(body))
		<-p.exited
		assert.Zero(t, p.stop())
	}
}

func TestTheProxyFollowsItsConfigFile(t *testing.T) {
	upstream := startUpstream(t)
	routes := func(prefix string) string {
		return fmt.Sprintf("routes:\n- {name: api, prefix: %s, strip_prefix: true, upstream: %s, fallback: {body: spare}}\n", prefix, upstream.URL)
	}
	path := writeFile(t, "seawall.yaml", routes("/v1"))
	p := startProxy(t, "--config", path, "--upstream", upstream.URL, "--name", "rest")
	front := p.url("proxy")
	assert.Equal(t, "/a", fetch(t, front+"/v1/a"))
	assert.Equal(t, "spare", fetch(t, front+"/v1/fail"))
	assert.Equal(t, 500, statusOf(t, front+"/fail"))

	replaceFile(t, path, routes("/v2")+"commands: {rest: {mode: forced_open}}\n")
	p.await("config reloaded")
	assert.Equal(t, "/a", fetch(t, front+"/v2/a"))
	assert.Equal(t, 503, statusOf(t, front+"/v1/a"))

	replaceFile(t, path, "routes: [")
	p.await("config refused")
	assert.Equal(t, "/a", fetch(t, front+"/v2/a"))
}

func TestFlagsWinOverAFilesDefaultsAndLoseAloudToItsEntries(t *testing.T) {
	upstream := startUpstream(t)
	for _, c := range []struct {
		flag, file string
		warns      bool
	}{
		{"--policy=adaptive", "defaults: {timeout: 30ms}", false},
		{"--timeout=30ms", "defaults: {timeout: 1h}", false},
		{"--timeout=1h", "commands: {api: {timeout: 30ms}}", true},
		{"--profile=prod", "spring.config.activate.on-profile: prod\nhystrix.command.api.execution.isolation.thread.timeoutInMilliseconds: 30", false},
	} {
		p := startProxy(t, "--upstream", upstream.URL, "--name", "api", c.flag, "--config", writeFile(t, "settings.yml", c.file))
		assert.Equal(t, 504, statusOf(t, p.url("proxy")+"/hang"), c)
		p.await("timed out after 30ms")
		assert.Equal(t, c.warns, strings.Contains(p.log(), "wins over --timeout"), c)
	}
}

func TestTheProxyVerifiesAnHTTPSUpstream(t *testing.T) {
	upstream := httptest.NewTLSServer(http.NotFoundHandler())
	defer upstream.Close()
	p := startProxy(t, "--upstream", upstream.URL)
	assert.Equal(t, 502, statusOf(t, p.url("proxy")))
	p.await("certificate signed by unknown authority")

	root := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: upstream.Certificate().Raw})
	t.Setenv("SSL_CERT_FILE", writeFile(t, "root.pem", string(root)))
	assert.Equal(t, 404, statusOf(t, startProxy(t, "--upstream", upstream.URL).url("proxy")))
}

func TestTheProxyRetriesAsItsConfigSays(t *testing.T) {
	var calls atomic.Int32
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1) < 3 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprint(w, "attempt ", calls.Load())
	}))
	defer upstream.Close()
	p := startProxy(t, "--upstream", upstream.URL, "--config", writeFile(t, "seawall.yaml", "defaults: {attempts: 3}"))
	assert.Equal(t, "attempt 3", fetch(t, p.url("proxy")))
}
