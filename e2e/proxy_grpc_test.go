package e2e

import (
	"context"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	interop "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// echoService answers each message with its payload, or with the status that it asks for.
type echoService struct {
	interop.UnimplementedTestServiceServer
}

func (echoService) EmptyCall(ctx context.Context, _ *interop.Empty) (*interop.Empty, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func (echoService) UnaryCall(ctx context.Context, req *interop.SimpleRequest) (*interop.SimpleResponse, error) {
	_ = grpc.SetTrailer(ctx, metadata.Pairs("tail", "end"))
	return &interop.SimpleResponse{Payload: req.GetPayload()}, status.Error(codes.Code(req.GetResponseStatus().GetCode()), "as asked")
}

func (echoService) FullDuplexCall(stream interop.TestService_FullDuplexCallServer) error {
	for {
		req, err := stream.Recv()
		if err != nil || req.GetResponseStatus() != nil {
			return status.Error(codes.Code(req.GetResponseStatus().GetCode()), "as asked")
		}
		if err := stream.Send(&interop.StreamingOutputCallResponse{Payload: req.GetPayload()}); err != nil {
			return err
		}
	}
}

func startEchoService(t *testing.T, options ...grpc.ServerOption) (*grpc.Server, string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer(options...)
	interop.RegisterTestServiceServer(server, echoService{})
	go server.Serve(listener) //nolint:errcheck // it ends with Stop
	t.Cleanup(server.Stop)
	return server, listener.Addr().String()
}

func dialEchoService(t *testing.T, url string, secure credentials.TransportCredentials) interop.TestServiceClient {
	_, address, _ := strings.Cut(url, "://")
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(secure))
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return interop.NewTestServiceClient(conn)
}

func askFor(code codes.Code) *interop.SimpleRequest {
	return &interop.SimpleRequest{ResponseStatus: &interop.EchoStatus{Code: int32(code)}}
}

func TestGRPCPassesThroughWithItsStreamsAndTrailers(t *testing.T) {
	t.Parallel()
	server, address := startEchoService(t)
	proxy := startProxy(t, "--upstream", "http://"+address, "--name", "api", "--timeout", "1s")
	client := dialEchoService(t, proxy.url("proxy"), insecure.NewCredentials())

	var trailer metadata.MD
	large := &interop.Payload{Body: []byte(strings.Repeat("x", 1<<20))}
	answer, err := client.UnaryCall(t.Context(), &interop.SimpleRequest{Payload: large}, grpc.Trailer(&trailer))
	require.NoError(t, err)
	assert.Equal(t, large.GetBody(), answer.GetPayload().GetBody())
	assert.Equal(t, []string{"end"}, trailer.Get("tail"))

	open := func() interop.TestService_FullDuplexCallClient {
		stream, err := client.FullDuplexCall(t.Context())
		require.NoError(t, err)
		return stream
	}
	streams := []interop.TestService_FullDuplexCallClient{open(), open(), open()}
	unanswered := open()
	_, err = client.EmptyCall(t.Context(), &interop.Empty{})
	assert.Equal(t, codes.DeadlineExceeded, status.Code(err))
	time.Sleep(300 * time.Millisecond) // the streams have now been quiet for longer than the timeout
	for _, stream := range streams {
		require.NoError(t, stream.Send(&interop.StreamingOutputCallRequest{Payload: &interop.Payload{Body: []byte("ping")}}))
		echo, err := stream.Recv()
		require.NoError(t, err)
		assert.Equal(t, "ping", string(echo.GetPayload().GetBody()))
	}

	require.NoError(t, streams[0].CloseSend())
	_, err = streams[0].Recv()
	require.ErrorIs(t, err, io.EOF)
	require.NoError(t, streams[1].Send(&interop.StreamingOutputCallRequest{ResponseStatus: &interop.EchoStatus{Code: int32(codes.Aborted)}}))
	_, err = streams[1].Recv()
	require.ErrorIs(t, err, status.Error(codes.Aborted, "as asked"))
	server.Stop()
	for _, stream := range []interop.TestService_FullDuplexCallClient{streams[2], unanswered} {
		_, err = stream.Recv()
		assert.Equal(t, codes.Unavailable, status.Code(err), err)
	}
	assert.Equal(t, 1, totalsOf(t, proxy)["api"]["timeout"])
}

func TestGRPCIsJudgedByItsStatusAndRefusedWithOne(t *testing.T) {
	t.Parallel()
	_, address := startEchoService(t)
	proxy := startProxy(t, "--upstream", "http://"+address, "--name", "api")
	client := dialEchoService(t, proxy.url("proxy"), insecure.NewCredentials())
	for range 25 {
		_, err := client.UnaryCall(t.Context(), askFor(codes.NotFound))
		require.ErrorIs(t, err, status.Error(codes.NotFound, "as asked"))
	}
	assert.Equal(t, 25, totalsOf(t, proxy)["api"]["bad_request"])

	// A stream's status comes in its trailers, after a message.
	stream, err := client.FullDuplexCall(t.Context())
	require.NoError(t, err)
	require.NoError(t, stream.Send(&interop.StreamingOutputCallRequest{}))
	require.NoError(t, stream.Send(&interop.StreamingOutputCallRequest{ResponseStatus: &interop.EchoStatus{Code: int32(codes.DataLoss)}}))
	for err == nil {
		_, err = stream.Recv()
	}
	assert.Equal(t, 1, totalsOf(t, proxy)["api"]["failure"], err)

	require.Eventually(t, func() bool {
		_, err = client.UnaryCall(t.Context(), askFor(codes.Internal))
		return status.Code(err) != codes.Internal
	}, patience, time.Millisecond)
	require.ErrorIs(t, err, status.Error(codes.Unavailable, "seawall: circuit open"))
}
