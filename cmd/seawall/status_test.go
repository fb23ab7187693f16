package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/dashboard"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/fleet"
)

// startAdmin serves an engine whose windows outlast any test, with the controls on.
func startAdmin(t *testing.T) (_ *seawall.Engine, address string) {
	eng := seawall.New(&seawall.Options{Logger: slog.New(slog.DiscardHandler), Defaults: seawall.Config{Window: time.Hour, Sleep: time.Hour}})
	t.Cleanup(eng.Close)
	server := httptest.NewServer(adminRoutes(eng, dashboard.Controls{Token: testToken}))
	t.Cleanup(server.Close)
	return eng, server.Listener.Addr().String()
}

func runCLI(t *testing.T, args ...string) (string, error) {
	var out strings.Builder
	root := newRoot()
	root.SetArgs(args)
	root.SetOut(&out)
	root.SetErr(&out)
	err := root.ExecuteContext(t.Context())
	return out.String(), err
}

func callWith(t *testing.T, c *seawall.Command, n int, err error) {
	for range n {
		_ = c.Run(t.Context(), func(context.Context) error { return err })
	}
}

func TestStatusListsTheWorstFirstWithReplicasUnderTheirService(t *testing.T) {
	eng, address := startAdmin(t)
	down := errors.New("GET https://pay/?key=s3cret: down")
	eng.MustDefine("a-idle", seawall.Config{})
	callWith(t, eng.MustDefine("b-good", seawall.Config{}), 5, nil)
	callWith(t, eng.MustDefine("prices", seawall.Config{}), 5, nil)
	callWith(t, eng.MustDefine("prices@1", seawall.Config{ReplicaOf: "prices"}), 5, nil)
	callWith(t, eng.MustDefine("prices@2", seawall.Config{ReplicaOf: "prices"}), 30, down)
	callWith(t, eng.MustDefine("z\u202epay", seawall.Config{}), 30, down)
	require.NoError(t, eng.SetOverride(seawall.Override{
		Command: "b-good", Config: seawall.Config{Timeout: 2 * time.Second}, Note: "slow disk", Expires: time.Now().Add(time.Hour),
	}))

	out, err := runCLI(t, "status", address)
	require.NoError(t, err)
	assert.Regexp(t, `^COMMAND +CONDITION +FOR +CIRCUIT +CALLS/S +LOST +P50 +P99 +WHY
z pay +down +\d+s +open +\S+ +100% .* open: 20 of 20 calls failed.*
prices +good +- +closed +\S+ +0% .*
  prices@2 +warning .*
  prices@1 +good .*
b-good +good .* override timeout=2s for (1h|59m\S*) \(slow disk\)
a-idle +idle +- +closed +0 +- +- +-
$`, out)

	_, port, _ := strings.Cut(address, ":")
	asJSON, err := runCLI(t, "status", port, "--json")
	require.NoError(t, err)
	var records []feed.Command
	require.NoError(t, json.Unmarshal([]byte(asJSON), &records))
	assert.Equal(t, feed.Down, records[0].Condition.Level)
	assert.Equal(t, "a-idle", records[5].Name)
	assert.NotContains(t, out+asJSON, "s3cret")
}

func TestStatusNamesWhatIsWrongWithAnAddressAndNoSecretInIt(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/snapshots" {
			_, _ = io.WriteString(w, "<html>")
		} else {
			http.Error(w, r.URL.String(), http.StatusNotFound)
		}
	}))
	defer other.Close()
	closed := httptest.NewServer(nil)
	closed.Close()
	for address, why := range map[string]string{
		other.URL:             "did not answer as an admin address does",
		other.URL + "/s3cret": "is that the admin address?",
		strings.Replace(closed.URL, "//", "//me:s3cret@", 1) + "/s3cret?key=s3cret": "cannot reach 127.0.0.1:",
		"ftp://me:s3cret@127.0.0.1": "must be PORT, HOST:PORT",
		"me:s3cret/x@127.0.0.1":     "must be PORT, HOST:PORT",
	} {
		_, err := runCLI(t, "status", address)
		require.ErrorContains(t, err, why)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}

func TestStatusOfAFleetSaysWhichTargetsItCannotHear(t *testing.T) {
	closed := httptest.NewServer(nil)
	closed.Close()
	hosts := fleet.New(&fleet.Options{Logger: slog.New(slog.DiscardHandler)})
	defer hosts.Close()
	require.NoError(t, hosts.SetTargets(closed.URL+"/seawall.stream?key=s3cret"))
	server := httptest.NewServer(adminRoutes(hosts, dashboard.Controls{}))
	defer server.Close()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		out, err := runCLI(t, "status", server.URL)
		require.NoError(c, err)
		assert.Regexp(c, `^Target \S+ is down: .*refused\nThere are no commands.\n$`, out)
		assert.NotContains(t, out, "s3cret")
	}, time.Minute, 20*time.Millisecond)

	_, err := runCLI(t, "status", server.URL, "--cluster", "north")
	assert.ErrorContains(t, err, `there is no cluster "north"`)
}

func TestWatchOutlastsAnOutageOfTheAddress(t *testing.T) {
	eng, _ := startAdmin(t)
	eng.MustDefine("pay", seawall.Config{})
	var requests atomic.Int32
	mounted := dashboard.Handler(eng)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 1 {
			w.WriteHeader(http.StatusBadGateway)
		} else {
			mounted.ServeHTTP(w, r)
		}
	}))
	defer server.Close()

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	screen, out := io.Pipe()
	root := newRoot()
	root.SetArgs([]string{"status", server.URL + "/debug/seawall/", "--watch"})
	root.SetOut(out)
	go func() { out.CloseWithError(root.ExecuteContext(ctx)) }()
	var seen strings.Builder
	lines := bufio.NewScanner(screen)
	for lines.Scan() {
		if seen.WriteString(lines.Text() + "\n"); strings.HasPrefix(lines.Text(), "pay ") {
			stop()
		}
	}
	require.NoError(t, lines.Err())
	assert.Regexp(t, `(?s)Bad Gateway.*\npay +idle`, seen.String())
}
