package seawallhttp_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallhttp"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/stream"
)

// touchy returns settings under which one error opens the circuit: with the timeout, without, and with
// nothing but the breaker.
func touchy(timeout time.Duration) []seawall.Config {
	return []seawall.Config{
		{MinCalls: 1, Timeout: timeout},
		{MinCalls: 1, Timeout: seawall.Off},
		{MinCalls: 1, Timeout: seawall.Off, MaxConcurrent: seawall.Off, LatencyWindow: seawall.Off},
	}
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		w.WriteHeader(http.StatusInternalServerError)
	}
	_, _ = w.Write(body)
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// trickle yields n bytes, each after a wait.
func trickle(n int64, wait func()) io.Reader {
	return io.LimitReader(readerFunc(func(p []byte) (int, error) {
		wait()
		return copy(p, "x"), nil
	}), n)
}

func TestASlowUploadDoesNotUseUpTheTimeout(t *testing.T) {
	overBothInMemory(t, func(t *testing.T, start func(http.Handler) *httptest.Server) {
		server := start(http.HandlerFunc(echo))
		transport, cmd := guard(t, server.Client().Transport, seawall.Config{Timeout: time.Second})
		_, body := send(t, transport, request(t, "POST", server.URL, trickle(20, func() { time.Sleep(900 * time.Millisecond) })))
		assert.Len(t, body, 20)
		assert.Equal(t, counts{stream.Success: 1}, outcomes(cmd))
	})
}

func TestASlowUploadIsNotLatency(t *testing.T) {
	for _, cfg := range touchy(time.Second)[:2] {
		synctest.Test(t, func(t *testing.T) {
			cfg.SlowCall = 500 * time.Millisecond
			transport, cmd := guard(t, roundTripFunc(func(r *http.Request) (*http.Response, error) {
				_, _ = io.Copy(io.Discard, r.Body)
				time.Sleep(100 * time.Millisecond)
				return answering(200, nil, new(atomic.Int32))(r)
			}), cfg)
			send(t, transport, request(t, "POST", "http://a.test", trickle(10, func() { time.Sleep(900 * time.Millisecond) })))
			assert.InEpsilon(t, 100*time.Millisecond, cmd.Snapshot().Percentile(100), 0.02)
			assert.Equal(t, breaker.Closed, cmd.State())
		})
	}
}

func TestABrokenUploadCannotOpenTheCircuit(t *testing.T) {
	overBoth(t, func(t *testing.T, start func(http.Handler) *httptest.Server) {
		server, broken := start(http.HandlerFunc(echo)), errors.New("disk failed")
		for _, cfg := range touchy(patience) {
			transport, cmd := guard(t, server.Client().Transport, cfg)
			_, err := transport.RoundTrip(request(t, "POST", server.URL, io.MultiReader(strings.NewReader("half"), iotest.ErrReader(broken))))
			require.ErrorIs(t, err, broken)
			assert.Equal(t, counts{stream.BadRequest: 1}, outcomes(cmd))
		}
	})
}

func TestAStalledUploadEndsAndCannotOpenTheCircuit(t *testing.T) {
	overBothInMemory(t, func(t *testing.T, start func(http.Handler) *httptest.Server) {
		server := start(http.HandlerFunc(echo))
		for _, cfg := range touchy(time.Second) {
			ctx := t.Context()
			if cfg.Timeout == seawall.Off {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, time.Second)
				defer cancel()
			}
			transport, cmd := guard(t, server.Client().Transport, cfg)
			stalled, _ := io.Pipe()
			_, err := transport.RoundTrip(request(t, "POST", server.URL, stalled).WithContext(ctx))
			require.Error(t, err)
			assert.Zero(t, cmd.Snapshot().Errors, "%v: %v", outcomes(cmd), err)
			assert.Zero(t, cmd.Snapshot().InFlight)
		}
	})
}

func TestSlowUploadsThatFillTheBulkheadCannotOpenTheCircuit(t *testing.T) {
	for _, cfg := range touchy(patience)[:2] {
		synctest.Test(t, func(t *testing.T) {
			cfg.MaxConcurrent = 1
			transport, cmd := guard(t, roundTripFunc(func(r *http.Request) (*http.Response, error) {
				_, _ = io.Copy(io.Discard, r.Body)
				return answering(200, nil, new(atomic.Int32))(r)
			}), cfg)
			var slow sync.WaitGroup
			slow.Go(func() {
				send(t, transport, request(t, "POST", "http://a.test", trickle(1, func() { time.Sleep(time.Second) })))
			})
			synctest.Wait()
			_, err := transport.RoundTrip(request(t, "GET", "http://a.test", nil))
			require.True(t, errors.Is(err, seawall.ErrRejected) || errors.Is(err, seawall.ErrShed), err)
			slow.Wait()
			assert.Equal(t, breaker.Closed, cmd.State())
		})
	}
}

func TestADependencyThatFailsAroundAnUploadIsStillBlamed(t *testing.T) {
	reset := errors.New("connection reset")
	for name, c := range map[string]struct {
		read int64
		then func(*http.Request) error
		want stream.Kind
	}{
		"fails before":  {0, func(*http.Request) error { return reset }, stream.Failure},
		"fails after":   {99, func(*http.Request) error { return reset }, stream.Failure},
		"hangs after":   {99, func(r *http.Request) error { <-r.Context().Done(); return reset }, stream.Timeout},
		"stops reading": {2, func(r *http.Request) error { <-r.Context().Done(); return reset }, stream.Timeout},
	} {
		synctest.Test(t, func(t *testing.T) {
			transport, cmd := guard(t, roundTripFunc(func(r *http.Request) (*http.Response, error) {
				defer r.Body.Close()
				_, _ = io.CopyN(io.Discard, r.Body, c.read)
				return nil, c.then(r)
			}), seawall.Config{Timeout: time.Second})
			_, err := transport.RoundTrip(request(t, "POST", "http://a.test", trickle(5, func() { time.Sleep(900 * time.Millisecond) })))
			require.ErrorIs(t, err, reset, name)
			assert.False(t, seawall.IsBadRequest(err), name)
			assert.Equal(t, counts{c.want: 1}, outcomes(cmd), name)
		})
	}
}

func TestTheMiddlewaresOwnAnswersDoNotWaitForAnUpload(t *testing.T) {
	for want, cfg := range map[int]seawall.Config{503: {Mode: seawall.ForcedOpen}, 504: {Timeout: time.Millisecond}} {
		overBoth(t, func(t *testing.T, start func(http.Handler) *httptest.Server) {
			middleware, err := seawallhttp.NewMiddleware(newEngine(t), &seawallhttp.MiddlewareOptions{Commands: seawall.KeyedConfig{Config: cfg}})
			require.NoError(t, err)
			server := start(middleware.Wrap(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })))
			stalled, writer := io.Pipe()
			defer writer.Close()
			code, _ := send(t, server.Client().Transport, request(t, "POST", server.URL, stalled))
			assert.Equal(t, want, code)
		})
	}
}

func TestAQuietRPCStreamOutlastsItsTimeoutAndIsJudgedByItsEnd(t *testing.T) {
	for _, want := range []stream.Kind{stream.Success, stream.Failure} {
		synctest.Test(t, func(t *testing.T) {
			server := startInMemory(t, 2, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if message, _ := io.ReadAll(r.Body); want == stream.Success {
					_, _ = w.Write(message)
					return
				}
				panic(http.ErrAbortHandler)
			}))
			transport, cmd := guard(t, server.Client().Transport, seawall.Config{Timeout: 5 * time.Second})
			body, client := io.Pipe()
			time.AfterFunc(time.Hour, func() { client.Close() })
			req := request(t, "POST", server.URL, body)
			req.Header.Set("Content-Type", "application/grpc")
			resp, err := transport.RoundTrip(req)
			if assert.Equal(t, want == stream.Success, err == nil, err); err == nil {
				resp.Body.Close()
			}
			assert.Equal(t, counts{want: 1}, outcomes(cmd))
		})
	}
}

func TestACallerThatLeavesDuringItsUploadIsNoEvidenceHoweverLongConnectingTook(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport, cmd := guard(t, roundTripFunc(func(r *http.Request) (*http.Response, error) {
			time.Sleep(2 * time.Second)
			_, err := io.ReadAll(r.Body)
			return nil, err
		}), seawall.Config{Timeout: time.Minute})
		ctx, cancel := context.WithCancel(t.Context())
		body, sender := io.Pipe()
		time.AfterFunc(3*time.Second, func() { cancel(); sender.CloseWithError(io.ErrUnexpectedEOF) })
		_, err := transport.RoundTrip(request(t, "POST", "http://host.test", body).WithContext(ctx))
		assert.Error(t, err)
		assert.Equal(t, counts{stream.Canceled: 1}, outcomes(cmd))
	})
}
