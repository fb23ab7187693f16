package tracker

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/stream"
)

func TestBucketHoldsMoreThanItsNarrowCountsCan(t *testing.T) {
	var tracker Tracker
	tracker.Configure(health.Windows{Window: time.Hour, Buckets: 1})
	for range 20 {
		tracker.count(tracker.counts.At(0), &stream.Record{Kind: stream.Failure}, sliceCapacity)
	}
	assert.EqualValues(t, uint64(20*sliceCapacity), tracker.tally.Errors)
	tracker.advance(time.Hour)
	assert.Zero(t, tracker.tally)
	assert.Zero(t, tracker.rolling)
}
