package stream_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/stream"
)

func ExampleTopic() {
	hub := stream.NewHub(nil)
	defer hub.Close() // delivers what is queued
	topic := stream.NewTopic[string](hub)
	if _, err := topic.Feed("users").Subscribe(context.Background(), "printer", func(s string) { fmt.Println(s) }); err != nil {
		panic(err)
	}
	topic.Publish("orders", "not for this subscriber")
	topic.Publish("users", "hello")
	// Output: hello
}

func TestSubscribersCannotHarmEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		hub := stream.NewHub(slog.New(slog.NewTextHandler(&log, nil)))
		topic, stuck := stream.NewTopic[int](hub), make(chan struct{})
		subscribe := func(feed stream.Feed[int], name string, handle func(int)) *stream.Subscription {
			s, err := feed.Subscribe(t.Context(), name, handle)
			require.NoError(t, err)
			return s
		}
		var got, want []int
		var panics int
		subscribe(topic.Feed(""), "reader", func(i int) { got = append(got, i) })
		subscribe(topic.Feed("a"), "panicker", func(int) { panics++; panic("boom") })
		exiter := subscribe(topic.Feed("a"), "exiter", func(int) { runtime.Goexit() })
		staller := subscribe(topic.Feed("a").WithQueue(10), "staller", func(int) { <-stuck })

		for i := range 100 {
			topic.Publish("a", i)
			want = append(want, i)
			synctest.Wait()
		}
		<-exiter.Done()
		assert.Equal(t, want, got)
		assert.Equal(t, 100, panics)
		assert.EqualValues(t, 89, staller.Dropped(), "one in hand and ten queued")
		assert.EqualValues(t, 89, hub.Dropped())
		assert.Equal(t, 3, hub.Subscribers())

		hub.Close()
		close(stuck)
		<-staller.Done()
		assert.Equal(t, 1, strings.Count(log.String(), "subscriber=panicker"))
		assert.Contains(t, log.String(), "subscriber=staller")
		assert.False(t, topic.Watched("a"))
		_, err := topic.Feed("").Subscribe(t.Context(), "late", func(int) {})
		assert.EqualError(t, err, "seawall: closed")
	})
}

func TestSubscribersAreLimitedAndLeaveWithTheirContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub := stream.NewHub(nil)
		defer hub.Close()
		feed := stream.NewTopic[int](hub).Feed("")
		ctx, cancel := context.WithCancel(t.Context())
		for range limit.Subscribers {
			_, err := feed.Subscribe(ctx, "one", func(int) {})
			require.NoError(t, err)
		}
		_, err := feed.Subscribe(ctx, "extra", func(int) {})
		require.EqualError(t, err, `seawall: subscriber "extra": the limit is 1000 subscribers`)
		cancel()
		synctest.Wait()
		assert.Zero(t, hub.Subscribers())
	})
}

func TestStuckSubscribersShareOneLimitAndOthersLoseNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub := stream.NewHub(nil)
		topic, stuck := stream.NewTopic[[4096]byte](hub), make(chan struct{})
		defer hub.Close()
		defer close(stuck)
		for range 20 {
			_, err := topic.Feed("").Subscribe(t.Context(), "stuck", func([4096]byte) { <-stuck })
			require.NoError(t, err)
		}
		got := 0
		_, err := topic.Feed("").Subscribe(t.Context(), "reader", func([4096]byte) { got++ })
		require.NoError(t, err)
		values := make([][4096]byte, 100)
		for range 30 {
			topic.Publish("a", values...)
			synctest.Wait()
		}
		assert.Equal(t, 3000, got)
		assert.LessOrEqual(t, (20*3000-hub.Dropped())*4096, uint64(limit.QueuedBytes+20*8192))
	})
}
