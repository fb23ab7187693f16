package seawallgrpc_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallgrpc"
)

// Only a limit that the methods share can give the workers to the one that matters more.
func TestAnAdaptiveServerShedsOneMethodToProtectAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		eng := seawall.New(nil)
		defer eng.Close()
		server, err := seawallgrpc.NewServer(eng, &seawallgrpc.ServerOptions{Commands: settings(seawall.Config{Policy: seawall.Adaptive})})
		require.NoError(t, err)

		workers := make(chan struct{}, 4) // they serve 400 calls a second
		handle := func(context.Context, any) (any, error) {
			workers <- struct{}{}
			defer func() { <-workers }()
			time.Sleep(10 * time.Millisecond)
			return nil, nil
		}
		// call calls a method at a rate, and returns the latencies of its answers in order.
		call := func(ctx context.Context, method string, rate int, d time.Duration) (answers []time.Duration) {
			var mu sync.Mutex
			var calls sync.WaitGroup
			for range rate * int(d/time.Second) {
				calls.Go(func() {
					start := time.Now()
					if _, err := server.Unary(ctx, nil, &grpc.UnaryServerInfo{FullMethod: method}, handle); err == nil {
						mu.Lock()
						defer mu.Unlock()
						answers = append(answers, time.Since(start))
					}
				})
				time.Sleep(time.Second / time.Duration(rate))
			}
			calls.Wait()
			slices.Sort(answers)
			return answers
		}

		var flood sync.WaitGroup
		defer flood.Wait()
		flood.Go(func() {
			assert.Len(t, call(t.Context(), "/shop.Shop/Search", 40, 5*time.Second), 200)
			served := len(call(t.Context(), "/shop.Shop/Search", 1000, 15*time.Second))
			assert.InDelta(t, 15*100, served, 300, "what the other method leaves")
		})
		urgent := seawall.WithPriority(t.Context(), seawall.PriorityHigh)
		call(urgent, "/shop.Shop/Pay", 300, 10*time.Second)
		answers := call(urgent, "/shop.Shop/Pay", 300, 10*time.Second)
		require.Equal(t, 3000, len(answers))
		assert.Less(t, answers[2970], 100*time.Millisecond)
	})
}
