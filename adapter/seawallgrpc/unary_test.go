package seawallgrpc_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallgrpc"
	"github.com/seawall-go/seawall/stream"
)

func TestEachCodeIsClassifiedAndComesBackUnchanged(t *testing.T) {
	for code := codes.OK; code <= codes.Unauthenticated; code++ {
		client, server := stream.BadRequest, stream.BadRequest
		switch code {
		case codes.OK:
			client, server = stream.Success, stream.Success
		case codes.Unknown, codes.DeadlineExceeded, codes.Internal, codes.Unavailable, codes.DataLoss:
			client, server = stream.Failure, stream.Failure
		case codes.ResourceExhausted:
			client = stream.Failure
		}
		want := status.Error(code, "as sent")
		r := start(t, rig{handle: returning(want)})
		assert.Equal(t, fmt.Sprint(want), fmt.Sprint(r.call(t.Context())))
		assert.Equal(t, counts{client: 1}, r.outcomes("client", unary), code)
		assert.Equal(t, counts{server: 1}, r.outcomes("server", unary), code)
	}
}

func TestAMalformedRequestIsTheCallersFault(t *testing.T) {
	r := start(t, rig{serverOptions: []grpc.ServerOption{grpc.MaxRecvMsgSize(1)}})
	err := r.conn.Invoke(t.Context(), unary, &pb.Payload{Body: make([]byte, 9)}, new(pb.Empty))
	assert.Equal(t, codes.ResourceExhausted, status.Code(err), "too large")
	err = r.conn.Invoke(t.Context(), unary, &pb.EchoStatus{Message: "\xff"}, new(pb.Empty))
	assert.Equal(t, codes.Internal, status.Code(err), "not UTF-8")
	err = r.call(metadata.AppendToOutgoingContext(t.Context(), "name", "a\nb"))
	assert.Equal(t, codes.Internal, status.Code(err), "bad metadata")
	assert.Equal(t, counts{stream.BadRequest: 3}, r.outcomes("client", unary))
}

func TestAnOpenCircuitIsUnavailableWithTheTimeToItsProbe(t *testing.T) {
	disabled := settings(seawall.Config{Mode: seawall.Disabled})
	for side, r := range map[string]rig{"client": {}, "server": {client: disabled, server: settings(seawall.Config{Policy: seawall.Standard})}} {
		r.handle = returning(status.Error(codes.Internal, "broken"))
		r := start(t, r)
		for range 20 {
			require.Equal(t, codes.Internal, status.Code(r.call(t.Context())))
		}
		err := r.call(t.Context())
		s := status.Convert(err)
		assert.Equal(t, codes.Unavailable, s.Code())
		assert.Contains(t, s.Message(), "grpc-"+side+unary+": circuit open")
		require.Len(t, s.Details(), 1)
		assert.InEpsilon(t, time.Hour, s.Details()[0].(*errdetails.RetryInfo).GetRetryDelay().AsDuration(), 0.1)
		if side == "client" {
			require.ErrorIs(t, err, seawall.ErrOpen)
		}
		assert.Equal(t, codes.Internal, status.Code(r.stream(t.Context(), duplex)), "another method is not cut off")
	}
}

func TestTimeoutsAndFullBulkheadsHaveTheirCodes(t *testing.T) {
	tight := settings(seawall.Config{Timeout: time.Second, MaxConcurrent: 1})
	for side, r := range map[string]rig{"client": {client: tight}, "server": {server: tight}} {
		synctest.Test(t, func(t *testing.T) {
			r.handle, r.inMemory = hang, true
			r := start(t, r)
			first := make(chan error)
			go func() { first <- r.call(t.Context()) }()
			synctest.Wait()
			assert.Equal(t, codes.ResourceExhausted, status.Code(r.call(t.Context())), side)
			err := <-first
			assert.Equal(t, codes.DeadlineExceeded, status.Code(err), side)
			assert.ErrorContains(t, err, "timed out after 1s", side)
			assert.Equal(t, counts{stream.Rejected: 1, stream.Timeout: 1}, r.outcomes(side, unary))
		})
	}
}

func TestAHandlerCanReturnItsOwnCommandsRefusal(t *testing.T) {
	var db *seawall.Command
	r := start(t, rig{handle: func(ctx context.Context) error { return db.Run(ctx, hang) }})
	db = r.eng.MustDefine("db", seawall.Config{Mode: seawall.ForcedOpen})
	assert.Equal(t, codes.Unavailable, status.Code(r.call(t.Context())))
}

func TestAUnaryHandlerHasARequestScope(t *testing.T) {
	var db *seawall.Command
	var fetches atomic.Int32
	r := start(t, rig{handle: func(ctx context.Context) error {
		for range 3 {
			_, _ = seawall.Cached(ctx, db, 1, func(context.Context) (int32, error) { return fetches.Add(1), nil })
		}
		return nil
	}})
	db = r.eng.MustDefine("db", seawall.Config{})
	require.NoError(t, r.call(t.Context()))
	require.NoError(t, r.call(t.Context()))
	assert.EqualValues(t, 2, fetches.Load())
}

func TestCanceledCallsLeaveHealthAlone(t *testing.T) {
	const callers = 100
	var arrived, returned sync.WaitGroup
	arrived.Add(callers)
	var n atomic.Int32
	r := start(t, rig{handle: func(ctx context.Context) error {
		arrived.Done()
		err := hang(ctx)
		return []error{err, fmt.Errorf("wrapped: %w", err), status.FromContextError(err).Err()}[n.Add(1)%3]
	}})
	ctx, cancel := context.WithCancel(t.Context())
	for range callers {
		returned.Go(func() { assert.Equal(t, codes.Canceled, status.Code(r.call(ctx))) })
	}
	arrived.Wait()
	cancel()
	returned.Wait()
	assert.Equal(t, counts{stream.Canceled: callers}, r.outcomes("client", unary))
	require.Eventually(t, func() bool { return r.outcomes("server", unary)[stream.Canceled] == callers }, patience, poll)
	assert.Equal(t, codes.Canceled, status.Code(r.call(ctx)), "one that arrives canceled")
}

func TestConcurrentCallsKeepTheirOwnValuesAndCancellation(t *testing.T) {
	const callers = 20
	var arrived, others sync.WaitGroup
	arrived.Add(callers)
	release := make(chan struct{})
	r := start(t, rig{handle: func(ctx context.Context) error {
		arrived.Done()
		select {
		case <-release:
			return status.Error(codes.NotFound, fmt.Sprint(metadata.ValueFromIncomingContext(ctx, "caller")))
		case <-ctx.Done():
			return ctx.Err()
		}
	}})
	for i := range callers - 1 {
		others.Go(func() {
			err := r.call(metadata.AppendToOutgoingContext(t.Context(), "caller", fmt.Sprint(i)))
			assert.Equal(t, fmt.Sprint([]int{i}), status.Convert(err).Message())
		})
	}
	ctx, cancel := context.WithCancel(t.Context())
	go func() { arrived.Wait(); cancel() }()
	assert.Equal(t, codes.Canceled, status.Code(r.call(ctx)))
	close(release)
	others.Wait()
}

func TestOnlyWhatIsSafeIsRetried(t *testing.T) {
	later, err := status.New(codes.ResourceExhausted, "later").WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(time.Second)})
	require.NoError(t, err)
	for name, c := range map[string]struct {
		retryable func(string) bool
		err       error
		attempts  uint64
		took      time.Duration
	}{
		"not idempotent": {nil, status.Error(codes.Unavailable, ""), 1, 0},
		"unavailable":    {always, status.Error(codes.Unavailable, ""), 3, 0},
		"internal":       {always, status.Error(codes.Internal, ""), 1, 0},
		"exhausted":      {always, status.Error(codes.ResourceExhausted, ""), 1, 0},
		"told when":      {always, later.Err(), 3, 2 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := start(t, rig{
				client: settings(seawall.Config{Attempts: 3, Backoff: seawall.Off}), retryable: c.retryable, handle: returning(c.err), inMemory: true,
			})
			began := time.Now()
			err := r.call(t.Context())
			assert.IsType(t, c.err, err, name)
			assert.EqualError(t, err, c.err.Error(), name)
			assert.Equal(t, counts{stream.Failure: c.attempts}, r.outcomes("client", unary), name)
			assert.Equal(t, c.took, time.Since(began), name)
		})
	}
}

func TestIdempotentReadsTheProtoFile(t *testing.T) {
	method := func(name string, level descriptorpb.MethodOptions_IdempotencyLevel) *descriptorpb.MethodDescriptorProto {
		return &descriptorpb.MethodDescriptorProto{
			Name: &name, InputType: new("M"), OutputType: new("M"), Options: &descriptorpb.MethodOptions{IdempotencyLevel: &level},
		}
	}
	if _, err := protoregistry.GlobalFiles.FindFileByPath("shop.proto"); err != nil {
		file, err := protodesc.NewFile(&descriptorpb.FileDescriptorProto{
			Name: new("shop.proto"), Package: new("shop"), MessageType: []*descriptorpb.DescriptorProto{{Name: new("M")}},
			Service: []*descriptorpb.ServiceDescriptorProto{{Name: new("Cart"), Method: []*descriptorpb.MethodDescriptorProto{
				method("Get", descriptorpb.MethodOptions_NO_SIDE_EFFECTS), method("Set", descriptorpb.MethodOptions_IDEMPOTENT), method("Add", 0),
			}}},
		}, nil)
		require.NoError(t, err)
		require.NoError(t, protoregistry.GlobalFiles.RegisterFile(file))
	}
	for name, want := range map[string]bool{
		"/shop.Cart/Get": true, "/shop.Cart/Set": true, "/shop.Cart/Add": false, "/shop/M": false, "/junk": false, "": false, unary: false,
	} {
		assert.Equal(t, want, seawallgrpc.Idempotent(name), name)
	}
}

func TestTheReplyIsNeverWrittenAfterTheCallReturns(t *testing.T) {
	for attempts := 1; attempts <= 2; attempts++ {
		synctest.Test(t, func(t *testing.T) {
			eng := seawall.New(&seawall.Options{Defaults: seawall.Config{Timeout: time.Second, Isolation: seawall.Goroutine, Attempts: attempts}})
			defer eng.Close()
			client, err := seawallgrpc.NewClient(eng, &seawallgrpc.ClientOptions{Retryable: func(string) bool { return true }})
			require.NoError(t, err)
			writes := 0
			err = client.Unary(t.Context(), unary, nil, nil, nil, func(ctx context.Context, _ string, _, _ any, _ *grpc.ClientConn, _ ...grpc.CallOption) error {
				defer func() { writes++ }()
				return status.FromContextError(hang(ctx)).Err()
			})
			require.ErrorIs(t, err, seawall.ErrTimeout)
			assert.Equal(t, attempts, writes)
		})
	}
}

func TestAPanicIsAFailureAndFreesItsSlot(t *testing.T) {
	r := start(t, rig{})
	server, err := seawallgrpc.NewServer(r.eng, nil)
	require.NoError(t, err)
	client, err := seawallgrpc.NewClient(r.eng, nil)
	require.NoError(t, err)
	assert.Panics(t, func() { _, _ = server.Unary(t.Context(), nil, &grpc.UnaryServerInfo{FullMethod: unary}, nil) })
	assert.Panics(t, func() { _ = server.Stream(r, idleStream{}, &grpc.StreamServerInfo{FullMethod: duplex}, nil) })
	assert.Panics(t, func() { _ = client.Unary(t.Context(), unary, nil, nil, nil, nil) })
	assert.Panics(t, func() { _, _ = client.Stream(t.Context(), nil, nil, duplex, nil) })
	require.Len(t, r.eng.Commands(), 4)
	for _, s := range r.eng.Statuses() {
		assert.EqualValues(t, 1, s.Total.Of(stream.Failure), s.Command)
		assert.Zero(t, s.InFlight, s.Command)
	}
}

type idleStream struct{ grpc.ServerStream }

func (idleStream) Context() context.Context { return context.Background() }
