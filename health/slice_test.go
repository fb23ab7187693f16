package health

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/seawall-go/seawall/stream"
)

func TestBucketHoldsMoreThanItsNarrowCountsCan(t *testing.T) {
	var w windows
	w.resize(Config{Window: time.Hour, Buckets: 1})
	for range 20 {
		w.count(w.counts.At(0), &stream.Record{Kind: stream.Failure}, sliceCapacity)
	}
	assert.EqualValues(t, 20*sliceCapacity, w.tally.Errors)
	w.advance(time.Hour)
	assert.Zero(t, w.tally)
	assert.Zero(t, w.rolling)
}
