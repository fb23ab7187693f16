package seawallgrpc_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/stream"
)

func (r *rig) assertBothSides(t *testing.T, method string, want counts) {
	t.Helper()
	assert.Equal(t, want, r.outcomes("client", method), "client")
	assert.Equal(t, want, r.outcomes("server", method), "server")
}

func TestAShortStreamIsJudgedByItsStatus(t *testing.T) {
	for code, want := range map[codes.Code]stream.Kind{codes.OK: stream.Success, codes.NotFound: stream.BadRequest, codes.Unavailable: stream.Failure} {
		synctest.Test(t, func(t *testing.T) {
			r := start(t, rig{handle: returning(status.Error(code, "")), inMemory: true})
			for _, method := range []string{duplex, upload} {
				if err := r.stream(t.Context(), method); err != io.EOF { //nolint:errorlint // it must be bare
					assert.Equal(t, code, status.Code(err))
				}
				r.assertBothSides(t, method, counts{want: 1})
			}
		})
	}
}

func TestFailingStreamsOpenTheCircuit(t *testing.T) {
	r := start(t, rig{handle: returning(status.Error(codes.Internal, "")), client: settings(seawall.Config{MinCalls: 3})})
	for range 3 {
		require.Equal(t, codes.Internal, status.Code(r.stream(t.Context(), duplex)))
	}
	err := r.stream(t.Context(), duplex)
	require.ErrorIs(t, err, seawall.ErrOpen)
	assert.Equal(t, codes.Unavailable, status.Code(err))
}

func TestALongQuietStreamIsNotCutAndHoldsNoSlot(t *testing.T) {
	for _, timeout := range []time.Duration{time.Second, seawall.Off} {
		synctest.Test(t, func(t *testing.T) {
			cfg := settings(seawall.Config{Timeout: timeout, SlowCall: time.Millisecond, MinCalls: 1})
			r := start(t, rig{client: cfg, server: cfg, inMemory: true, handle: func(ctx context.Context) error {
				_, bounded := ctx.Deadline()
				assert.False(t, bounded)
				return nil
			}})
			s, err := r.api.FullDuplexCall(t.Context())
			require.NoError(t, err)
			time.Sleep(5 * time.Minute)
			for _, status := range r.eng.Statuses() {
				assert.Zero(t, status.InFlight)
				assert.Equal(t, breaker.Closed, status.Breaker.State)
			}
			require.NoError(t, s.Send(&pb.StreamingOutputCallRequest{Payload: &pb.Payload{Body: []byte("ping")}}))
			echo, err := s.Recv()
			require.NoError(t, err)
			assert.Equal(t, "ping", string(echo.GetPayload().GetBody()))
			require.NoError(t, s.CloseSend())
			_, err = s.Recv()
			assert.Equal(t, io.EOF, err)
			r.assertBothSides(t, duplex, counts{stream.Success: 1})
		})
	}
}

func TestALongStreamServesAsAProbe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		cfg := settings(seawall.Config{MinCalls: 1, Sleep: time.Second})
		r := start(t, rig{client: cfg, server: cfg, inMemory: true, handle: func(context.Context) error {
			if calls.Add(1) == 1 {
				return status.Error(codes.Unavailable, "")
			}
			return nil
		}})
		require.Error(t, r.stream(t.Context(), duplex))
		require.ErrorIs(t, r.stream(t.Context(), duplex), seawall.ErrOpen)
		time.Sleep(2 * time.Second)
		_, err := r.api.FullDuplexCall(t.Context())
		require.NoError(t, err)
		time.Sleep(2 * time.Second)
		for _, cmd := range r.eng.Commands() {
			assert.Equal(t, breaker.Closed, cmd.State(), cmd.Name())
		}
	})
}

func TestAStreamThatItsCallerEndsIsCanceled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, rig{handle: hang, inMemory: true})
		ctx, cancel := context.WithCancel(t.Context())
		_, err := r.api.FullDuplexCall(ctx)
		require.NoError(t, err)
		synctest.Wait()
		cancel()
		synctest.Wait()
		r.assertBothSides(t, duplex, counts{stream.Canceled: 1})

		ctx, cancel = context.WithTimeout(t.Context(), 300*time.Millisecond)
		defer cancel()
		assert.Equal(t, codes.DeadlineExceeded, status.Code(r.stream(ctx, duplex)))
		synctest.Wait()
		r.assertBothSides(t, duplex, counts{stream.Canceled: 2})
	})
}

func TestAMessageThatTheServerCannotReadIsNotItsFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, rig{handle: returning(nil), inMemory: true})
		s, err := r.api.FullDuplexCall(t.Context())
		require.NoError(t, err)
		require.NoError(t, s.SendMsg(&pb.Payload{Body: []byte{0xff}})) // where a nested message should be
		_, err = s.Recv()
		assert.Equal(t, codes.Internal, status.Code(err))
		synctest.Wait()
		assert.Equal(t, counts{stream.Canceled: 1}, r.outcomes("server", duplex), "gRPC ends the stream itself")
	})
}

func TestOpeningAStreamCanTimeOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, rig{
			client: settings(seawall.Config{Timeout: time.Second}), handle: hang, inMemory: true,
			serverOptions: []grpc.ServerOption{grpc.MaxConcurrentStreams(1)},
		})
		_, err := r.api.FullDuplexCall(t.Context())
		require.NoError(t, err)
		_, err = r.api.FullDuplexCall(t.Context())
		require.ErrorIs(t, err, seawall.ErrTimeout)
		assert.Equal(t, codes.DeadlineExceeded, status.Code(err))
	})
}

func TestJunkMethodsAreHarmless(t *testing.T) {
	few := seawall.KeyedConfig{MaxKeys: 3, Config: seawall.Config{MinCalls: 1}}
	unknown := grpc.UnknownServiceHandler(func(any, grpc.ServerStream) error { return status.Error(codes.Unimplemented, "") })
	r := start(t, rig{client: few, server: few, handle: returning(nil), serverOptions: []grpc.ServerOption{unknown}})
	junk := []string{"/" + strings.Repeat("long", 100) + "/x", "/a\xff/b", "/<b>/\"", "no-slash"}
	for i := range 50 {
		junk = append(junk, fmt.Sprint("/junk/", i))
	}
	for _, method := range junk {
		require.Error(t, r.conn.Invoke(t.Context(), method, new(pb.Empty), new(pb.Empty)))
	}
	require.NoError(t, r.call(t.Context()))
	assert.Equal(t, counts{stream.Success: 1}, r.outcomes("server", unary), "a registered method still gets its own command")
	assert.Len(t, r.eng.Commands(), 2*(3+1)+1)
	for _, cmd := range r.eng.Commands() {
		assert.False(t, cmd.State().Refusing(), cmd.Name())
	}
}
