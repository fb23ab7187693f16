package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/bulkhead"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/failsafe-go/failsafe-go/failsafegrpc"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/failsafe-go/failsafe-go/timeout"
	"google.golang.org/grpc"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallgrpc"
	"github.com/seawall-go/seawall/adapter/seawallhttp"
	"github.com/seawall-go/seawall/bench/internal/measure"
)

const method = "/shop.Cart/Get"

// policies are Seawall's defaults. failsafe-go is spared finding a command by key, and keeping latency.
func policies[R any]() []failsafe.Policy[R] {
	return []failsafe.Policy[R]{
		circuitbreaker.NewBuilder[R]().WithFailureRateThreshold(0.5, 20, 10*time.Second).WithDelay(5 * time.Second).Build(),
		bulkhead.New[R](1000),
		timeout.New[R](time.Second),
	}
}

// A caller makes one goroutine's operation, which calls under ctx.
type caller func(ctx context.Context) func(int)

// An adapter is one kind of call, made bare, through Seawall and through failsafe-go, if that can.
type adapter struct {
	name, target     string
	bare, ours, peer caller
}

func compareCalls() {
	eng := seawall.New(nil)
	defer eng.Close()
	measure.Header("adapter", "caller's context", "threads", "Seawall adds", "allocations", "failsafe-go adds", "allocations", "share", "target")
	for _, a := range []adapter{httpClient(eng, ""), httpClient(eng, strings.Repeat("x", 1000)), grpcClient(eng)} {
		for threads := 1; threads <= 2; threads++ {
			a.compare(false, threads)
			a.compare(true, threads)
		}
	}
	for _, a := range []adapter{httpServer(eng), grpcServer(eng), grpcClientStream(eng), grpcServerStream(eng)} {
		a.compare(true, 1)
	}
}

func (a adapter) compare(cancelable bool, threads int) {
	contender := func(c caller) measure.Contender {
		return measure.Contender{Start: func() (func() func(int), func()) {
			lifetime, stop := context.WithCancel(context.Background())
			return func() func(int) {
				if !cancelable {
					return c(context.Background())
				}
				ctx, cancel := context.WithCancel(context.Background()) // each goroutine serves its own request
				context.AfterFunc(lifetime, cancel)
				return c(ctx)
			}, stop
		}}
	}
	contenders := []measure.Contender{contender(a.bare), contender(a.ours)}
	if a.peer != nil {
		contenders = append(contenders, contender(a.peer))
	}
	results := measure.Compare(threads, contenders...)
	bare, share := results[0], ""
	cells := []string{a.name, map[bool]string{false: "background", true: "cancelable"}[cancelable], fmt.Sprint(threads)}
	for _, r := range results[1:] {
		cells = append(cells, measure.Time(r.Nanos-bare.Nanos), fmt.Sprintf("%.0f", r.Allocs-bare.Allocs))
	}
	if a.peer != nil {
		share = fmt.Sprintf("**%.0f%%**", 100*(results[1].Nanos-bare.Nanos)/(results[2].Nanos-bare.Nanos))
	} else {
		cells = append(cells, "", "")
	}
	measure.Row(append(cells, share, a.target)...)
}

type noTransport struct{}

func (noTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		req.Body.Close()
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("ok")), Request: req}, nil
}

// httpClient sends a GET, or if there is a body a POST.
func httpClient(eng *seawall.Engine, body string) adapter {
	name, verb := "HTTP client, GET", http.MethodGet
	if body != "" {
		name, verb = "HTTP client, 1 kB POST", http.MethodPost
	}
	through := func(transport http.RoundTripper) caller {
		return func(ctx context.Context) func(int) {
			return func(int) {
				req := measure.Must(http.NewRequestWithContext(ctx, verb, "http://users.test/7", strings.NewReader(body)))
				resp, err := transport.RoundTrip(req)
				measure.Must(0, err)
				resp.Body.Close()
			}
		}
	}
	ours := measure.Must(seawallhttp.NewTransport(eng, &seawallhttp.TransportOptions{Base: noTransport{}}))
	peer := failsafehttp.NewRoundTripper(noTransport{}, policies[*http.Response]()...) //nolint:bodyclose // it is a type
	return adapter{name, "50%", through(noTransport{}), through(ours), through(peer)}
}

func grpcClient(eng *seawall.Engine) adapter {
	invoke := func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error { return nil }
	through := func(intercept grpc.UnaryClientInterceptor) caller {
		return func(ctx context.Context) func(int) {
			return func(int) { measure.Must(0, intercept(ctx, method, nil, nil, nil, invoke)) }
		}
	}
	bare := func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, next grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		return next(ctx, method, req, reply, cc, opts...)
	}
	ours := measure.Must(seawallgrpc.NewClient(eng, nil))
	return adapter{"gRPC client", "50%", through(bare), through(ours.Unary), through(failsafegrpc.NewUnaryClientInterceptor(policies[any]()...))}
}

type noWriter struct{ http.ResponseWriter }

func (noWriter) WriteHeader(code int) {
	if code != http.StatusNoContent {
		panic(fmt.Sprint("a good request got ", code))
	}
}

func httpServer(eng *seawall.Engine) adapter {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /users/{id}", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	through := func(h http.Handler) caller {
		return func(ctx context.Context) func(int) {
			var w http.ResponseWriter = noWriter{}
			req := measure.Must(http.NewRequestWithContext(ctx, http.MethodGet, "/users/7", nil))
			return func(int) { h.ServeHTTP(w, req) }
		}
	}
	ours := measure.Must(seawallhttp.NewMiddleware(eng, nil))
	peer := failsafehttp.NewHandler(mux, policies[*http.Response]()...) //nolint:bodyclose // it is a type
	return adapter{"HTTP middleware", "", through(mux), through(ours.Wrap(mux)), through(peer)}
}

func grpcServer(eng *seawall.Engine) adapter {
	info, handle := &grpc.UnaryServerInfo{FullMethod: method}, func(context.Context, any) (any, error) { return nil, nil }
	through := func(intercept grpc.UnaryServerInterceptor) caller {
		return func(ctx context.Context) func(int) {
			return func(int) { measure.Must(intercept(ctx, nil, info, handle)) }
		}
	}
	bare := func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		return next(ctx, req)
	}
	ours := measure.Must(seawallgrpc.NewServer(eng, nil))
	return adapter{"gRPC server", "", through(bare), through(ours.Unary), through(failsafegrpc.NewUnaryServerInterceptor(policies[any]()...))}
}
