package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// startObedient proxies to an upstream that answers with the status in a request's Status header, or else at
// the end of its path. It answers /cut with half a body, and never answers /hang.
func startObedient(t *testing.T, args ...string) (proxy *process, front string) {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch r.URL.Path {
		case "/hang":
			<-r.Context().Done()
		case "/cut":
			w.Header().Set("Content-Length", "8")
			fmt.Fprint(w, "half")
		default:
			code, err := strconv.Atoi(r.Header.Get("Status"))
			if err != nil {
				code, _ = strconv.Atoi(path.Base(r.URL.Path))
			}
			w.WriteHeader(code)
		}
	}))
	t.Cleanup(upstream.Close)
	proxy = startProxy(t, append(args, "--name", "api", "--upstream", upstream.URL)...)
	return proxy, proxy.url("proxy")
}

// statusWith reads the whole answer to a GET with the given names and values of headers.
func statusWith(t *testing.T, url string, headers ...string) int {
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := http.DefaultTransport.RoundTrip(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	_, _ = io.Copy(io.Discard, resp.Body)
	return resp.StatusCode
}

func TestAHangOpensTheCircuitThoughEveryClientLeavesBeforeTheTimeout(t *testing.T) {
	t.Parallel()
	proxy, front := startObedient(t)
	var running sync.WaitGroup
	for range 30 {
		running.Go(func() {
			if resp, err := (&http.Client{Timeout: 2 * time.Second}).Get(front + "/hang"); err == nil {
				resp.Body.Close()
			}
		})
	}
	running.Wait()
	proxy.await(`circuit open" command=api`)
}

func TestCutBodiesOpenTheCircuit(t *testing.T) {
	t.Parallel()
	_, front := startObedient(t)
	assert.Eventually(t, func() bool { return statusWith(t, front+"/cut") == 503 }, patience, time.Millisecond)
}

func TestOnePathWhoseBodiesAreCutLeavesTheOthersServed(t *testing.T) {
	t.Parallel()
	_, front := startObedient(t)
	for range 10 {
		require.Equal(t, 200, statusWith(t, front+"/200"))
		for range 9 {
			statusWith(t, front+"/cut")
		}
	}
}

func TestOnlyTheStatusesThatARouteChoosesOpenItsCircuit(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		flags      []string
		pass, open []int
	}{
		{nil, []int{429, 501, 505, 404}, []int{500}},
		{[]string{"--failures", "429,404"}, []int{500, 502}, []int{429, 404}},
	} {
		_, front := startObedient(t, c.flags...)
		for _, code := range c.pass {
			for range 25 {
				require.Equal(t, code, statusWith(t, fmt.Sprint(front, "/", code)))
			}
		}
		assert.Eventually(t, func() bool {
			return statusWith(t, fmt.Sprint(front, "/", c.open[0])) == 503 && statusWith(t, fmt.Sprint(front, "/", c.open[len(c.open)-1])) == 503
		}, patience, time.Millisecond)
	}
}

func TestOneFailingPathOrClientDoesNotCostTheOthersTheirAnswers(t *testing.T) {
	t.Parallel()
	for cutOff, request := range map[string]func(i int, bad bool) (path, client string){
		"GET /true":   func(i int, bad bool) (string, string) { return fmt.Sprint("/", bad, "/", i), "" },
		"tenant true": func(_ int, bad bool) (string, string) { return "/", fmt.Sprint(bad) },
	} {
		proxy, front := startObedient(t, "--tenant-header", "Team")
		sent := 0
		send := func(bad bool, status int) int {
			sent++
			path, client := request(sent, bad)
			return statusWith(t, front+path, "Team", client, "Status", strconv.Itoa(status))
		}
		for range 30 {
			for range 10 {
				send(true, 500)
			}
			require.Equal(t, 200, send(false, 200), cutOff)
		}
		assert.Equal(t, 503, send(true, 500), cutOff)
		proxy.await("circuit open.*" + cutOff)
		assert.Eventually(t, func() bool { return send(false, 500) == 503 }, patience, time.Millisecond, cutOff)
	}
}

func TestASlowUploadDoesNotHoldTheProbe(t *testing.T) {
	t.Parallel()
	proxy, front := startObedient(t, "--timeout", "1h", "--config", writeFile(t, "seawall.yaml", "defaults: {sleep: 100ms, min_calls: 1}"))
	require.Equal(t, 500, statusWith(t, front+"/500"))
	time.Sleep(150 * time.Millisecond)
	slow, err := net.Dial("tcp", strings.TrimPrefix(front, "http://"))
	require.NoError(t, err)
	defer slow.Close()
	fmt.Fprint(slow, "GET /200 HTTP/1.1\r\nHost: a\r\nContent-Length: 100000\r\n\r\nx")
	proxy.await(`half.open`)
	assert.Eventually(t, func() bool { return statusWith(t, front+"/200") == 200 }, patience, poll)
}

func TestARateLimitIs429(t *testing.T) {
	t.Parallel()
	_, front := startObedient(t, "--config", writeFile(t, "seawall.yaml", "defaults: {rate: 0.01, burst: 1}"))
	require.Equal(t, 200, statusWith(t, front+"/200"))
	resp, err := http.Get(front + "/200")
	require.NoError(t, err)
	resp.Body.Close()
	assert.Equal(t, 429, resp.StatusCode)
	assert.Regexp(t, `^(100|\d\d)$`, resp.Header.Get("Retry-After"))
}
