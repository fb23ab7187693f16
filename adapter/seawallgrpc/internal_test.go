package seawallgrpc_test

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/internal/label"
	"github.com/seawall-go/seawall/stream"
)

func TestLabelsCrossAHopOnlyIfBothSidesAreInternal(t *testing.T) {
	for _, c := range []struct {
		client, server bool
		priority       seawall.Priority
		want           string
	}{
		{true, true, seawall.PriorityHigh, "high/Åsa"}, {true, false, seawall.PriorityHigh, "normal/"},
		{true, false, seawall.PriorityLow, "low/"}, {false, true, seawall.PriorityHigh, "normal/"},
	} {
		r := start(t, rig{internalClient: c.client, internalServer: c.server, handle: func(ctx context.Context) error {
			assert.Equal(t, c.want, fmt.Sprint(label.PriorityOf(ctx), "/", label.TenantOf(ctx)))
			return nil
		}})
		ctx := metadata.AppendToOutgoingContext(t.Context(), "seawall-tenant", "copied")
		ctx = seawall.WithTenant(seawall.WithPriority(ctx, c.priority), "Åsa")
		require.NoError(t, r.call(ctx))
		require.Equal(t, io.EOF, r.stream(ctx, duplex))
	}
}

// tiers returns the top of three services with three attempts each, of which the last runs leaf.
func tiers(t *testing.T, leaf rig) (top *rig) {
	for range 3 {
		leaf.client, leaf.retryable = settings(seawall.Config{Attempts: 3}), func(string) bool { return true }
		leaf.internalClient, leaf.internalServer, leaf.inMemory = true, true, true
		top = start(t, leaf)
		leaf = rig{handle: top.call}
	}
	return top
}

func TestOnlyTheTierNearestTheFailureRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reached atomic.Int32
		top := tiers(t, rig{handle: func(context.Context) error { reached.Add(1); return status.Error(codes.Unavailable, "") }})
		assert.Equal(t, codes.Unavailable, status.Code(top.call(t.Context())))
		assert.EqualValues(t, 3, reached.Load())
	})
}

func TestDeliberateSheddingIsLostButIsNoError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		top := tiers(t, rig{server: settings(seawall.Config{MaxConcurrent: seawall.Zero})})
		for range 50 {
			assert.Equal(t, codes.ResourceExhausted, status.Code(top.call(t.Context())))
		}
		assert.Equal(t, counts{stream.ShortCircuited: 50}, top.outcomes("client", unary))
		assert.Equal(t, breaker.Closed, top.eng.Command("grpc-client"+unary).State())
	})
}

func TestAStreamIsJudgedAtItsEndHoweverLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, rig{inMemory: true, handle: func(context.Context) error { time.Sleep(time.Hour); return status.Error(codes.Unavailable, "") }})
		require.Error(t, r.stream(t.Context(), duplex))
		r.assertBothSides(t, duplex, counts{stream.Failure: 1})

		r = start(t, rig{inMemory: true, handle: returning(nil)})
		ctx, cancel := context.WithCancel(t.Context())
		s, err := r.api.FullDuplexCall(ctx)
		require.NoError(t, err)
		require.NoError(t, s.Send(new(pb.StreamingOutputCallRequest)))
		_, err = s.Recv()
		require.NoError(t, err)
		for _, status := range r.eng.Statuses() {
			assert.Equal(t, 1, status.Streams)
		}
		cancel()
		synctest.Wait()
		r.assertBothSides(t, duplex, counts{stream.Success: 1})
	})
}

func TestAnAdaptiveClientLeavesTheRefusingToItsOwnAdaptiveServer(t *testing.T) {
	for _, attempts := range []int{1, 2} {
		for _, internal := range []bool{true, false} {
			synctest.Test(t, func(t *testing.T) {
				r := start(t, rig{
					inMemory: true, internalClient: internal, internalServer: true, handle: returning(status.Error(codes.Internal, "")),
					client: settings(seawall.Config{Policy: seawall.Adaptive, Attempts: attempts}), retryable: func(string) bool { return true },
					server: settings(seawall.Config{Policy: seawall.Adaptive}),
				})
				for range 100 {
					require.Error(t, r.call(t.Context()))
					time.Sleep(10 * time.Millisecond)
				}
				assert.Equal(t, internal, r.outcomes("client", unary)[stream.ShortCircuited] == 0)
			})
		}
	}
}
