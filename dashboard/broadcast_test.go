package dashboard_test

import (
	"bufio"
	"compress/gzip"
	"context"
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
	"github.com/seawall-go/seawall/dashboard"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/internal/memnet"
	"github.com/seawall-go/seawall/stream"
)

// A countedSource counts how often it is read.
type countedSource struct {
	*seawall.Engine
	reads atomic.Int64
}

func (s *countedSource) Statuses() []seawall.Status {
	s.reads.Add(1)
	return s.Engine.Statuses()
}

func withEachFeed(t *testing.T, test func(*testing.T, *seawall.Engine, http.Handler)) {
	for name, feed := range map[string]func(feed.Source) http.Handler{"native": dashboard.Stream, "hystrix": dashboard.HystrixStream} {
		t.Run(name, func(t *testing.T) {
			withEngine(t, nil, func(t *testing.T, eng *seawall.Engine) {
				eng.MustDefine("users", seawall.Config{})
				test(t, eng, feed(eng))
			})
		})
	}
}

// serveInBubble runs a real server on connections in memory, and opens the feed there.
func serveInBubble(t *testing.T, server *http.Server) io.Reader {
	network := memnet.New()
	go server.Serve(network.Listen("host:80")) //nolint:errcheck // it ends with the test
	t.Cleanup(func() { server.Close() })
	client := &http.Client{Transport: &http.Transport{DialContext: network.Dial}}
	response, err := client.Get("http://host/")
	require.NoError(t, err)
	t.Cleanup(func() { response.Body.Close() })
	return response.Body
}

func TestAFeedIsEncodedOncePerTickAndNotWhileNobodyListens(t *testing.T) {
	withEngine(t, nil, func(t *testing.T, eng *seawall.Engine) {
		source := &countedSource{Engine: eng}
		feed := dashboard.HystrixStream(source)
		readsIn := func(d time.Duration) int64 {
			synctest.Wait()
			before := source.reads.Load()
			time.Sleep(d)
			synctest.Wait()
			return source.reads.Load() - before
		}
		assert.Zero(t, readsIn(time.Minute))

		var listeners []*listener
		for range 100 {
			listeners = append(listeners, listenTo(t, feed, ""))
			time.Sleep(100 * time.Millisecond)
		}
		assert.EqualValues(t, 20, readsIn(10*time.Second))
		for _, l := range listeners {
			l.leave()
			head := httptest.NewRecorder()
			feed.ServeHTTP(head, httptest.NewRequest(http.MethodHead, "/", nil))
			assert.Contains(t, head.Header().Get("Content-Type"), "text/event-stream")
		}
		assert.Zero(t, readsIn(time.Minute))
		assert.Zero(t, eng.Stats().Subscribers)
	})
}

func TestANewClientIsUpToDateEvenBetweenTicks(t *testing.T) {
	withEachFeed(t, func(t *testing.T, eng *seawall.Engine, feed http.Handler) {
		listenTo(t, feed, "")
		count(eng.Command("users"), 7, stream.Success, 0)
		assert.Regexp(t, `[sS]uccess":7`, listenTo(t, feed, "").text())
	})
}

func TestDelaySetsTheTickWithinLimits(t *testing.T) {
	withEngine(t, nil, func(t *testing.T, eng *seawall.Engine) {
		feed := dashboard.HystrixStream(eng)
		for query, want := range map[string]int{"": 120, "?delay=2000": 30, "?delay=0": 600, "?delay=-5": 600, "?delay=99999999999999": 2} {
			l := listenTo(t, feed, query)
			l.text()
			time.Sleep(time.Minute)
			assert.Equal(t, want, strings.Count(l.text(), "ping"), query)
			l.leave()
		}
		l := listenTo(t, feed, "?delay=soon")
		assert.Equal(t, http.StatusBadRequest, l.status)
		assert.Contains(t, l.text(), "delay must be a number of milliseconds")
	})
}

func TestClientsPastTheLimitAreRefusedUntilOneLeaves(t *testing.T) {
	withEachFeed(t, func(t *testing.T, _ *seawall.Engine, feed http.Handler) {
		var last *listener
		for range limit.FeedClients {
			last = listenTo(t, feed, "")
		}
		assert.Equal(t, http.StatusOK, last.status)
		assert.Equal(t, http.StatusServiceUnavailable, listenTo(t, feed, "").status)
		last.leave()
		<-last.ended
		assert.Equal(t, http.StatusOK, listenTo(t, feed, "").status)
	})
}

func TestAFeedEndsWithItsEngine(t *testing.T) {
	withEachFeed(t, func(t *testing.T, eng *seawall.Engine, feed http.Handler) {
		l, start := listenTo(t, feed, ""), time.Now()
		eng.Close()
		<-l.ended
		assert.Zero(t, time.Since(start))
	})
}

type unwrapOnly struct{ http.ResponseWriter }

func (w unwrapOnly) Unwrap() http.ResponseWriter { return w.ResponseWriter }

type gzipWriter struct {
	http.ResponseWriter
	zip *gzip.Writer
}

func (w gzipWriter) Write(data []byte) (int, error) { return w.zip.Write(data) }

func (w gzipWriter) Flush() {
	w.zip.Flush()
	w.ResponseWriter.(http.Flusher).Flush()
}

func TestRecordsComeAtOnceThroughMiddleware(t *testing.T) {
	for name, wrap := range map[string]func(http.ResponseWriter) http.ResponseWriter{
		"unwrap": func(w http.ResponseWriter) http.ResponseWriter { return unwrapOnly{w} },
		"gzip": func(w http.ResponseWriter) http.ResponseWriter {
			w.Header().Set("Content-Encoding", "gzip")
			return gzipWriter{w, gzip.NewWriter(w)}
		},
	} {
		t.Run(name, func(t *testing.T) {
			withEachFeed(t, func(t *testing.T, _ *seawall.Engine, feed http.Handler) {
				start := time.Now()
				lines := bufio.NewScanner(serveInBubble(t, &http.Server{
					Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { feed.ServeHTTP(wrap(w), r) }),
				}))
				for !strings.Contains(lines.Text(), `"users"`) {
					require.True(t, lines.Scan())
				}
				assert.Zero(t, time.Since(start))
			})
		})
	}
}

func TestAReadingClientOutlastsTheServersTimeouts(t *testing.T) {
	withEachFeed(t, func(t *testing.T, _ *seawall.Engine, feed http.Handler) {
		const timeout = 200 * time.Millisecond
		lines := bufio.NewScanner(serveInBubble(t, &http.Server{Handler: feed, WriteTimeout: timeout, ReadTimeout: timeout}))
		for start := time.Now(); time.Since(start) < time.Minute; {
			require.True(t, lines.Scan(), lines.Err())
		}
	})
}

func TestAStalledClientIsDropped(t *testing.T) {
	withEachFeed(t, func(t *testing.T, eng *seawall.Engine, feed http.Handler) {
		for i := range 100 {
			eng.MustDefine(fmt.Sprint(i), seawall.Config{})
		}
		ended, start := make(chan struct{}), time.Now()
		serveInBubble(t, &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			defer close(ended)
			feed.ServeHTTP(w, r)
		})})
		<-ended
		assert.Equal(t, limit.FeedStall, time.Since(start))
	})
}

func TestShutdownIsPromptWithReadingAndStalledClients(t *testing.T) {
	for _, reading := range []bool{true, false} {
		withEachFeed(t, func(t *testing.T, _ *seawall.Engine, feed http.Handler) {
			server := &http.Server{Handler: feed}
			if body := serveInBubble(t, server); reading {
				go io.Copy(io.Discard, body) //nolint:errcheck // it ends with the server
			}
			time.Sleep(limit.FeedStall / 2)
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			assert.NoError(t, server.Shutdown(ctx))
		})
	}
}

func TestAnHTTP2StreamOutlastsTheWriteTimeout(t *testing.T) {
	eng := seawall.New(nil)
	defer eng.Close()
	server := httptest.NewUnstartedServer(dashboard.HystrixStream(eng))
	server.EnableHTTP2, server.Config.WriteTimeout = true, time.Second
	server.StartTLS()
	defer server.Close()
	response, err := server.Client().Get(server.URL)
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, 2, response.ProtoMajor)

	pings := make([]byte, 4*len("ping: \n\n"))
	_, err = io.ReadFull(response.Body, pings)
	require.NoError(t, err)
}
