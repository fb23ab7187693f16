package dashboard_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/dashboard"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/stream"
)

type pageData struct {
	Overview struct {
		Offered, Lost int
		Worst         []string
		Rows          []struct {
			Name, ID  string
			Rank      int
			ReplicaOf string `json:"replica_of"`
		}
	}
	Records []struct {
		Command feed.Command
		Points  [][]float64
	}
}

func getPageData(t *testing.T, handler http.Handler, query string) (data pageData, names []string) {
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/page.json?"+query, nil))
	require.NoError(t, json.Unmarshal(w.Body.Bytes(), &data), w.Body.String())
	for _, r := range data.Records {
		names = append(names, r.Command.Name)
	}
	return data, names
}

func TestThePageGetsOnlyTheWorstAndWhatItAsksForInFull(t *testing.T) {
	withEngine(t, nil, func(t *testing.T, eng *seawall.Engine) {
		handler := dashboard.Handler(eng)
		for i := range 100 {
			eng.MustDefine(fmt.Sprintf("c%02d", i), seawall.Config{})
		}
		count(eng.Command("c50"), 9, stream.Failure, 0)
		count(eng.Command("c50"), 2, stream.Success|stream.Retry, 0)
		time.Sleep(2 * time.Second)
		synctest.Wait()
		data, names := getPageData(t, handler, "")
		require.Equal(t, []string{"c50"}, names)
		assert.Len(t, data.Overview.Rows, 100)
		assert.Equal(t, []float64{2, 9, 0, 0, 0, 0, 0, 0, 0, 0, 9, 7}, data.Records[0].Points[0][1:])

		rows := data.Overview.Rows
		_, names = getPageData(t, handler, "open=c70&show="+rows[99].ID+".nonesuch."+rows[3].ID+"."+rows[50].ID)
		assert.Equal(t, []string{"c03", "c50", "c70", "c99"}, names)

		eng.Close()
		assert.HTTPStatusCode(t, handler.ServeHTTP, http.MethodGet, "/page.json", nil, http.StatusServiceUnavailable)
	})
}

func TestReplicasRankTheirServiceAndAreNotCountedTwice(t *testing.T) {
	withEngine(t, nil, func(t *testing.T, eng *seawall.Engine) {
		count(eng.MustDefine("a", seawall.Config{}), 10, stream.Success, 0)
		count(eng.MustDefine("b", seawall.Config{}), 10, stream.Success, 0)
		count(eng.MustDefine("b@1", seawall.Config{ReplicaOf: "b"}), 5, stream.Failure, 0)
		count(eng.MustDefine("c@1", seawall.Config{ReplicaOf: "gone"}), 3, stream.Success, 0)
		data, _ := getPageData(t, dashboard.Handler(eng), "")
		o := data.Overview
		assert.Equal(t, []int{23, 0}, []int{o.Offered, o.Lost})
		assert.Equal(t, []string{"b@1"}, o.Worst)
		assert.Greater(t, o.Rows[1].Rank, o.Rows[0].Rank)
		assert.Empty(t, o.Rows[3].ReplicaOf, "a replica with no service needs a tile of its own")
	})
}

// BenchmarkFrames times one new frame of each path, for commands that have all had calls.
func TestAChartWeighsBrokenStreamsAgainstThoseThatStayOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		eng := seawall.New(nil)
		defer eng.Close()
		handler, cmd := dashboard.Handler(eng), eng.MustDefine("chat", seawall.Config{})
		var calls []*seawall.Call
		for range 200 {
			call, err := cmd.Begin(t.Context())
			require.NoError(t, err)
			require.NoError(t, call.Answer(nil))
			defer call.Discard()
			calls = append(calls, call)
		}
		time.Sleep(time.Minute + time.Second)
		_, _ = calls[0].End(io.ErrUnexpectedEOF), calls[1].End(io.ErrUnexpectedEOF)
		time.Sleep(2 * time.Second)

		data, _ := getPageData(t, handler, "")
		require.Len(t, data.Records[0].Points, 1)
		assert.Equal(t, []float64{198, 2}, data.Records[0].Points[0][11:], "offered and lost")
	})
}

func BenchmarkFrames(b *testing.B) {
	eng := seawall.New(nil)
	defer eng.Close()
	for i := range 10_000 {
		c := eng.MustDefine(fmt.Sprint("route-", i), seawall.Config{Window: time.Hour})
		for n := range 20 {
			count(c, 1, stream.Success, time.Duration(n+1)*time.Millisecond)
		}
	}
	handler := dashboard.Handler(eng)
	for _, path := range []string{"page.json", "snapshots"} {
		b.Run(path, func(b *testing.B) {
			for b.Loop() {
				w := httptest.NewRecorder()
				w.Body = nil
				handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/"+path, nil))
				b.StopTimer()
				time.Sleep(450 * time.Millisecond) // until the frame is too old to reuse
				b.StartTimer()
			}
		})
	}
}
