package seawallgrpc_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallgrpc"
	"github.com/seawall-go/seawall/stream"
)

func TestOnTheDefaultsAClientWaitsAMinute(t *testing.T) {
	for took, want := range map[time.Duration]codes.Code{20 * time.Second: codes.OK, 45 * time.Second: codes.OK, 61 * time.Second: codes.DeadlineExceeded} {
		synctest.Test(t, func(t *testing.T) {
			r := start(t, rig{defaults: &seawall.Config{}, handle: slow(took), inMemory: true})
			assert.Equal(t, want, status.Code(r.call(t.Context())))
		})
	}
}

func TestOnTheDefaultsAServerHasNoCircuit(t *testing.T) {
	r := start(t, rig{
		defaults: &seawall.Config{}, client: settings(seawall.Config{Mode: seawall.Disabled}), handle: returning(status.Error(codes.Internal, "")),
	})
	for range 50 {
		require.Equal(t, codes.Internal, status.Code(r.call(t.Context())))
	}
	assert.Equal(t, counts{stream.Failure: 50}, r.outcomes("server", unary))
}

func TestARateLimitSaysWhenToComeBack(t *testing.T) {
	limited := settings(seawall.Config{Rate: 0.5})
	for side, r := range map[string]rig{"client": {client: limited}, "server": {server: limited}} {
		synctest.Test(t, func(t *testing.T) {
			r.handle, r.inMemory = returning(nil), true
			r := start(t, r)
			require.NoError(t, r.call(t.Context()))
			s := status.Convert(r.call(t.Context()))
			assert.Equal(t, codes.ResourceExhausted, s.Code(), side)
			require.Len(t, s.Details(), 1, side)
			assert.Equal(t, 2*time.Second, s.Details()[0].(*errdetails.RetryInfo).GetRetryDelay().AsDuration(), side)
		})
	}
}

func TestACauseIsTheCodeWithoutTheMessage(t *testing.T) {
	r := start(t, rig{handle: returning(status.Error(codes.DataLoss, "card 4242"))})
	require.Error(t, r.call(t.Context()))
	for _, s := range r.eng.Statuses() {
		require.Len(t, s.Causes, 1, s.Command)
		assert.Equal(t, "gRPC DataLoss", s.Causes[0].Text, s.Command)
	}
}

func TestRunningOutOfDescriptorsIsNotTheServersFault(t *testing.T) {
	r := start(t, rig{handle: returning(nil)})
	client, err := seawallgrpc.NewClient(r.eng, nil)
	require.NoError(t, err)
	fail := func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error {
		return status.Error(codes.Unavailable, `connection error: desc = "transport: Error while dialing: dial tcp: socket: too many open files"`)
	}
	for range 50 {
		require.NotErrorIs(t, client.Unary(t.Context(), "/a.B/C", nil, nil, r.conn, fail), seawall.ErrOpen)
	}
	assert.Equal(t, "gRPC Unavailable: too many open files", r.eng.Command("grpc-client/a.B/C").Snapshot().Causes[0].Text)
}
