package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/dashboard"
	"github.com/seawall-go/seawall/stream"
)

// inProcess sends requests straight to a handler, so that they can run on virtual time.
type inProcess struct{ http.Handler }

func (h inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return w.Result(), nil
}

func TestTheDemoShowsEverythingOnEachLoop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		eng := seawall.New(&seawall.Options{Bulkheads: demoBulkheads()})
		defer eng.Close()
		ctx, stop := context.WithCancel(t.Context())
		start := time.Now()
		for _, s := range demoServices() {
			call, err := s.caller(eng, inProcess{s.backend(start)}, "http://"+s.name)
			require.NoError(t, err)
			go s.load(ctx, start, call)
		}
		defer stop()

		for loop := range time.Duration(2) {
			for _, want := range []struct {
				second   float64
				command  string
				refusing bool
			}{
				{1, "payments", false}, {5.5, "payments", true}, {13, "payments", false},
				{19, "inventory", true}, {27, "search", true}, {29, "inventory", false},
			} {
				time.Sleep(time.Until(start.Add(loop*demoLoop + time.Duration(want.second*float64(time.Second)))))
				assert.Equal(t, want.refusing, eng.Command(want.command).State().Refusing(), want)
			}
		}
		for name, kind := range map[string]stream.Kind{
			"inventory": stream.Rejected, "recommendations": stream.FallbackSuccess, "shipping": stream.Retry,
			"sessions": stream.BadRequest, "profiles": stream.Batch,
		} {
			assert.Positive(t, eng.Command(name).Snapshot().Total[kind.Index()], name)
		}
		assert.Positive(t, eng.Command("search").Status().Breaker.Entered[breaker.Closed])
	})
}

func TestTheDemoServesEveryAdminPathAndStopsCleanly(t *testing.T) {
	log, stderr := io.Pipe()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	root, ended := newRoot(), make(chan error, 1)
	root.SetArgs([]string{"demo", "--listen", "0"})
	root.SetErr(stderr)
	go func() {
		defer stderr.Close()
		ended <- root.ExecuteContext(ctx)
	}()
	first, err := bufio.NewReader(log).ReadString('\n')
	require.NoError(t, err)
	log.Close()
	_, url, _ := strings.Cut(strings.TrimSpace(first), "url=")
	require.Contains(t, url, "http://127.0.0.1:")

	for line := range strings.Lines(adminPaths + "\n/assets/main.js") {
		response, err := http.Get(url + strings.Fields(line)[0])
		require.NoError(t, err)
		defer response.Body.Close() // so the feeds are still being read at shutdown
		assert.Equal(t, !strings.Contains(line, "/overrides"), response.StatusCode == http.StatusOK, line)
	}
	response, err := http.Get(url + "/nonesuch")
	require.NoError(t, err)
	assert.Equal(t, http.StatusNotFound, response.StatusCode)
	stop()
	assert.NoError(t, <-ended)
}

func TestTheDemoNamesABadAddress(t *testing.T) {
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer busy.Close()
	for _, address := range []string{busy.Addr().String(), "99999"} {
		root := newRoot()
		root.SetArgs([]string{"demo", "--listen", address})
		err := root.ExecuteContext(t.Context())
		assert.ErrorContains(t, err, "--listen")
		assert.ErrorContains(t, err, address)
	}
}

func TestSnapshotsHaveTheMainFieldsEvenAtZero(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		eng := seawall.New(nil)
		defer eng.Close()
		h := adminRoutes(eng, dashboard.Controls{})
		read := func() (snapshots []map[string]any) {
			w := httptest.NewRecorder()
			h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/snapshots", nil))
			require.NoError(t, json.Unmarshal(w.Body.Bytes(), &snapshots))
			return snapshots
		}
		assert.Equal(t, []map[string]any{}, read())

		c := eng.MustDefine(`<a "b">`, seawall.Config{})
		idle := read()[0]
		assert.Subset(t, idle, map[string]any{"name": `<a "b">`, "state": "closed", "calls": 0.0, "error_percent": 0.0, "max_in_flight": 0.0})
		assert.Subset(t, idle["rolling"], map[string]any{"success": 0.0, "timeout": 0.0})
		assert.Subset(t, idle["latency"], map[string]any{"p99": 0.0})

		for _, err := range []error{nil, nil, nil, errors.New("down")} {
			_ = c.Run(t.Context(), func(context.Context) error { time.Sleep(250 * time.Millisecond); return err })
		}
		busy := read()[0]
		assert.Subset(t, busy, map[string]any{"calls": 4.0, "errors": 1.0, "error_percent": 25.0, "in_flight": 0.0, "max_in_flight": 1.0})
		assert.Subset(t, busy["total"], map[string]any{"success": 3.0, "failure": 1.0})
		assert.Subset(t, busy["latency"], map[string]any{"p50": 0.25})
	})
}
