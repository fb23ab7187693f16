package seawallgrpc_test

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/test/bufconn"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallgrpc"
	"github.com/seawall-go/seawall/stream"
)

const (
	patience = time.Minute // a timeout that no test on real time should reach
	poll     = time.Millisecond

	unary  = pb.TestService_EmptyCall_FullMethodName
	duplex = pb.TestService_FullDuplexCall_FullMethodName
	upload = pb.TestService_StreamingInputCall_FullMethodName
)

// A service answers every method with handle. A stream is echoed once that has returned nil.
type service struct {
	pb.UnimplementedTestServiceServer
	handle func(context.Context) error
}

func (s service) EmptyCall(ctx context.Context, _ *pb.Empty) (*pb.Empty, error) {
	return new(pb.Empty), s.handle(ctx)
}

func (s service) UnaryCall(ctx context.Context, in *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	return &pb.SimpleResponse{Payload: in.GetPayload()}, s.handle(ctx)
}

func (s service) FullDuplexCall(stream pb.TestService_FullDuplexCallServer) error {
	if err := s.handle(stream.Context()); err != nil {
		return err
	}
	for {
		in, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := stream.Send(&pb.StreamingOutputCallResponse{Payload: in.GetPayload()}); err != nil {
			return err
		}
	}
}

func (s service) StreamingInputCall(stream pb.TestService_StreamingInputCallServer) error {
	if err := s.handle(stream.Context()); err != nil {
		return err
	}
	return stream.SendAndClose(new(pb.StreamingInputCallResponse))
}

// A rig is a guarded client and a guarded server, which share an engine.
type rig struct {
	defaults       *seawall.Config // nil for ones under which nothing depends on real time
	client, server seawall.KeyedConfig
	retryable      func(string) bool
	handle         func(context.Context) error
	serverOptions  []grpc.ServerOption
	inMemory       bool // for virtual time; otherwise it is on loopback

	internalClient, internalServer bool

	eng  *seawall.Engine
	conn *grpc.ClientConn
	api  pb.TestServiceClient
}

func settings(cfg seawall.Config) seawall.KeyedConfig { return seawall.KeyedConfig{Config: cfg} }

func start(t *testing.T, r rig) *rig {
	r.eng = seawall.New(&seawall.Options{Defaults: *cmp.Or(r.defaults, &seawall.Config{Timeout: patience, Sleep: time.Hour})})
	t.Cleanup(r.eng.Close)
	in, err := seawallgrpc.NewServer(r.eng, &seawallgrpc.ServerOptions{Commands: r.server, Internal: r.internalServer})
	require.NoError(t, err)
	out, err := seawallgrpc.NewClient(r.eng, &seawallgrpc.ClientOptions{Commands: r.client, Retryable: r.retryable, Internal: r.internalClient})
	require.NoError(t, err)

	options := []grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(),
		grpc.WithUnaryInterceptor(out.Unary), grpc.WithStreamInterceptor(out.Stream),
	}
	var listener net.Listener
	if r.inMemory {
		memory := bufconn.Listen(1 << 16)
		listener = memory
		options = append(options, grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return memory.DialContext(ctx) }))
	} else {
		listener, err = net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
	}
	server := grpc.NewServer(append(r.serverOptions, grpc.UnaryInterceptor(in.Unary), grpc.StreamInterceptor(in.Stream))...)
	pb.RegisterTestServiceServer(server, service{handle: r.handle})
	go server.Serve(listener) //nolint:errcheck // it ends with Stop
	t.Cleanup(server.Stop)

	r.conn, err = grpc.NewClient("passthrough:///"+listener.Addr().String(), options...)
	require.NoError(t, err)
	t.Cleanup(func() { r.conn.Close() })
	r.api = pb.NewTestServiceClient(r.conn)
	return &r
}

func (r *rig) call(ctx context.Context) error {
	_, err := r.api.EmptyCall(ctx, new(pb.Empty))
	return err
}

// stream opens a stream, sends nothing, and returns the error that ends it.
func (r *rig) stream(ctx context.Context, method string) error {
	s, err := r.conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: method != upload}, method)
	if err != nil {
		return err
	}
	_ = s.CloseSend()
	return s.RecvMsg(new(pb.Empty))
}

type counts = map[stream.Kind]uint64

// outcomes is those of a method on one side, "client" or "server".
func (r *rig) outcomes(side, method string) counts {
	found, total := counts{}, r.eng.Command("grpc-"+side+method).Snapshot().Total
	for kind := range stream.Outcomes.Each() {
		if n := total.Of(kind); n != 0 {
			found[kind] = n
		}
	}
	return found
}

func returning(err error) func(context.Context) error {
	return func(context.Context) error { return err }
}

func hang(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func slow(took time.Duration) func(context.Context) error {
	return func(ctx context.Context) error {
		select {
		case <-time.After(took):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
