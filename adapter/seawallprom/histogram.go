package seawallprom

import (
	"math"

	dto "github.com/prometheus/client_model/go"

	"github.com/seawall-go/seawall/adapter/internal/series"
	"github.com/seawall-go/seawall/bucket"
)

const numBounds = 15

// classicBuckets are latencies in the buckets of a classic histogram.
type classicBuckets struct {
	bounds     [numBounds]float64
	lastBins   [numBounds]int // the bin that holds each bound
	cumulative [numBounds]uint64
}

func newClassicBuckets() classicBuckets {
	c := classicBuckets{bounds: [numBounds]float64(series.Bounds())}
	for i, bound := range c.bounds {
		c.lastBins[i] = bucket.BinOf(bound)
	}
	return c
}

// set counts the values in or below each bound's bin. Taking in that whole bin means that a latency
// exactly on the bound, as a timeout often is, never counts as above it.
func (c *classicBuckets) set(latency *bucket.Histogram) {
	var seen uint64
	i := 0
	for bin, count := range latency.Bins() {
		for ; i < numBounds && c.lastBins[i] < bin; i++ {
			c.cumulative[i] = seen
		}
		seen += count
	}
	for ; i < numBounds; i++ {
		c.cumulative[i] = seen
	}
}

// steadySum is the sum of the latencies, rounded to about ten digits. Its last bits depend on the order in which
// buckets and hosts were added up, and Prometheus takes even the smallest fall for a restart.
func steadySum(latency *bucket.Histogram) float64 {
	const bits = 32
	fraction, exponent := math.Frexp(latency.Sum())
	return math.Ldexp(math.Round(fraction*(1<<bits)), exponent-bits)
}

// A histogram is both classic and native. Like a metric, it holds all that its message points to.
type histogram struct {
	dto.Histogram
	classic      classicBuckets
	buckets      [numBounds]dto.Bucket
	count, zeros uint64
	sum          float64
	spans        []span
}

// A span is a run of native buckets with no gap.
type span struct {
	dto.BucketSpan
	offset int32
	length uint32
}

func newHistogram() *histogram {
	h := &histogram{classic: newClassicBuckets()}
	h.SampleCount, h.SampleSum, h.ZeroCount = &h.count, &h.sum, &h.zeros
	h.Schema, h.ZeroThreshold = new(int32(bucket.Schema)), new(bucket.UpperBound(bucket.MinBin))
	h.Bucket = make([]*dto.Bucket, numBounds)
	for i := range h.buckets {
		b := &h.buckets[i]
		h.Bucket[i], b.UpperBound, b.CumulativeCount = b, &h.classic.bounds[i], &h.classic.cumulative[i]
	}
	return h
}

// set writes the bins, which are native buckets already, as spans and differences of counts.
func (h *histogram) set(latency *bucket.Histogram) {
	h.classic.set(latency)
	h.count, h.sum, h.zeros = latency.Count(), steadySum(latency), 0
	h.spans, h.PositiveSpan, h.PositiveDelta = h.spans[:0], h.PositiveSpan[:0], h.PositiveDelta[:0]
	var previous int64
	next := 0
	for bin, count := range latency.Bins() {
		if bin == bucket.MinBin {
			h.zeros = count
			continue
		}
		if len(h.spans) == 0 || bin != next {
			h.spans = append(h.spans, span{offset: int32(bin - next)})
		}
		h.spans[len(h.spans)-1].length++
		h.PositiveDelta = append(h.PositiveDelta, int64(count)-previous)
		previous, next = int64(count), bin+1
	}
	for i := range h.spans {
		s := &h.spans[i]
		s.Offset, s.Length = &s.offset, &s.length
		h.PositiveSpan = append(h.PositiveSpan, &s.BucketSpan)
	}
}
