package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallprom"
	"github.com/seawall-go/seawall/stream"
)

// awkwardNames would break a page, a feed or a metric that did not escape them.
func awkwardNames() []string {
	return []string{
		`<img src=x onerror="document.title='broken'">`, `</script><b>bold</b>`, `say "hi" & 'bye'`, `back\slash`, `back\\slash`,
		"GET /a/{id}", "GET /a/%7Bid%7D?x=1#y", "支付", "__proto__", "constructor",
	}
}

func newEngine(t testing.TB) *seawall.Engine {
	eng := seawall.New(nil)
	t.Cleanup(eng.Close)
	return eng
}

// trip opens a circuit that has the default thresholds.
func trip(t testing.TB, c *seawall.Command) {
	for range 20 {
		require.Error(t, c.Run(t.Context(), func(context.Context) error { return errors.New("down") }))
	}
}

func promtool(t *testing.T, stdin string, args ...string) {
	cmd := exec.Command("promtool", args...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
}

// A prometheus is a real server, scraping one target.
type prometheus struct {
	t   *testing.T
	url string
}

func startPrometheus(t *testing.T, target string, flags ...string) prometheus {
	config := writeFile(t, "prometheus.yml", fmt.Sprintf(`
scrape_configs:
  - { job_name: seawall, scrape_interval: 1s, static_configs: [{ targets: [%q] }] }
`, strings.TrimPrefix(target, "http://")))
	address := freeAddress(t)
	start(t, "prometheus", append(flags,
		"--config.file", config, "--storage.tsdb.path", t.TempDir(), "--web.listen-address", address)...)
	return prometheus{t, "http://" + address}
}

// await waits until a query has one result, and returns its value.
func (p prometheus) await(query string) (value float64) {
	p.t.Helper()
	require.EventuallyWithT(p.t, func(t *assert.CollectT) {
		var answer struct {
			Data struct {
				Result []struct{ Value [2]json.Number }
			}
		}
		require.NoError(t, json.Unmarshal([]byte(fetch(t, p.url+"/api/v1/query?query="+url.QueryEscape(query))), &answer))
		require.Len(t, answer.Data.Result, 1)
		var err error
		value, err = answer.Data.Result[0].Value[1].Float64()
		require.NoError(t, err)
	}, patience, poll, query)
	return value
}

func TestPromtoolPassesTheAlertRules(t *testing.T) {
	promtool(t, "", "test", "rules", "../adapter/seawallprom/alerts_test.yml")
}

func TestPrometheusSeesTheDemosOutage(t *testing.T) {
	t.Parallel()
	admin := startSeawall(t, "demo", "--listen", "0").url("admin")
	server := startPrometheus(t, admin)
	server.await(`seawall_breaker_transitions_total{command="payments",to="closed"} > 0`)
	server.await(`seawall_command_calls_total{command="payments",outcome="short_circuited"} > 0`)
	server.await(`histogram_quantile(0.5, rate(seawall_command_duration_seconds_bucket{command="shipping"}[1m])) > 0.05`)
	promtool(t, fetch(t, admin+"/metrics"), "check", "metrics")
}

func TestPrometheusReadsNativeHistogramsAndAwkwardNames(t *testing.T) {
	t.Parallel()
	eng := newEngine(t)
	for i, name := range awkwardNames() {
		c := eng.MustDefine(name, seawall.Config{})
		for n := range 100 {
			c.Record(stream.Record{Kind: stream.Success, Latency: time.Duration((i+1)*(n+1)) * 100 * time.Microsecond})
		}
	}
	target := httptest.NewServer(seawallprom.Handler(eng))
	defer target.Close()
	promtool(t, fetch(t, target.URL), "check", "metrics")

	server := startPrometheus(t, target.URL, "--enable-feature=native-histograms")
	for i, name := range awkwardNames() {
		p90 := server.await(`histogram_quantile(0.9, seawall_command_duration_seconds{command=` + strconv.Quote(name) + `})`)
		assert.InEpsilon(t, float64(i+1)*0.009, p90, 0.022, name)
	}

	later := eng.MustDefine("later", seawall.Config{})
	server.await(`seawall_command_in_flight{command="later"}`)
	later.Record(stream.Record{Kind: stream.Success, Latency: time.Second / 3})
	for _, target := range readGrafana(t).panel("Latency").Targets {
		assert.InEpsilon(t, 1.0/3, server.await("("+expandGrafana(target.Expr, "seawall", "later")+") > 0"), 0.022)
	}
}
