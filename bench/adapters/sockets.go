package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go/failsafegrpc"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallgrpc"
	"github.com/seawall-go/seawall/adapter/seawallhttp"
	"github.com/seawall-go/seawall/bench/internal/measure"
)

// compareSockets times whole calls over loopback, where net/http and gRPC use the context as they really
// do. The server is in this process.
func compareSockets() {
	eng := seawall.New(nil)
	defer eng.Close()
	site := newSite()
	defer site.Close()
	server, listener := grpc.NewServer(), measure.Must(net.Listen("tcp", "127.0.0.1:0"))
	healthpb.RegisterHealthServer(server, health.NewServer())
	go server.Serve(listener) //nolint:errcheck // it ends with Stop
	defer server.Stop()

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	measure.Header("adapter", "a bare call", "Seawall adds", "allocations", "failsafe-go adds", "allocations", "share", "target")
	peer := failsafehttp.NewRoundTripper(site.Client().Transport, policies[*http.Response]()...) //nolint:bodyclose // it is a type
	for _, a := range []adapter{
		httpOverSocket(eng, site, peer, "GET", ""), httpOverSocket(eng, site, peer, "1 kB POST", strings.Repeat("x", 1000)),
		grpcOverSocket(eng, listener.Addr().String()),
	} {
		a.compareFinely(ctx)
	}

	// Above, only Seawall sends the server a deadline, which costs a header and a timer there. Here all do.
	ctx, cancel = context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	a := grpcOverSocket(eng, listener.Addr().String())
	a.name += ", caller has a deadline"
	a.compareFinely(ctx)
}

// compareFinely can resolve a microsecond in a call that takes tens of them. The contenders take many short
// turns, and it adds up processor time, which other programs disturb less than they do the clock.
func (a adapter) compareFinely(ctx context.Context) {
	const turns, calls = 100, 200
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	ops := [...]func(int){a.bare(ctx), a.ours(ctx), a.peer(ctx)}
	var nanos, allocs [len(ops)]float64
	for i, op := range ops {
		allocs[i] = testing.AllocsPerRun(calls, func() { op(0) }) // which also warms it up
	}
	for range turns {
		for _, i := range rand.Perm(len(ops)) { // so that collections do not fall into step with one contender
			began := measure.CPU()
			for n := range calls {
				ops[i](n)
			}
			nanos[i] += float64(measure.CPU()-began) / (turns * calls)
		}
	}
	ours, peer := nanos[1]-nanos[0], nanos[2]-nanos[0]
	measure.Row(a.name, measure.Time(nanos[0]), measure.Time(ours), fmt.Sprint(allocs[1]-allocs[0]),
		measure.Time(peer), fmt.Sprint(allocs[2]-allocs[0]), fmt.Sprintf("**%.0f%%**", 100*ours/peer), a.target)
}

func newSite() *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		measure.Must(io.Copy(io.Discard, r.Body))
		measure.Must(io.WriteString(w, "ok"))
	}))
}

func httpOverSocket(eng *seawall.Engine, site *httptest.Server, peer http.RoundTripper, name, body string) adapter {
	verb := name[strings.LastIndex(name, " ")+1:]
	through := func(transport http.RoundTripper) caller {
		return func(ctx context.Context) func(int) {
			return func(int) {
				resp, err := transport.RoundTrip(measure.Must(http.NewRequestWithContext(ctx, verb, site.URL, strings.NewReader(body))))
				measure.Must(0, err)
				measure.Must(io.Copy(io.Discard, resp.Body))
				resp.Body.Close()
			}
		}
	}
	base := site.Client().Transport
	ours := measure.Must(seawallhttp.NewTransport(eng, &seawallhttp.TransportOptions{Base: base}))
	return adapter{"HTTP client over a socket, " + name, "50%", through(base), through(ours), through(peer)}
}

func grpcOverSocket(eng *seawall.Engine, address string) adapter {
	through := func(intercept grpc.UnaryClientInterceptor) caller {
		client := healthpb.NewHealthClient(measure.Must(grpc.NewClient(address,
			grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(), grpc.WithUnaryInterceptor(intercept))))
		return func(ctx context.Context) func(int) {
			return func(int) { measure.Must(client.Check(ctx, new(healthpb.HealthCheckRequest))) }
		}
	}
	ours := measure.Must(seawallgrpc.NewClient(eng, nil))
	peer := failsafegrpc.NewUnaryClientInterceptor(policies[any]()...)
	return adapter{"gRPC client over a socket", "50%", through(nil), through(ours.Unary), through(peer)}
}
