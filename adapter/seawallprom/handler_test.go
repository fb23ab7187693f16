package seawallprom_test

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallprom"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/internal/memnet"
)

// A site serves a source's metrics on a network with no buffers, so a client that stops reading stalls at once.
type site struct {
	t       *testing.T
	network *memnet.Network
}

func serveMetrics(t *testing.T, source feed.Source) site {
	s, server := site{t, memnet.New()}, &http.Server{Handler: seawallprom.Handler(source)}
	listener := s.network.Listen("admin:80")
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	return s
}

// ask sends a request, and reads nothing.
func (s site) ask() net.Conn {
	conn, err := s.network.Dial(s.t.Context(), "tcp", "admin:80")
	require.NoError(s.t, err)
	s.t.Cleanup(func() { conn.Close() })
	_, err = io.WriteString(conn, "GET /metrics HTTP/1.1\r\nHost: admin\r\nConnection: close\r\n\r\n")
	require.NoError(s.t, err)
	synctest.Wait()
	return conn
}

func read(conn net.Conn) string {
	text, _ := io.ReadAll(conn)
	return string(text)
}

const lastChunk = "\r\n0\r\n\r\n"

func TestStalledScrapersMakeWayAndAreDisconnected(t *testing.T) {
	withEngine(t, nil, func(t *testing.T, eng *seawall.Engine) {
		populate(eng, 50)
		s := serveMetrics(t, eng)
		var stalled []net.Conn
		for range limit.Scrapes {
			stalled = append(stalled, s.ask())
		}
		assert.Contains(t, read(s.ask()), "503 Service Unavailable")

		time.Sleep(time.Second)
		assert.True(t, strings.HasSuffix(read(s.ask()), lastChunk))
		assert.Empty(t, read(stalled[0]), "it made way")
		assert.True(t, strings.HasSuffix(read(stalled[1]), lastChunk), "it was only slow")

		time.Sleep(limit.FeedStall + time.Second)
		for _, conn := range stalled[2:] {
			assert.Empty(t, read(conn))
		}
	})
}

func TestAScraperThatTricklesIsCutOffAndCanTell(t *testing.T) {
	withEngine(t, nil, func(t *testing.T, eng *seawall.Engine) {
		populate(eng, 1000)
		conn, start := serveMetrics(t, eng).ask(), time.Now()
		var text strings.Builder
		for {
			if _, err := io.CopyN(&text, conn, 20<<10); err != nil {
				break
			}
			time.Sleep(time.Second)
		}
		assert.InDelta(t, limit.ScrapeTime, time.Since(start), float64(2*time.Second))
		assert.False(t, strings.HasSuffix(text.String(), lastChunk))
	})
}

// A largeFleet counts the reports that are asked of it.
type largeFleet struct {
	feed.Source
	commands []feed.Command
	reports  int
}

func newLargeFleet(n int) *largeFleet {
	f, hosts := &largeFleet{commands: make([]feed.Command, n)}, new(feed.Hosts)
	for i := range f.commands {
		f.commands[i].Name, f.commands[i].Hosts = fmt.Sprint("command-", i), hosts
	}
	return f
}

func (f *largeFleet) Report(string) *feed.Report {
	f.reports++
	return &feed.Report{Commands: f.commands}
}

func TestLargeScrapesShareReportsAndHoldAtMostTwo(t *testing.T) {
	hosts := newLargeFleet(limit.ScrapedCommands / 2)
	synctest.Test(t, func(t *testing.T) {
		s := serveMetrics(t, hosts)
		first := []net.Conn{s.ask(), s.ask()}
		assert.Equal(t, 1, hosts.reports)
		for range 2 {
			time.Sleep(2*time.Second + time.Millisecond)
			s.ask()
		}
		assert.Equal(t, 3, hosts.reports)
		for _, conn := range first {
			assert.Empty(t, read(conn))
		}
	})
}

func TestAScrapeAllocatesNothingForEachSeries(t *testing.T) {
	h := seawallprom.Handler(newLargeFleet(5000)) // some 20 MB of text
	for _, format := range []expfmt.FormatType{expfmt.TypeTextPlain, expfmt.TypeProtoDelim} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		scrapeAndDiscard(h, http.Header{"Accept": {string(expfmt.NewFormat(format))}, "Accept-Encoding": {"gzip"}})
		runtime.ReadMemStats(&after)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(4<<20))
	}
}

func TestEveryFormatHasTheSameSeries(t *testing.T) {
	withEngine(t, nil, func(t *testing.T, eng *seawall.Engine) {
		populate(eng, 40)
		h := seawallprom.Handler(eng)
		text := get(h, "Accept-Encoding", "gzip;q=0, br").Body.String()

		zipped, err := gzip.NewReader(get(h, "Accept-Encoding", "zstd, gzip").Body)
		require.NoError(t, err)
		unzipped, err := io.ReadAll(zipped)
		require.NoError(t, err)
		assert.Equal(t, text, string(unzipped))

		format := expfmt.NewFormat(expfmt.TypeProtoDelim)
		decoder := expfmt.NewDecoder(get(h, "Accept", string(format)).Body, format)
		var theirs strings.Builder
		for {
			var family dto.MetricFamily
			if err := decoder.Decode(&family); errors.Is(err, io.EOF) {
				break
			}
			_, err := expfmt.MetricFamilyToText(&theirs, &family)
			require.NoError(t, err)
		}
		assert.Equal(t, text, theirs.String())
	})
}

func TestTheConditionReplicasAndOverridesAreExported(t *testing.T) {
	withEngine(t, nil, func(t *testing.T, eng *seawall.Engine) {
		pay := eng.MustDefine("pay", seawall.Config{Mode: seawall.ForcedClosed})
		eng.MustDefine("pay@a", seawall.Config{ReplicaOf: "pay"})
		require.NoError(t, eng.SetOverride(seawall.Override{Command: "pay", Config: seawall.Config{Timeout: time.Minute}, Note: "s3cret"}))
		for range 30 {
			_ = pay.Run(t.Context(), func(context.Context) error {
				return &net.OpError{Op: "dial", Err: errors.New("https://user:s3cret@pay/?key=s3cret")}
			})
		}
		time.Sleep(time.Second)
		h := seawallprom.Handler(eng)
		assertHas(t, scrape(t, h), map[string]float64{
			`seawall_command_condition{command="pay", level="down"}`:   1,
			`seawall_command_condition{command="pay", level="good"}`:   0,
			`seawall_command_condition{command="pay@a", level="idle"}`: 1,
			`seawall_command_offered_calls_total{command="pay"}`:       30,
			`seawall_window_lost_ratio{command="pay"}`:                 1,
			`seawall_breaker_would_refuse_total{command="pay"}`:        10,
			`seawall_breaker_would_refuse_errors_total{command="pay"}`: 10,
			`seawall_command_overrides{command="pay"}`:                 1,
			`seawall_replica_info{command="pay@a", replica_of="pay"}`:  1,
		})
		assert.NotContains(t, get(h).Body.String(), `seawall_replica_info{command="pay",`)
		assert.Contains(t, get(h).Body.String(), `seawall_command_cause_info{cause="`)
		assert.NotContains(t, get(h).Body.String(), "s3cret")
	})
}

func TestNoCounterFallsWhenARetrySavesACall(t *testing.T) {
	withEngine(t, nil, func(t *testing.T, eng *seawall.Engine) {
		h := seawallprom.Handler(eng)
		var between map[string]float64
		attempts := 0
		require.NoError(t, eng.MustDefine("pay", seawall.Config{Attempts: 2}).Run(t.Context(), func(ctx context.Context) error {
			if attempts++; attempts == 1 {
				return fail(ctx)
			}
			between = scrape(t, h)
			return nil
		}))
		after := scrape(t, h)
		assert.Equal(t, 1.0, after[`seawall_command_offered_calls_total{command="pay"}`])
		for series, value := range between {
			if strings.Contains(series, "_total") {
				assert.GreaterOrEqual(t, after[series], value, series)
			}
		}
	})
}
