package seawallhttp_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/stream"
)

func TestAHedgeAnswersWholeAndOnlyWhereItIsSafe(t *testing.T) {
	overBothInMemory(t, func(t *testing.T, start func(http.Handler) *httptest.Server) {
		var attempts atomic.Int32
		server := start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			n := attempts.Add(1)
			body, _ := io.ReadAll(r.Body)
			if n == 1 {
				time.Sleep(10 * time.Second)
			}
			w.(http.Flusher).Flush()
			time.Sleep(2 * time.Second) // so the winner's body is read after the loser has been canceled
			fmt.Fprint(w, n, " ", string(body))
		}))
		for _, c := range []struct {
			method string
			body   io.Reader
			answer string
			want   counts
		}{
			{"GET", nil, "2 ", counts{stream.Success: 1, stream.Canceled: 1}},
			{"PUT", strings.NewReader("upload"), "2 upload", counts{stream.Success: 1, stream.Canceled: 1}},
			{"POST", strings.NewReader("upload"), "1 upload", counts{stream.Success: 1}},
			{"PUT", io.MultiReader(strings.NewReader("stream")), "1 stream", counts{stream.Success: 1}},
		} {
			attempts.Store(0)
			transport, cmd := guard(t, server.Client().Transport, seawall.Config{Hedge: time.Second})
			_, answer := send(t, transport, request(t, c.method, server.URL, c.body))
			assert.Equal(t, c.answer, answer)
			time.Sleep(time.Minute)
			assert.Equal(t, c.want, outcomes(cmd), c.answer)
		}
	})
}

func TestEveryResponseOfAHedgedRequestIsClosedOnce(t *testing.T) {
	for _, first := range []time.Duration{1500 * time.Millisecond, 2 * time.Second, 3 * time.Second} { // wins, ties, loses
		synctest.Test(t, func(t *testing.T) {
			var attempts atomic.Int32
			bodies := [...]spyBody{{Reader: strings.NewReader("answer")}, {Reader: strings.NewReader("answer")}}
			transport, cmd := guard(t, roundTripFunc(func(*http.Request) (*http.Response, error) {
				n := attempts.Add(1) - 1
				time.Sleep([...]time.Duration{first, time.Second}[n])
				return &http.Response{StatusCode: http.StatusOK, Body: &bodies[n]}, nil
			}), seawall.Config{Hedge: time.Second})
			_, answer := send(t, transport, request(t, "GET", "http://a.test", nil))
			require.Equal(t, "answer", answer)
			time.Sleep(time.Minute)
			assert.Equal(t, []int32{1, 1}, []int32{bodies[0].closed.Load(), bodies[1].closed.Load()}, first)
			assert.Zero(t, cmd.Snapshot().Errors)
			assert.Zero(t, cmd.Snapshot().InFlight)
		})
	}
}
