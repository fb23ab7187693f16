package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/stream"
)

// inProcess sends requests straight to their host's handler, so that they can run on virtual time.
type inProcess map[string]http.Handler

func (h inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	h[r.URL.Host].ServeHTTP(w, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return w.Result(), nil
}

func TestTheDemoShowsEverythingOnEachLoop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		eng := seawall.New(&seawall.Options{Bulkheads: demoBulkheads(), Logger: slog.New(slog.DiscardHandler)})
		defer eng.Close()
		ctx, stop := context.WithCancel(t.Context())
		start := time.Now()
		for _, s := range demoServices() {
			servers := inProcess{}
			for i := range s.servers() {
				servers[fmt.Sprintf("10.0.0.%d:80", i)] = s.backend(start, i)
			}
			call, err := s.caller(eng, servers, slices.Sorted(maps.Keys(servers)))
			require.NoError(t, err)
			go s.load(ctx, start, call)
			go func() { assert.NoError(t, s.runDrills(ctx, eng, start)) }()
		}
		defer stop()

		for loop := range time.Duration(2) {
			for _, want := range []struct {
				second   float64
				command  string
				refusing bool
			}{
				{1, "payments", false}, {5.5, "payments", true}, {13, "payments", false},
				{19, "inventory", true}, {27, "search", true}, {29, "inventory", false}, {38, "billing", true},
			} {
				time.Sleep(time.Until(start.Add(loop*demoLoop + time.Duration(want.second*float64(time.Second)))))
				assert.Equal(t, want.refusing, eng.Command(want.command).State().Refusing(), want)
			}
		}
		for name, kind := range map[string]stream.Kind{
			"inventory": stream.Rejected, "recommendations": stream.Stale, "shipping": stream.Retry,
			"sessions": stream.BadRequest, "profiles": stream.Batch,
			"reviews": stream.Hedge, "email": stream.Limited, "fraud": stream.WouldRefuseError,
			"assistant": stream.Broken, "orders": stream.Injected,
		} {
			assert.Positive(t, eng.Command(name).Snapshot().Total[kind.Index()], name)
		}
		assert.Equal(t, "HTTP 503", eng.Command("search").Snapshot().Causes[0].Text)
		assert.Equal(t, breaker.Parts{"GET /invoices/:id/pdf"}, eng.Command("billing").Status().Breaker.CutOff)
		assert.Equal(t, []string{"GET /invoices/:id/pdf"}, eng.Command("billing").Incidents()[0].Operations)
		assert.Positive(t, eng.Command("email").Snapshot().TotalShed[seawall.PriorityLow.Index()])
		assert.True(t, eng.Command("orders").Incidents()[0].Drill)
		assert.Len(t, eng.Command("payments").Incidents(), 2)
		prices := eng.Command("prices").Snapshot().Total
		assert.Less(t, prices.Lost(), prices.Calls()/50, "its replicas cover for each other")
		assert.Positive(t, eng.Command("prices@10.0.0.0:80").Snapshot().Total.Of(stream.Failure))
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
