package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAScriptedIncidentInPrometheus(t *testing.T) {
	t.Parallel()
	r := recordScript(t)
	t.Run("alerts", func(t *testing.T) { testAlerts(t, r) })
	t.Run("grafana", func(t *testing.T) { testGrafana(t, r) })
}

func testAlerts(t *testing.T, r recording) {
	lasting := []string{
		`"SeawallCircuitOpen",command="prices"`, `"SeawallErrorsHigh",command="prices"`,
		`"SeawallCircuitPartlyOpen",command="pay"`, `"SeawallErrorsHigh",command="pay"`,
		`"SeawallCircuitOpen",command="search"`, `"SeawallErrorsHigh",command="search"`,
		`"SeawallCircuitOpen",command="mail",drill="true"`, `"SeawallErrorsHigh",command="mail",drill="true"`,
		`"SeawallCallsLost",command="video"`, `"SeawallErrorsHigh",command="video"`,
		`"SeawallBulkheadFull",command="reports"`, `"SeawallErrorsHigh",command="reports"`,
		`"SeawallCallsLost",command="ledger"`, `"SeawallCallsLost",command="tax"`, `"SeawallCircuitOpen",command="bank"`,
		`"SeawallCallsStuck",command="export"`, `"SeawallBadRequests",command="grants"`, `"SeawallReplicaOut",command="orders@east:80"`,
	}
	ended := []string{`"SeawallCircuitOpen",command="ads",drill="true"`}

	type object = map[string]any
	var input, checks []object
	for key, values := range r.series {
		if !strings.Contains(key, "_seconds") {
			input = append(input, object{"series": key, "values": strings.Join(values, " ")})
		}
	}
	for _, job := range []string{"engine", "fleet"} {
		firing := `ALERTS{alertstate="firing",job="` + job + `"}`
		for query, alerts := range map[string][]string{firing: lasting, "max_over_time(" + firing + "[1h])": slices.Concat(lasting, ended)} {
			var samples []object
			for _, alert := range alerts {
				samples = append(samples, object{"labels": "{alertname=" + alert + "}", "value": 1})
			}
			checks = append(checks, object{"expr": "count by (alertname, command, drill) (" + query + ")", "eval_time": "10m", "exp_samples": samples})
		}
	}
	rules, err := filepath.Abs("../adapter/seawallprom/alerts.yml")
	require.NoError(t, err)
	file, err := json.Marshal(object{
		"rule_files": []string{rules}, "evaluation_interval": "15s",
		"tests": []object{{"interval": scriptScrape.String(), "input_series": input, "promql_expr_test": checks}},
	})
	require.NoError(t, err)
	promtool(t, "", "test", "rules", writeFile(t, "test.yml", string(file)))
}

// figures are what a panel shows, by legend.
type figures = map[string]float64

func testGrafana(t *testing.T, r recording) {
	// Each panel is checked for all commands or, where that would be a long list, for those that it is about.
	want := map[string]struct {
		commands string
		figures
	}{
		"Commands down":           {"users|pay|prices|ledger", figures{"Commands down": 2}},
		"Commands with a warning": {"users|pay|prices|grants|export", figures{"Commands with a warning": 3}},
		"Circuits refusing calls": {"users|pay|prices|orders.*", figures{"Circuits refusing calls": 2}},
		"Drills":                  {".+", figures{"Drills": 1}},
		"Condition":               {"users|pay|prices", figures{"users": 1, "pay": 3, "prices": 4}},
		"Circuit":                 {"users|video|pay|prices", figures{"users": 0, "video": 1, "pay": 2, "prices": 3}},
		"Calls lost": {".+", figures{
			"pay": 1, "search": 4, "prices": 4, "mail": 4, "video": 1, "reports": 1, "chat": 0.05, "events": 0.05,
		}},
		"Share of calls lost": {"users|pay|prices|orders.*", figures{"pay": 0.2, "prices": 1}},
		"Causes":              {"users|prices", figures{"prices: no disk": 1}},
		"Calls":               {"pay|stock|orders.*", figures{"pay": 5, "stock": 21, "orders": 4}},
		"Attempts by outcome": {"grants|reports|video", figures{"success": 2, "rejected": 1, "failure": 1, "bad_request": 4}},
		// 20 ms is in the bucket from 10 to 25 ms, for a stream too.
		"Latency":            {"users|video", figures{"users: p50": 0.0175, "users: p99": 0.025, "video: p50": 0.0175, "video: p99": 0.025}},
		"Calls in flight":    {"ledger|grants", figures{"grants": 0, "ledger": 8, "ledger: stuck": 8}},
		"Shed, by priority":  {".+", figures{"low": 1}},
		"Shared bulkheads":   {".+", figures{"db": 1, "db: queued": 1, "db: limit": 1}},
		"Open streams":       {".+", figures{"chat": 101, "chat: limit": 200, "events": 600, "video": 4}},
		"Broken streams":     {".+", figures{"chat": 0.05, "video": 1}},
		"Fallbacks":          {".+", figures{"prices: success": 4, "prices: stale": 4}},
		"Retries and hedges": {"users|stock|maps", figures{"stock: retries": 1, "maps: hedges": 1}},
		"Replicas":           {"orders", figures{"orders@west:80": 4, "orders@east:80": 0}},
	}
	board := readGrafana(t)
	require.Len(t, board.Panels, len(want))
	server, end := r.serve(t), r.start.Add(scriptEnd)
	for _, job := range []string{"engine", "fleet"} {
		for _, panel := range board.Panels {
			got := figures{}
			for _, target := range panel.Targets {
				maps.Copy(got, server.figures(t, expandGrafana(target.Expr, job, want[panel.Title].commands), target.LegendFormat, end))
			}
			assert.Len(t, got, len(want[panel.Title].figures), "%s, %s: %v", job, panel.Title, got)
			for legend, value := range want[panel.Title].figures {
				margin := cmp.Or(0.1*value, 0.4) // the probes of an ejected replica are as good as none
				assert.Contains(t, got, legend, "%s, %s", job, panel.Title)
				assert.InDelta(t, value, got[legend], margin, "%s, %s, %s", job, panel.Title, legend)
			}
		}

		drills := board.Annotations.List[0]
		assert.Equal(t, figures{"Drill on mail": 1}, server.figures(t, expandGrafana(drills.Expr, job, ".+"), drills.TitleFormat, end))
		for i, value := range []string{job, "a", "users"} { // the variables after the data source
			query := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`).FindStringSubmatch(expandGrafana(board.Templating.List[i+1].Query, job, ""))
			assert.Contains(t, server.figures(t, query[1], "{{"+query[2]+"}}", end), value)
		}
	}
}

type grafanaDashboard struct {
	Panels      []grafanaPanel
	Annotations struct {
		List []struct{ Expr, TitleFormat string }
	}
	Templating struct{ List []struct{ Query string } }
}

type grafanaPanel struct {
	Title   string
	Targets []struct{ Expr, LegendFormat string }
}

func (d grafanaDashboard) panel(title string) grafanaPanel {
	return d.Panels[slices.IndexFunc(d.Panels, func(p grafanaPanel) bool { return p.Title == title })]
}

// expandGrafana fills in a query's variables. commands is a regular expression.
func expandGrafana(query, job, commands string) string {
	return strings.NewReplacer("$job", job, "$instance", ".+", "$command", commands, "$__rate_interval", "4m15s").Replace(query)
}

func readGrafana(t *testing.T) (board grafanaDashboard) {
	data, err := os.ReadFile("../adapter/seawallprom/grafana.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &board))
	return board
}

// serve starts a Prometheus that holds the recording.
func (r recording) serve(t *testing.T) prometheus {
	var samples strings.Builder
	for key, values := range r.series {
		for i, value := range values {
			if value != "_" {
				fmt.Fprintln(&samples, key, value, r.start.Add(time.Duration(i)*scriptScrape).Unix())
			}
		}
	}
	data, address := t.TempDir(), freeAddress(t)
	promtool(t, "", "tsdb", "create-blocks-from", "openmetrics", writeFile(t, "samples", samples.String()+"# EOF\n"), data)
	start(t, "prometheus", "--config.file", writeFile(t, "prometheus.yml", ""), "--storage.tsdb.path", data, "--web.listen-address", address).
		await("Server is ready")
	return prometheus{t, "http://" + address}
}

// figures runs a query at a time, and names each result by a legend in Grafana's form.
func (p prometheus) figures(t *testing.T, query, legend string, at time.Time) figures {
	var answer struct {
		Data struct {
			Result []struct {
				Metric map[string]string
				Value  [2]any
			}
		}
	}
	form := url.Values{"query": {query}, "time": {at.Format(time.RFC3339)}}
	require.NoError(t, json.Unmarshal([]byte(fetch(t, p.url+"/api/v1/query?"+form.Encode())), &answer))
	found := figures{}
	for _, result := range answer.Data.Result {
		name := legend
		for label, value := range result.Metric {
			name = strings.ReplaceAll(name, "{{"+label+"}}", value)
		}
		value, err := strconv.ParseFloat(result.Value[1].(string), 64)
		require.NoError(t, err)
		found[name] = value
	}
	return found
}
