package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	interop "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"
)

// startHTTP2Nginx returns the address of an nginx that says GOAWAY after every 20 requests. pass is its
// directive for them.
func startHTTP2Nginx(t *testing.T, pass string) string {
	address := freeAddress(t)
	start(t, "nginx", "-p", t.TempDir(), "-e", "stderr", "-c", writeFile(t, "nginx.conf", fmt.Sprintf(`
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
  access_log off;
  client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
  client_body_buffer_size 64k;
  keepalive_requests 20;
  server {
    listen %s http2;
    location / { %s; }
  }
}`, address, pass)))
	require.Eventually(t, func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	}, patience, poll)
	return address
}

// inParallel has 8 goroutines each do something 50 times.
func inParallel(do func()) (times int32) {
	var running sync.WaitGroup
	for range 8 {
		running.Go(func() {
			for range 50 {
				do()
			}
		})
	}
	running.Wait()
	return 8 * 50
}

func TestNginxsRoutineGoAwayLosesNoUploadAndRepeatsNone(t *testing.T) {
	t.Parallel()
	var runs atomic.Int32
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		runs.Add(1)
		size, _ := io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, size)
	}))
	t.Cleanup(upstream.Close)
	front := startProxy(t, "--upstream", "h2c://"+startHTTP2Nginx(t, "proxy_pass "+upstream.URL)).url("proxy")
	sent := inParallel(func() {
		resp, err := http.Post(front, "text/plain", strings.NewReader(strings.Repeat("x", 20_000)))
		if assert.NoError(t, err) {
			defer resp.Body.Close()
			answer, _ := io.ReadAll(resp.Body)
			assert.Equal(t, "20000", string(answer))
		}
	})
	assert.Equal(t, sent, runs.Load())
}

func TestNginxsRoutineGoAwayLosesNoGRPCCallAndRepeatsNone(t *testing.T) {
	t.Parallel()
	var runs atomic.Int32
	_, address := startEchoService(t, grpc.UnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		runs.Add(1)
		return next(ctx, req)
	}))
	proxy := startProxy(t, "--upstream", "http://"+startHTTP2Nginx(t, "grpc_pass "+address))
	client := dialEchoService(t, proxy.url("proxy"), insecure.NewCredentials())
	sent := inParallel(func() {
		_, err := client.UnaryCall(t.Context(), &interop.SimpleRequest{})
		assert.NoError(t, err)
	})
	assert.Equal(t, sent, runs.Load())
}

func TestGRPCStreamsThatTheServerDoesNotReadBlockNoOtherCall(t *testing.T) {
	t.Parallel()
	_, address := startEchoService(t, grpc.StaticStreamWindowSize(64<<10),
		grpc.StreamInterceptor(func(_ any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, _ grpc.StreamHandler) error {
			<-stream.Context().Done()
			return nil
		}))
	client := dialEchoService(t, startProxy(t, "--upstream", "http://"+address).url("proxy"), insecure.NewCredentials())
	ctx, cancel := context.WithTimeout(t.Context(), patience/2)
	defer cancel()
	large := &interop.Payload{Body: make([]byte, 1<<20)}
	for range 40 {
		stream, err := client.FullDuplexCall(ctx)
		require.NoError(t, err)
		require.NoError(t, stream.Send(&interop.StreamingOutputCallRequest{Payload: large}))
		_, err = client.UnaryCall(ctx, &interop.SimpleRequest{Payload: large})
		require.NoError(t, err)
	}
}

func TestAnImpatientGRPCClientDoesNotOpenTheCircuit(t *testing.T) {
	t.Parallel()
	_, address := startEchoService(t)
	proxy := startProxy(t, "--upstream", "http://"+address, "--name", "api")
	client := dialEchoService(t, proxy.url("proxy"), insecure.NewCredentials())
	for range 60 {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		_, err := client.EmptyCall(ctx, &interop.Empty{})
		cancel()
		require.Equal(t, codes.DeadlineExceeded, status.Code(err), err)
	}
	counts := totalsOf(t, proxy)["api"]
	assert.Zero(t, counts["failure"]+counts["timeout"])
}
