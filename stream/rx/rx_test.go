package rx_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reactivex/rxgo/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/stream"
	"github.com/seawall-go/seawall/stream/rx"
)

func Example() {
	eng := seawall.New(nil)
	defer eng.Close()
	db := eng.MustDefine("db", seawall.Config{Streak: 3})
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()

	trips := rx.Observe(ctx, "pager", eng.Transitions()).
		Filter(func(t any) bool { return t.(breaker.Transition).To == breaker.Open }).
		Observe(rxgo.WithContext(ctx))

	outcomes := rxgo.Just(stream.Success, stream.Timeout, stream.Failure, stream.Failure)()
	if err := rx.Drive(ctx, db, outcomes); err != nil {
		panic(err)
	}
	fmt.Println((<-trips).V.(breaker.Transition).Reason)
	// Output: 3 calls in a row failed
}

func bubble(t *testing.T, test func(*testing.T, *seawall.Engine, *seawall.Command)) {
	synctest.Test(t, func(t *testing.T) {
		eng := seawall.New(nil)
		defer eng.Close()
		test(t, eng, eng.MustDefine("c", seawall.Config{}))
	})
}

func TestEachFeedIsObservableAndEndsWithItsContext(t *testing.T) {
	bubble(t, func(t *testing.T, eng *seawall.Engine, c *seawall.Command) {
		ctx, cancel := context.WithCancel(t.Context())
		events, buckets := rx.Observe(ctx, "e", c.Events()).Observe(), rx.Observe(ctx, "b", c.Buckets()).Observe()
		snapshots, transitions := rx.Observe(ctx, "s", eng.Snapshots()).Observe(), rx.Observe(ctx, "t", eng.Transitions()).Observe()
		c.Record(stream.Record{Kind: stream.Failure})
		require.NoError(t, c.Force(seawall.ForcedOpen))

		assert.Equal(t, stream.Failure, (<-events).V.(stream.Event).Kind)
		assert.EqualValues(t, 1, (<-buckets).V.(health.Bucket).Counts[stream.Failure.Index()])
		assert.EqualValues(t, 1, (<-snapshots).V.(health.Snapshot).Errors)
		assert.Equal(t, breaker.ForcedOpen, (<-transitions).V.(breaker.Transition).To)

		cancel()
		synctest.Wait()
		for _, items := range []<-chan rxgo.Item{events, buckets, snapshots, transitions} {
			_, open := <-items
			assert.False(t, open)
		}
		assert.Zero(t, eng.Stats().Subscribers)
	})
}

func TestStalledObserverHoldsUpNoOtherAndCanLeave(t *testing.T) {
	bubble(t, func(t *testing.T, eng *seawall.Engine, c *seawall.Command) {
		events := rx.Observe(t.Context(), "e", c.Events())
		ctx, leave := context.WithCancel(t.Context())
		events.Observe(rxgo.WithContext(ctx))
		reader := events.Observe()
		synctest.Wait()
		for range 500 {
			c.Record(stream.Record{Kind: stream.Success})
		}
		for range 500 {
			<-reader
		}
		leave()
		synctest.Wait()
		assert.Equal(t, 1, eng.Stats().Subscribers)
		eng.Close()
		_, open := <-reader
		assert.False(t, open)
		assert.EqualError(t, (<-events.Observe()).E, "seawall: closed")
	})
}

func TestCallRunsOnlyWhenObserved(t *testing.T) {
	bubble(t, func(t *testing.T, _ *seawall.Engine, c *seawall.Command) {
		runs, errDown := 0, errors.New("down")
		call := rx.Call(t.Context(), c, func(context.Context) (int, error) {
			if runs++; runs > 1 {
				return 0, errDown
			}
			return 7, nil
		})
		synctest.Wait()
		assert.Zero(t, runs)
		assert.Equal(t, rxgo.Of(7), <-call.Observe())
		assert.Equal(t, rxgo.Error(errDown), <-call.Observe())
	})
}

func TestCallThatRunsOutOfTimeSaysSo(t *testing.T) {
	bubble(t, func(t *testing.T, _ *seawall.Engine, c *seawall.Command) {
		ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		defer cancel()
		items := rx.Call(ctx, c, func(ctx context.Context) (int, error) { <-ctx.Done(); return 0, ctx.Err() }).Observe()
		time.Sleep(time.Second)
		assert.ErrorIs(t, (<-items).E, seawall.ErrTimeout)
	})
}

func TestDrivenBreakerOpensAndRecovers(t *testing.T) {
	bubble(t, func(t *testing.T, _ *seawall.Engine, c *seawall.Command) {
		outcomes := make(chan rxgo.Item)
		done := make(chan error)
		go func() { done <- rx.Drive(t.Context(), c, rxgo.FromChannel(outcomes)) }()
		after := func(v any) breaker.State {
			outcomes <- rxgo.Of(v)
			synctest.Wait()
			return c.State()
		}
		for range 19 {
			require.Equal(t, breaker.Closed, after(stream.Failure))
		}
		assert.Equal(t, breaker.Open, after(stream.Record{Kind: stream.Timeout, Latency: time.Second}))
		assert.Equal(t, breaker.Open, after(stream.Success))
		time.Sleep(5 * time.Second)
		assert.Equal(t, breaker.Closed, after(stream.Success))
		after("oops")
		assert.EqualError(t, <-done, "rx: c: an outcome must be a stream.Kind, Record or Event, not string")
	})
}

func TestTickSamplesAtOnceAndThenOnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		ticks := rx.Tick(t.Context(), time.Second, func() time.Duration { return time.Since(start) }).Observe()
		assert.Equal(t, []any{time.Duration(0), time.Second}, []any{(<-ticks).V, (<-ticks).V})
	})
}

func TestTickRefusesAnIntervalOfZero(t *testing.T) {
	assert.ErrorContains(t, (<-rx.Tick(t.Context(), 0, time.Now).Observe()).E, "must be positive")
}
