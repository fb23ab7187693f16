package seawallgrpc_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallgrpc"
	"github.com/seawall-go/seawall/stream"
)

func always(string) bool { return true }

func TestTheCallerGetsAllThatTheAnsweringAttemptGot(t *testing.T) {
	for name, c := range map[string]struct {
		cfg   seawall.Config
		first func(context.Context) error
		want  counts
	}{
		"retry": {seawall.Config{Attempts: 2}, returning(status.Error(codes.Unavailable, "")), counts{stream.Failure: 1, stream.Success: 1}},
		"hedge": {seawall.Config{Hedge: time.Second}, hang, counts{stream.Canceled: 1, stream.Success: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var attempts atomic.Int32
				r := start(t, rig{client: settings(c.cfg), retryable: always, inMemory: true, handle: func(ctx context.Context) error {
					n := attempts.Add(1)
					md := metadata.Pairs("attempt", fmt.Sprint(n))
					assert.NoError(t, grpc.SendHeader(ctx, md))
					assert.NoError(t, grpc.SetTrailer(ctx, md))
					if n == 1 {
						return c.first(ctx)
					}
					return nil
				}})
				var header, trailer metadata.MD
				var from peer.Peer
				reply := &pb.SimpleResponse{Hostname: "left from an earlier call"}
				err := r.conn.Invoke(t.Context(), pb.TestService_UnaryCall_FullMethodName,
					&pb.SimpleRequest{Payload: &pb.Payload{Body: []byte("ping")}}, reply, grpc.Header(&header), grpc.Trailer(&trailer), grpc.Peer(&from))
				require.NoError(t, err)
				assert.Equal(t, "ping", string(reply.GetPayload().GetBody()))
				assert.Empty(t, reply.GetHostname())
				assert.Equal(t, []string{"2", "2"}, append(header.Get("attempt"), trailer.Get("attempt")...))
				assert.NotNil(t, from.Addr)
				synctest.Wait()
				assert.Equal(t, c.want, r.outcomes("client", pb.TestService_UnaryCall_FullMethodName))
			})
		})
	}
}

func TestAHedgesLoserCannotSpoilAReplyOfAnotherCodec(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		eng := seawall.New(&seawall.Options{Defaults: seawall.Config{Hedge: time.Second}})
		defer eng.Close()
		client, err := seawallgrpc.NewClient(eng, &seawallgrpc.ClientOptions{Retryable: always})
		require.NoError(t, err)
		var attempts atomic.Int32
		var reply string
		err = client.Unary(t.Context(), unary, nil, &reply, nil, func(_ context.Context, _ string, _, reply any, _ *grpc.ClientConn, _ ...grpc.CallOption) error {
			n := attempts.Add(1)
			if n == 1 {
				time.Sleep(2 * time.Second)
			}
			*reply.(*string) = fmt.Sprint("attempt ", n)
			return nil
		})
		require.NoError(t, err)
		time.Sleep(time.Minute)
		assert.Equal(t, "attempt 2", reply)
	})
}

func TestAMethodThatIsNotSafeIsNotHedged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, rig{client: settings(seawall.Config{Hedge: time.Second}), inMemory: true, handle: slow(5 * time.Second)})
		require.NoError(t, r.call(t.Context()))
		assert.Equal(t, counts{stream.Success: 1}, r.outcomes("server", unary))
	})
}
