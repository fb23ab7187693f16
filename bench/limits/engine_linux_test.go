package limits

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/replica"
	"github.com/seawall-go/seawall/stream"
)

// define adds n commands whose names have that length, and which have each had ten calls and an error.
func define(t *testing.T, eng *seawall.Engine, n, nameBytes int) {
	random, down := rand.New(rand.NewPCG(1, 1)), errors.New("down")
	for i := range n {
		c, err := eng.Define(fmt.Sprintf("%0*d", nameBytes, i), seawall.Config{})
		require.NoError(t, err)
		for range 10 {
			c.Record(stream.Record{Kind: stream.Success, Latency: time.Duration((1 + 20*random.ExpFloat64()) * 1e6)})
		}
		_ = c.Run(t.Context(), func(context.Context) error { return down })
	}
}

func TestCommands(t *testing.T) {
	underCap(t, 600, func(t *testing.T) {
		eng := newEngine(t)
		define(t, eng, limit.Commands, limit.NameBytes)
		time.Sleep(2 * time.Second)
		_, err := eng.Define("one more", seawall.Config{})
		require.ErrorContains(t, err, "the limit is")
	})
}

func TestStuckSubscribers(t *testing.T) {
	underCap(t, 550, func(t *testing.T) {
		eng := newEngine(t)
		define(t, eng, 1000, 40)
		stuck := make(chan struct{})
		defer close(stuck)
		for range limit.Subscribers / 2 {
			_, err := eng.Snapshots().Subscribe(t.Context(), "stuck", func(health.Snapshot) { <-stuck })
			require.NoError(t, err)
			_, err = eng.Events().Subscribe(t.Context(), "stuck", func(stream.Event) { <-stuck })
			require.NoError(t, err)
		}
		_, err := eng.Events().Subscribe(t.Context(), "one more", func(stream.Event) {})
		require.Error(t, err)
		for range 20 { // enough of each to fill a queue
			for _, c := range eng.Commands() {
				require.NoError(t, c.Run(t.Context(), succeed))
			}
			time.Sleep(500 * time.Millisecond)
		}
		require.Positive(t, eng.Stats().Dropped)
	})
}

func TestBuckets(t *testing.T) {
	underCap(t, 64, func(t *testing.T) {
		const window = limit.Buckets * limit.MinBucket
		c := newEngine(t).MustDefine("c", seawall.Config{Window: window, Buckets: limit.Buckets, LatencyWindow: window, LatencyBuckets: limit.Buckets})
		for i := range limit.Buckets + 1000 {
			c.Record(stream.Record{Kind: stream.Success, Latency: time.Duration(1+i%50) * time.Millisecond})
			time.Sleep(limit.MinBucket)
		}
		require.InDelta(t, limit.Buckets, c.Snapshot().Calls, 2)
	})
}

func TestWindowCalls(t *testing.T) {
	underCap(t, 64, func(t *testing.T) {
		c := newEngine(t).MustDefine("c", seawall.Config{WindowCalls: limit.WindowCalls})
		for range 2 * limit.WindowCalls {
			require.NoError(t, c.Run(t.Context(), succeed))
		}
		require.EqualValues(t, limit.WindowCalls, c.Snapshot().Calls)
	})
}

func TestRequestScope(t *testing.T) {
	underCap(t, 128, func(t *testing.T) {
		c, ctx, runs := newEngine(t).MustDefine("c", seawall.Config{}), seawall.WithRequestScope(t.Context()), 0
		for range 2 {
			for i := range limit.ScopedResults + 1 {
				_, err := seawall.Cached(ctx, c, fmt.Sprint(i), func(context.Context) (int, error) { runs++; return i, nil })
				require.NoError(t, err)
			}
		}
		require.Equal(t, limit.ScopedResults+2, runs)
	})
}

func TestReplicas(t *testing.T) {
	underCap(t, 64, func(t *testing.T) {
		var addresses []string
		for i := range limit.Replicas {
			addresses = append(addresses, fmt.Sprintf("10.0.%d.%d:80", i/256, i%256))
		}
		set, err := replica.New(newEngine(t).MustDefine("c", seawall.Config{}), addresses...)
		require.NoError(t, err)
		defer set.Close()
		for range 100 * limit.Replicas {
			_, err := replica.Do(t.Context(), set, func(_ context.Context, address string) (string, error) { return address, nil })
			require.NoError(t, err)
		}
		synctest.Wait()
		require.Error(t, set.Update(append(addresses, "one more")...))
	})
}
