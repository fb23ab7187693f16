package inbound_test

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/seawall-go/seawall/internal/inbound"
)

// client keeps the server waiting for a pause before each part of so many bytes, until it is cut off.
func client(t *testing.T, stalls *inbound.Stalls, bulkhead string, timeout, pause time.Duration, bytes int) (isCut func() bool) {
	cut := make(chan struct{})
	meter := stalls.Watch(bulkhead, "a client", timeout, func() { close(cut) })
	go func() {
		defer meter.Close()
		for {
			meter.Begin()
			select {
			case <-time.After(pause):
				meter.End(bytes)
			case <-cut:
				return
			case <-t.Context().Done():
				return
			}
		}
	}()
	return func() bool {
		select {
		case <-cut:
			return true
		default:
			return false
		}
	}
}

func TestOnlySlowClientsAreEvictedAndTheSlowestFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stalls := inbound.NewStalls(slog.New(slog.DiscardHandler))
		bursty := client(t, stalls, "a", 0, 900*time.Millisecond, 50_000)
		trickling := client(t, stalls, "a", 0, 10*time.Millisecond, 1)
		stalled := client(t, stalls, "a", 0, time.Hour, 0)
		elsewhere := client(t, stalls, "b", 0, time.Hour, 0)
		cut := func() []bool { return []bool{stalled(), trickling(), elsewhere(), bursty()} }
		time.Sleep(10 * time.Minute)
		assert.Equal(t, []bool{false, false, false, false}, cut(), "nothing is short yet")

		assert.True(t, stalls.FreeSlot("a"))
		assert.Equal(t, []bool{true, false, false, false}, cut())
		assert.True(t, stalls.FreeSlot("a"))
		assert.False(t, stalls.FreeSlot("a"))
		assert.Equal(t, []bool{true, true, false, false}, cut())
		assert.True(t, stalls.FreeDescriptor())
		assert.False(t, stalls.FreeDescriptor())
		assert.Equal(t, []bool{true, true, true, false}, cut())
	})
}

func TestANewClientGetsTimeToShowItsPace(t *testing.T) {
	for pause, evicted := range map[time.Duration]bool{400 * time.Millisecond: false, time.Hour: true} {
		synctest.Test(t, func(t *testing.T) {
			stalls := inbound.NewStalls(slog.New(slog.DiscardHandler))
			client(t, stalls, "a", 0, pause, 5000)
			time.Sleep(100 * time.Millisecond)
			assert.Equal(t, evicted, stalls.FreeSlot("a"))
		})
	}
}

func TestOneWaitOfAWholeTimeoutEndsAClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stalls := inbound.NewStalls(slog.New(slog.DiscardHandler))
		slow, stalled := client(t, stalls, "", time.Minute, 59*time.Second, 1), client(t, stalls, "", time.Minute, 61*time.Second, 1)
		time.Sleep(time.Hour)
		assert.Equal(t, []bool{false, true}, []bool{slow(), stalled()})
	})
}

func TestEachWaitHasTheWholeTimeout(t *testing.T) {
	for _, gap := range []time.Duration{time.Second, 59 * time.Second, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			cut := make(chan time.Time, 1)
			meter := inbound.NewStalls(slog.New(slog.DiscardHandler)).Watch("", "a client", time.Minute, func() { cut <- time.Now() })
			defer meter.Close()
			meter.Begin()
			meter.End(1)
			time.Sleep(gap)
			meter.Begin()
			due := time.Now().Add(time.Minute)
			assert.Equal(t, due, <-cut)
		})
	}
}
