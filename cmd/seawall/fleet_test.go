package main

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/dashboard"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/fleet"
	"github.com/seawall-go/seawall/stream"
)

func TestTheFleetNamesTheCauseOfABadStart(t *testing.T) {
	for why, args := range map[string][]string{
		"nothing to read":                {},
		"target 1: it must start with":   {"--listen", "0", "ftp://user:secret@127.0.0.1"},
		"--targets: stat missing.txt":    {"--listen", "0", "--targets", "missing.txt"},
		"--expiry 1ms":                   {"--targets", "x", "--expiry", "1ms"},
		"flags need --nats URL":          {"--nats-cluster", "web"},
		"--nats: want a URL":             {"--listen", "0", "--nats", "nats://user:secret/x@127.0.0.1"},
		"--nats-creds: stat missing":     {"--listen", "0", "--nats", "127.0.0.1:0", "--nats-creds", "missing"},
		"--nats-creds: nkeys: no nkey":   {"--listen", "0", "--nats", "127.0.0.1:0", "--nats-creds", "fleet_test.go"},
		"see 'seawall override'":         {"force", "pay", "--listen", "x"},
		"--nats-cert and --nats-key go ": {"--listen", "0", "--nats", "127.0.0.1:0", "--nats-cert", "x"},
	} {
		root := newRoot()
		root.SetErr(io.Discard)
		root.SetArgs(append([]string{"fleet"}, args...))
		err := root.ExecuteContext(t.Context())
		require.ErrorContains(t, err, why)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestTheFleetsMetricsCoverAllHostsOrOneCluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hosts := fleet.New(nil)
		defer hosts.Close()
		inbox, err := hosts.Inbox("nats")
		require.NoError(t, err)
		for _, name := range []string{"east", "west"} {
			eng := seawall.New(nil)
			pay := eng.MustDefine("pay", seawall.Config{Streak: 1})
			pay.Record(stream.Record{Kind: stream.Success})
			if name == "west" {
				pay.Record(stream.Record{Kind: stream.Failure})
				require.Error(t, eng.Reload(func() (seawall.Source, error) { return nil, io.ErrUnexpectedEOF }))
			}
			data, err := json.Marshal(fleet.Message{Version: 1, Instance: name, Host: name, Cluster: name, Report: *feed.Sample(eng)})
			require.NoError(t, err)
			inbox.Receive(data)
			eng.Close()
		}
		inbox.Receive([]byte("junk"))
		synctest.Wait()

		handler := adminRoutes(hosts, dashboard.Controls{})
		get := func(path string) string {
			w := httptest.NewRecorder()
			handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
			return w.Body.String()
		}
		for _, line := range []string{
			`seawall_command_calls_total{command="pay",outcome="success"} 2`, `seawall_command_duration_seconds_count{command="pay"} 3`,
			`seawall_fleet_command_hosts{command="pay"} 2`, `seawall_fleet_command_open_hosts{command="pay"} 1`,
			`seawall_fleet_target_up{cluster="east",target="east"} 1`, `seawall_fleet_skipped_total{cluster="",reason="malformed",target="nats"} 1`,
		} {
			assert.Contains(t, get("/metrics"), line+"\n")
		}
		assert.Contains(t, get("/metrics?cluster=east"), `seawall_command_calls_total{command="pay",outcome="success"} 1`)
		assert.Contains(t, get("/metrics"), "seawall_config_last_reload_successful 0\n")
		assert.Contains(t, get("/metrics?cluster=east"), "seawall_config_last_reload_successful 1\n")
		assert.Contains(t, get("/snapshots"), `"calls":3,"errors":1,`)
		assert.Contains(t, get("/snapshots?cluster=east"), `"calls":1,"errors":0,`)
		for _, path := range []string{"/metrics", "/snapshots", "/turbine.stream", "/hystrix.stream", "/seawall.stream"} {
			assert.Contains(t, get(path+"?cluster=north"), `there is no cluster "north"`)
		}
	})
}
