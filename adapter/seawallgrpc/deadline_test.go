package seawallgrpc_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallgrpc"
	"github.com/seawall-go/seawall/stream"
)

func TestImpatientClientCannotOpenAServersCircuit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		eng := seawall.New(nil)
		defer eng.Close()
		in, err := seawallgrpc.NewServer(eng, &seawallgrpc.ServerOptions{Commands: settings(seawall.Config{Timeout: time.Second, Policy: seawall.Standard})})
		require.NoError(t, err)
		call := func(patience time.Duration) {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			_, err := in.Unary(ctx, nil, &grpc.UnaryServerInfo{FullMethod: "/a.B/C"}, func(ctx context.Context, _ any) (any, error) {
				<-ctx.Done()
				return nil, ctx.Err()
			})
			require.Equal(t, codes.DeadlineExceeded, status.Code(err))
		}
		for range 30 {
			call(300 * time.Millisecond)
		}
		call(time.Hour)
		total := eng.Statuses()[0].Total
		assert.Equal(t, []uint64{30, 1}, []uint64{total.Of(stream.Canceled), total.Of(stream.Timeout)})
	})
}

type contextStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s contextStream) Context() context.Context { return s.ctx }

func TestImpatientClientCannotOpenTheCircuitOfAStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		eng := seawall.New(nil)
		defer eng.Close()
		in, err := seawallgrpc.NewServer(eng, &seawallgrpc.ServerOptions{Commands: settings(seawall.Config{Timeout: time.Second, Policy: seawall.Standard})})
		require.NoError(t, err)
		for range 200 { // the handler races the trial to report the end
			ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
			err := in.Stream(service{}, contextStream{ctx: ctx}, &grpc.StreamServerInfo{FullMethod: "/a.B/C"}, func(any, grpc.ServerStream) error {
				deadline, _ := ctx.Deadline()
				time.Sleep(time.Until(deadline))
				return status.Error(codes.DeadlineExceeded, "as a call of its own would say")
			})
			cancel()
			require.Equal(t, codes.DeadlineExceeded, status.Code(err))
		}
		assert.EqualValues(t, 200, eng.Statuses()[0].Total.Of(stream.Canceled))
	})
}
