package e2e

import (
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var fleetSize = flag.Int("instances", 6, "proxies in the tests of sharing")

// A sharedUpstream counts its requests, and fails those of the proxies that it is told to.
type sharedUpstream struct {
	url      string
	requests atomic.Int64
	failing  atomic.Int64 // the proxies with a lower number
}

func startSharedUpstream(t *testing.T) *sharedUpstream {
	u := new(sharedUpstream)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var number int64
		if _, err := fmt.Sscan(r.Header.Get("Proxy-Number"), &number); err == nil && number < u.failing.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
		u.requests.Add(1)
	}))
	t.Cleanup(server.Close)
	u.url = server.URL
	return u
}

func (u *sharedUpstream) startProxy(t *testing.T, nats, settings string) member {
	config := writeFile(t, "seawall.yaml", "version: 1\ncommands:\n  pay: {timeout: 30s, "+settings+"}\n")
	p := startSeawall(t, "proxy", "--upstream", u.url, "--name", "pay", "--listen", "0", "--admin", "0", "--nats", nats, "--config", config)
	return member{p, p.url("proxy")}
}

// callAs returns the status of one request, or 0.
func (m member) callAs(number int) int {
	request, _ := http.NewRequest(http.MethodGet, m.url, nil) // the URL is the proxy's own
	request.Header.Set("Proxy-Number", fmt.Sprint(number))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0
	}
	response.Body.Close()
	return response.StatusCode
}

// offer sends requests to the proxies in turn, at an even pace, and returns how many each admitted.
func offer(proxies []member, perSecond int, length time.Duration) []int64 {
	admitted := make([]int64, len(proxies))
	var calls sync.WaitGroup
	began := time.Now()
	for i := 0; time.Since(began) < length; i++ {
		time.Sleep(time.Until(began.Add(time.Duration(i) * time.Second / time.Duration(perSecond))))
		calls.Go(func() {
			if n := i % len(proxies); proxies[n].callAs(n) == http.StatusOK {
				atomic.AddInt64(&admitted[n], 1)
			}
		})
	}
	calls.Wait()
	return admitted
}

func TestProxiesKeepToOneRateWhileNATSFails(t *testing.T) {
	c, upstream, rate := startNATSCluster(t), startSharedUpstream(t), 5**fleetSize+50
	start := func() member { return upstream.startProxy(t, c.url("instance"), fmt.Sprint("fleet_rate: ", rate)) }
	var proxies []member
	for range *fleetSize {
		proxies = append(proxies, start())
	}
	// A busy machine can spoil a measurement, so it is repeated. The log says how long that took.
	settle := func(name string, busy []member) {
		began := time.Now()
		for offer(busy, 2*rate, 3*time.Second); ; {
			from, before := time.Now(), upstream.requests.Load()
			admitted := offer(busy, 2*rate, 2*time.Second)
			used := float64(upstream.requests.Load()-before) / time.Since(from).Seconds() / float64(rate)
			t.Logf("%s: %.0f%% of the rate after %.0f s", name, 100*used, from.Sub(began).Seconds())
			if used > 0.9 && used < 1.1 {
				assert.NotContains(t, admitted, int64(0), "an instance was starved")
				return
			}
			require.Less(t, time.Since(began), patience, name)
		}
	}
	settle("even", proxies)
	c.nodes[0].kill()
	settle("one busy instance, and a server killed", proxies[:1])
	for i := range proxies[:len(proxies)/2] {
		if i%2 == 0 {
			proxies[i].stop()
		} else {
			proxies[i].kill()
		}
		proxies[i] = start()
	}
	settle("half restarted, and the others busy", proxies[len(proxies)/2:])
	c.nodes[1].kill()
	c.nodes[2].kill()
	settle("NATS down", proxies)
	assert.NotContains(t, c.nodes[1].log(), "Violation")
}

func TestAnInstanceThatMayNotShareSaysSoAndWorksAlone(t *testing.T) {
	t.Parallel()
	address, accounts, upstream := freeAddress(t), natsAccounts(t), startSharedUpstream(t)
	config := writeFile(t, "nats.conf", strings.ReplaceAll(accounts, "seawall.share.>", "other"))
	server := startNATS(t, address, "--js", "--store_dir", t.TempDir(), "--config", config)
	var proxies []member
	for range 2 {
		p := upstream.startProxy(t, "instance:pw@"+address, "fleet_rate: 100")
		p.await(`works alone.*Permissions Violation`)
		proxies = append(proxies, p)
	}
	aggregator := startSeawall(t, "fleet", "--listen", "0", "--nats", "aggregator:pw@"+address)
	await := func(path, pattern string) {
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			assert.Regexp(c, pattern, fetch(c, aggregator.url("fleet")+path))
		}, patience, 4*poll)
	}
	await("/snapshots", `"fleet_rate":100,"rate_share":200\b`)

	reloadNATS(server, config, accounts)
	await("/snapshots", `"fleet_rate":100,"rate_share":100\b`)
	require.NoError(t, connectNATS(t, "admin:pw@"+address).Publish("seawall.share.sums", []byte("junk")))
	proxies[0].await(`skipping a message from the fleet`)
	await("/metrics", `seawall_fleet_skipped_total{cluster="default",reason="malformed".*} 1`)
}

func TestQuietProxiesLearnOfAnOutageButNotFromAThird(t *testing.T) {
	t.Parallel()
	c, upstream := startNATSCluster(t), startSharedUpstream(t)
	var proxies []member
	for range *fleetSize {
		proxies = append(proxies, upstream.startProxy(t, c.url("instance"), "share_evidence: on, sleep: 1s"))
	}
	quiet, busy := proxies[len(proxies)-1], proxies[:len(proxies)-1]
	offer(busy, 2*len(busy), 2*time.Second)

	zone := len(proxies) / 3
	upstream.failing.Store(int64(zone))
	offer(proxies[:zone], 20*zone, 3*time.Second)
	proxies[0].awaitState("open")
	for i, p := range proxies[zone:] {
		assert.Equal(t, http.StatusOK, p.callAs(zone+i))
	}

	callUntil := func(state string) {
		began := time.Now()
		for !strings.Contains(fetch(t, quiet.process.url("admin")+"/snapshots"), state) {
			require.Less(t, time.Since(began), patience, state)
			offer(busy, 4*len(busy), 250*time.Millisecond)
		}
		t.Logf("the quiet proxy had %s after %.1f s", state, time.Since(began).Seconds())
	}
	upstream.failing.Store(int64(len(proxies)))
	callUntil(`"cause":"fleet_evidence"`)
	upstream.failing.Store(0)
	callUntil(`"state":"closed"`)
}
