package main

import (
	"context"

	"google.golang.org/grpc"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallgrpc"
	"github.com/seawall-go/seawall/bench/internal/measure"
)

type noClientStream struct{ grpc.ClientStream }

func (*noClientStream) RecvMsg(any) error { return nil }

// grpcClientStream opens a stream, and receives the one reply that ends it.
func grpcClientStream(eng *seawall.Engine) adapter {
	desc, stream := &grpc.StreamDesc{ClientStreams: true}, new(noClientStream)
	var open grpc.Streamer = func(context.Context, *grpc.StreamDesc, *grpc.ClientConn, string, ...grpc.CallOption) (grpc.ClientStream, error) {
		return stream, nil
	}
	ours := measure.Must(seawallgrpc.NewClient(eng, nil))
	return adapter{
		name: "gRPC client, a whole stream",
		bare: func(ctx context.Context) func(int) {
			return func(int) { measure.Must(0, measure.Must(open(ctx, desc, nil, method)).RecvMsg(nil)) }
		},
		ours: func(ctx context.Context) func(int) {
			return func(int) { measure.Must(0, measure.Must(ours.Stream(ctx, desc, nil, method, open)).RecvMsg(nil)) }
		},
	}
}

type noServerStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s *noServerStream) Context() context.Context { return s.ctx }

func grpcServerStream(eng *seawall.Engine) adapter {
	info, handle := &grpc.StreamServerInfo{FullMethod: method}, func(any, grpc.ServerStream) error { return nil }
	through := func(intercept grpc.StreamServerInterceptor) caller {
		return func(ctx context.Context) func(int) {
			stream := &noServerStream{ctx: ctx}
			return func(int) { measure.Must(0, intercept("service", stream, info, handle)) }
		}
	}
	bare := func(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) error {
		return next(service, stream)
	}
	return adapter{name: "gRPC server, a whole stream", bare: through(bare), ours: through(measure.Must(seawallgrpc.NewServer(eng, nil)).Stream)}
}
