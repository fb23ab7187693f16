package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"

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
// do. The server is in this process, and all runs on one thread, so the time is processor time.
func compareSockets() {
	eng := seawall.New(nil)
	defer eng.Close()
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		measure.Must(io.Copy(io.Discard, r.Body))
		measure.Must(io.WriteString(w, "ok"))
	}))
	defer site.Close()
	server, listener := grpc.NewServer(), measure.Must(net.Listen("tcp", "127.0.0.1:0"))
	healthpb.RegisterHealthServer(server, health.NewServer())
	go server.Serve(listener) //nolint:errcheck // it ends with Stop
	defer server.Stop()

	adapterHeader()
	for _, a := range []adapter{
		httpOverSocket(eng, site, "GET", ""), httpOverSocket(eng, site, "1 kB POST", strings.Repeat("x", 1000)),
		grpcOverSocket(eng, listener.Addr().String()),
	} {
		a.compare(true, 1)
	}
}

func httpOverSocket(eng *seawall.Engine, site *httptest.Server, name, body string) adapter {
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
	peer := failsafehttp.NewRoundTripper(base, policies[*http.Response]()...) //nolint:bodyclose // it is a type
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
