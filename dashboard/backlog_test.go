package dashboard_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/dashboard"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/internal/memnet"
)

// A site is a server on connections in memory, which hold nothing that has not been read.
type site struct {
	t       *testing.T
	client  *http.Client
	serving atomic.Int64
}

func newSite(t *testing.T, handler http.Handler) *site {
	network := memnet.New()
	s := &site{t: t, client: &http.Client{Transport: &http.Transport{DialContext: network.Dial}}}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.serving.Add(1)
		defer s.serving.Add(-1)
		handler.ServeHTTP(w, r)
	})}
	go server.Serve(network.Listen("host:80")) //nolint:errcheck // it ends with the test
	t.Cleanup(func() { server.Close() })
	return s
}

func (s *site) open(path string) io.Reader {
	response, err := s.client.Get("http://host/" + path)
	require.NoError(s.t, err)
	require.Equal(s.t, http.StatusOK, response.StatusCode)
	s.t.Cleanup(func() { response.Body.Close() })
	return response.Body
}

// trickle reads just fast enough not to count as stalled.
func trickle(body io.Reader) (err error) {
	for buffer := make([]byte, 64<<10); err == nil; time.Sleep(limit.FeedStall / 5) {
		_, err = io.ReadFull(body, buffer)
	}
	return err
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestClientsThatNeverReadShareOneEncodingAndAreDropped(t *testing.T) {
	withEngine(t, nil, func(t *testing.T, eng *seawall.Engine) {
		for i := range 10_000 {
			eng.MustDefine(fmt.Sprint("route-", i), seawall.Config{})
		}
		source := &countedSource{Engine: eng}
		s := newSite(t, dashboard.Handler(source))
		paths := []string{"snapshots", "seawall.stream", "page.json"}
		for _, path := range paths {
			heap, reads := liveHeap(), source.reads.Load()
			for range 200 {
				s.open(path)
			}
			grown := liveHeap() - heap
			t.Logf("200 clients of %s hold %d MB", path, grown>>20)
			assert.Less(t, grown, int64(80<<20), path)
			assert.EqualValues(t, 1, source.reads.Load()-reads, path)
		}
		var all []feed.Command
		require.NoError(t, json.NewDecoder(s.open("snapshots")).Decode(&all))
		assert.Len(t, all, 10_000)
		eng.Close() // or five seconds of history are slow to take under the race detector
		time.Sleep(limit.FeedStall)
		synctest.Wait()
		assert.Zero(t, s.serving.Load())
	})
}

// A wideSource has records of a megabyte, so that few make a large frame.
type wideSource struct {
	*seawall.Engine
	megabytes int
}

func (s wideSource) Report(string) *feed.Report {
	r := &feed.Report{Commands: make([]feed.Command, s.megabytes)}
	group := strings.Repeat("g", 1<<20)
	for i := range r.Commands {
		r.Commands[i] = feed.Command{Name: fmt.Sprintf("%03d", i), Group: group}
	}
	return r
}

func TestSlowClientsOfOldFramesAreDroppedPastTheBacklogLimit(t *testing.T) {
	withEngine(t, nil, func(t *testing.T, eng *seawall.Engine) {
		const frame = 30
		s := newSite(t, dashboard.Snapshots(wideSource{eng, frame}))
		var bodies []io.Reader
		for range 6 {
			bodies = append(bodies, s.open(""))
		}
		synctest.Wait()
		assert.EqualValues(t, limit.FeedBacklogBytes>>20/frame, s.serving.Load())
		_, err := io.Copy(io.Discard, bodies[0])
		require.ErrorIs(t, err, io.ErrUnexpectedEOF)
		_, err = io.Copy(io.Discard, bodies[5])
		require.NoError(t, err)
	})
}

func TestAClientThatTricklesIsDroppedInTheEnd(t *testing.T) {
	withEngine(t, nil, func(t *testing.T, eng *seawall.Engine) {
		s, start := newSite(t, dashboard.Snapshots(wideSource{eng, 10})), time.Now()
		require.Error(t, trickle(s.open("")))
		assert.InDelta(t, limit.FeedWrite.Seconds(), time.Since(start).Seconds(), 3)
	})
}

const churn = 5000

// A churningSource has other bulkheads in each report.
type churningSource struct {
	*seawall.Engine
	reports atomic.Int64
}

func (s *churningSource) Report(string) *feed.Report {
	r, n := new(feed.Report), s.reports.Add(1)
	for i := range churn {
		r.Bulkheads = append(r.Bulkheads, feed.Bulkhead{Name: fmt.Sprintf("%03d-%05d", n, i)})
	}
	return r
}

func TestAClientIsToldOfJustTheRecordsThatItHadHoweverManyItMissed(t *testing.T) {
	withEngine(t, nil, func(t *testing.T, eng *seawall.Engine) {
		handler := dashboard.Stream(&churningSource{Engine: eng})
		rare, often := listenTo(t, handler, "?delay=6000"), listenTo(t, handler, "")
		var had []feed.Removed
		for _, b := range decoded[feed.Bulkhead](t, rare.events(), "bulkhead") {
			had = append(had, feed.Removed{Type: "bulkhead", Name: b.Name})
		}
		require.Len(t, had, churn)
		time.Sleep(6 * time.Second)
		assert.Equal(t, had, decoded[feed.Removed](t, rare.events(), "removed"))
		assert.Equal(t, 7, strings.Count(often.text(), "event: tick"))
	})
}

func TestSnapshotsOfNothingAreAnEmptyArray(t *testing.T) {
	withEngine(t, nil, func(t *testing.T, eng *seawall.Engine) {
		w := httptest.NewRecorder()
		dashboard.Snapshots(eng).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
		assert.JSONEq(t, "[]", w.Body.String())
	})
}
