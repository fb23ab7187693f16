package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall/internal/limit"
)

// assertPeakMemory checks the most that a process has had resident.
func assertPeakMemory(t *testing.T, p *process, capMiB int) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	if err != nil {
		t.Skip("only Linux tells the peak")
	}
	peak, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	require.NoError(t, err)
	t.Logf("peak %d MiB, cap %d MiB", peak>>10, capMiB)
	assert.LessOrEqual(t, peak>>10, capMiB)
}

func TestLimitOnBodiesHeldForRetries(t *testing.T) {
	const uploads = 4 * limit.TotalReplayBytes / limit.ReplayBytes
	var arrived atomic.Int32
	all := make(chan struct{})
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body)
		if arrived.Add(1) == uploads {
			close(all)
		}
		select {
		case <-all:
			fmt.Fprint(w, n)
		case <-r.Context().Done():
		}
	}))
	defer upstream.Close()
	proxy := startProxy(t, "--upstream", upstream.URL, "--config", writeFile(t, "seawall.yml", "defaults: {attempts: 2, timeout: 1m}\n"))
	front, body := proxy.url("proxy"), make([]byte, limit.ReplayBytes)
	var clients sync.WaitGroup
	for range uploads {
		clients.Go(func() {
			req, _ := http.NewRequestWithContext(t.Context(), http.MethodPut, front, bytes.NewReader(body))
			if resp, err := http.DefaultClient.Do(req); assert.NoError(t, err) {
				defer resp.Body.Close()
				received, _ := io.ReadAll(resp.Body)
				assert.Equal(t, fmt.Sprint(len(body)), string(received))
			}
		})
	}
	clients.Wait()
	assertPeakMemory(t, proxy, 200)
}

func TestLimitOnHTTP2StreamsThatAreNotRead(t *testing.T) {
	var h2c http.Protocols
	h2c.SetUnencryptedHTTP2(true)
	var sent atomic.Int64
	chunk := make([]byte, 32<<10)
	upstream := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for n, err := 0, error(nil); err == nil; sent.Add(int64(n)) {
			n, err = w.Write(chunk)
		}
	}))
	upstream.Config.Protocols = &h2c
	upstream.Start()
	defer upstream.Close()
	proxy := startProxy(t, "--upstream", "h2c://"+upstream.Listener.Addr().String(), "--timeout", "1m")
	client := http.Client{Transport: &http.Transport{Protocols: &h2c, HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: 16 << 10}}}
	for range limit.Streams {
		resp, err := client.Get(proxy.url("proxy"))
		require.NoError(t, err)
		defer resp.Body.Close()
		require.Equal(t, http.StatusOK, resp.StatusCode)
	}
	require.Eventually(t, func() bool { return sent.Load() >= limit.Streams*limit.StreamBytes }, patience, poll)
	assertPeakMemory(t, proxy, 500)
}

func TestLimitOnScrapersThatStall(t *testing.T) {
	const routes = 3000 // so that a scrape is larger than a socket's buffers
	upstream, text := startUpstream(t), "routes:\n"
	for i := range routes {
		text += fmt.Sprintf("  - {name: r%d, prefix: /r%d, upstream: %q}\n", i, i, upstream.URL)
	}
	proxy := startProxy(t, "--config", writeFile(t, "seawall.yml", text))
	metrics := proxy.url("admin") + "/metrics"
	client := http.Client{Transport: &http.Transport{DisableCompression: true}}
	var stalled []io.Reader
	for len(stalled) < limit.Scrapes {
		resp, err := client.Get(metrics)
		require.NoError(t, err)
		defer resp.Body.Close()
		if resp.StatusCode == http.StatusOK {
			stalled = append(stalled, resp.Body)
		}
	}
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.True(c, strings.HasSuffix(fetch(c, metrics), "seawall_config_last_reload_successful 1\n"))
	}, patience, 10*poll)
	_, err := io.Copy(io.Discard, io.MultiReader(stalled...))
	assert.Error(t, err, "one of them made way")
	assertPeakMemory(t, proxy, 200)
}
