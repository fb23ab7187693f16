package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"path"
	"strings"

	"github.com/spf13/cobra"

	"github.com/seawall-go/seawall/adapter/seawallprom"
	"github.com/seawall-go/seawall/dashboard"
	"github.com/seawall-go/seawall/feed"
)

const defaultAdmin = "127.0.0.1:7979"

// adminPaths describes what an admin address serves, for a command's help.
const adminPaths = `  /                the dashboard
  /seawall.stream  its feed, as server-sent events
  /hystrix.stream  the feed for Hystrix's dashboard and Turbine
  /metrics         for Prometheus
  /snapshots       every command's health now, as JSON
  /incidents       the last day's incidents, as JSON
  /overrides       the controls, with --admin-token-file
  /healthz         200 while the process runs
  /readyz          200 while it wants requests`

// adminFlags say who may use an admin address.
type adminFlags struct {
	tokenFile string
	hosts     []string
}

func (f *adminFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.tokenFile, "admin-token-file", "", "turn on the controls, for those who send the token in this `FILE`")
	cmd.Flags().StringSliceVar(&f.hosts, "admin-host", nil,
		"a host `NAME` that the admin address answers to, beside localhost; may be repeated, and * means any")
}

// handler serves the admin address that listener has bound. The store is nil except for a fleet on NATS.
func (f *adminFlags) handler(listener net.Listener, log *slog.Logger, source feed.Source, store dashboard.OverrideStore) (http.Handler, error) {
	hosts, err := newHostRule(listener.Addr(), f.hosts)
	if err != nil {
		return nil, err
	}
	controls := dashboard.Controls{Store: store, Logger: log}
	if f.tokenFile != "" {
		if controls.Token, err = readToken(f.tokenFile); err != nil {
			return nil, err
		}
		if _, isFleet := source.(feed.Fleet); isFleet && store == nil {
			log.Warn("the controls stay off, because a fleet's overrides travel through NATS: give --nats URL")
		} else if len(controls.Token) < minTokenLength {
			log.Warn("the admin token is short enough to guess: make one with 'openssl rand -hex 16'")
		}
	}
	routes := adminRoutes(source, controls)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !hosts.allows(r.Host) {
			http.Error(w, fmt.Sprintf("seawall: this address does not answer to the name %.80q: list it with --admin-host", r.Host), http.StatusForbidden)
			return
		}
		routes.ServeHTTP(w, r)
	}), nil
}

func adminRoutes(source feed.Source, controls dashboard.Controls) http.Handler {
	mux, page, hystrix := http.NewServeMux(), dashboard.HandlerWithControls(source, controls), dashboard.HystrixStream(source)
	for _, pattern := range []string{"/{$}", "/assets/{file}", "/snapshots", "/incidents"} {
		mux.Handle("GET "+pattern, page)
	}
	mux.HandleFunc("GET /{file}", func(w http.ResponseWriter, r *http.Request) {
		if path.Ext(r.URL.Path) == "" { // the page would take it for the prefix that it is mounted on
			http.NotFound(w, r)
		} else {
			page.ServeHTTP(w, r)
		}
	})
	mux.Handle("GET /hystrix.stream", hystrix)
	if hosts, isFleet := source.(feed.Fleet); isFleet {
		mux.Handle("GET /turbine.stream", hystrix)
		mux.HandleFunc("GET /lost", func(w http.ResponseWriter, r *http.Request) { serveLostTargets(w, hosts, r.URL.Query().Get("cluster")) })
	}
	mux.Handle("GET /metrics", seawallprom.Handler(source))
	for _, pattern := range []string{"/healthz", "/readyz"} {
		mux.HandleFunc("GET "+pattern, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A mux would clean the path, and so change a name such as "GET //a".
		if strings.HasPrefix(r.URL.Path+"/", "/overrides/") {
			page.ServeHTTP(w, r)
		} else {
			mux.ServeHTTP(w, r)
		}
	})
}

// lostTargets are the targets that a fleet is not hearing from, for "seawall status".
type lostTargets struct {
	Count int           `json:"count"`
	First []feed.Target `json:"first"`
}

func serveLostTargets(w http.ResponseWriter, hosts feed.Fleet, cluster string) {
	const most = 10
	var lost lostTargets
	if report := hosts.Report(cluster); report != nil {
		for _, t := range report.Targets {
			if t.State == "up" || t.State == "duplicate" {
				continue
			}
			if lost.Count++; lost.Count <= most {
				lost.First = append(lost.First, t)
			}
		}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(lost) // fails only if the client has left
}
