package bus_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/seawall-go/seawall/internal/bus"
	"github.com/seawall-go/seawall/stream"
)

func TestBusLosesNothingUnderContention(t *testing.T) {
	const publishers, each = 8, 20_000
	b := bus.New(time.Now())
	defer b.Close()
	var sums [3]atomic.Int64
	var sinks [3]bus.Sink
	for i := range sinks {
		sinks[i] = func(records []stream.Record) {
			for _, r := range records {
				sums[i].Add(int64(r.Latency))
			}
		}
	}
	var wg sync.WaitGroup
	for p := range publishers {
		wg.Go(func() {
			for i := range each * len(sinks) {
				b.Publish(&sinks[i/7%3], &stream.Record{Latency: 1}, false)
				if p == 0 && i%1000 == 0 {
					b.Flush()
				}
			}
		})
	}
	wg.Wait()
	b.Flush()
	var want [3]int64
	for i := range each * len(sinks) {
		want[i/7%3] += publishers
	}
	assert.Equal(t, want, [3]int64{sums[0].Load(), sums[1].Load(), sums[2].Load()})
}

func TestUnstampedRecordsLandInTheirOwnGrain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const grain = 2 * time.Millisecond
		b := bus.New(time.Now())
		defer b.Close()
		b.Align(grain)
		var folded atomic.Int32
		sink := new(bus.Sink(func(records []stream.Record) {
			for _, r := range records {
				assert.Equal(t, r.Latency/grain, r.At/grain)
				folded.Add(1)
			}
		}))
		for range 50 {
			b.Publish(sink, &stream.Record{Latency: b.Now()}, false)
			time.Sleep(grain / 4)
		}
		time.Sleep(grain)
		assert.EqualValues(t, 50, folded.Load(), "the timer folds what nobody flushes")
	})
}

func TestBusKeepsNoErrorFromAnEarlierRecord(t *testing.T) {
	b := bus.New(time.Now())
	defer b.Close()
	var causes []string
	sink := new(bus.Sink(func(records []stream.Record) { causes = append(causes, fmt.Sprint(records[0].Err, records[0].Cause)) }))
	for _, r := range []stream.Record{{Err: context.Canceled, Cause: "!"}, {}} {
		b.Publish(sink, &r, false)
		b.Flush()
	}
	assert.Equal(t, []string{"context canceled!", "<nil>"}, causes)
}
